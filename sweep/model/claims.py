"""What a model's theory says of one of its curves."""

import math
from dataclasses import dataclass, field, fields

import xarray as xr

# The label of a claim that is only about the bias with no noise, since any noise hides it.
CONJECTURE = "Conjecture"


def theory_key(variable: str, over: str) -> str:
    """The key under which `Model.theory` may claim exponents along another axis than n."""
    return f"{variable} over {over}"


def _constant(value: float | bool | str) -> xr.DataArray:
    return field(default_factory=lambda: xr.DataArray(value))


@dataclass(frozen=True)
class Theory:
    """The theory of one variable, as `Model.theory` returns it.

    Every field is optional, and broadcasts against the variable by the names of its dimensions.
    A plain number will do for a constant, and NaN says nothing. Curves are given as natural
    logarithms, since they may be beyond float64.

    Attributes
    ----------
    claim
        The exponent to judge.
    tight
        Whether the claim is Θ. If not it is O, an upper bound.
    label
        What figures and tables call the claim.
    prior
        An earlier bound, which the claim improves on.
    reference
        Over n, the log of a claimed curve. Its slope on the fitted sizes stands in for `claim`.
    predicted
        Over n, the log of the curve that is expected at finite n: the deterministic equivalent.
    limit
        The exponent of the prediction as n → ∞.
    valid
        Whether the prediction and its limit are expected to hold, at least roughly.
    exact
        Whether they are known to hold, so that the limit alone can refute a claim.
    far, far_n
        The log of the prediction at the sizes `far_n`, both along a dimension ``far``. They show
        at which n its slope reaches the claim.
    unbounded
        Over n, the log of the prediction if a fixed rank p were infinite.
    truncated
        Whether the claim needs a larger rank, in a way that the prediction does not show.
    sampled
        Whether the variable is random. If not, one seed is enough for a verdict.

    Examples
    --------
    >>> theory = Theory(claim=xr.DataArray([-1.0, -2.0], dims="power"), tight=True)
    >>> bool(theory.tight), float(theory.limit)
    (True, nan)
    """

    claim: xr.DataArray = _constant(math.nan)
    tight: xr.DataArray = _constant(False)
    label: xr.DataArray = _constant("theory")
    prior: xr.DataArray = _constant(math.nan)
    reference: xr.DataArray = _constant(math.nan)
    predicted: xr.DataArray = _constant(math.nan)
    limit: xr.DataArray = _constant(math.nan)
    valid: xr.DataArray = _constant(False)
    exact: xr.DataArray = _constant(False)
    far: xr.DataArray = _constant(math.nan)
    far_n: xr.DataArray = _constant(math.nan)
    unbounded: xr.DataArray = _constant(math.nan)
    truncated: xr.DataArray = _constant(False)
    sampled: xr.DataArray = _constant(True)

    def __post_init__(self) -> None:
        for part in fields(self):
            value = getattr(self, part.name)
            if not isinstance(value, xr.DataArray):
                object.__setattr__(self, part.name, xr.DataArray(value))
