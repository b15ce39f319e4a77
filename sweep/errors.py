"""The two errors that are not bugs."""


class InputError(ValueError):
    """A user's mistake. The message names the value and the remedy."""


class RunError(RuntimeError):
    """A run broke off for a reason outside the program. The same command carries on."""
