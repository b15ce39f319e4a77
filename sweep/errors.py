"""The two errors that are not bugs."""


class InputError(ValueError):
    """A user's mistake. The message names the value and the remedy.

    Examples
    --------
    >>> import sweep
    >>> try:
    ...     sweep.run("quickstart", sedes=4)
    ... except sweep.InputError as error:
    ...     print(error)
    sedes: unknown key; did you mean 'seeds'?
    """


class RunError(RuntimeError):
    """A run broke off for a reason outside the program, or a store is damaged.

    Finished cells are kept, and the same `sweep.run` carries on.

    Examples
    --------
    >>> import pathlib, sweep
    >>> _ = sweep.run(features="gaussian", n=8, a=1, b=1, r=1, seeds=1, out="hurt", plots=False)
    >>> pathlib.Path("hurt/risk.zarr/bias/c/0/0/0/0/0/0").unlink()
    >>> try:
    ...     sweep.open("hurt")
    ... except sweep.RunError as error:
    ...     print(str(error)[:32])
    damaged chunk bias/c/0/0/0/0/0/0
    """
