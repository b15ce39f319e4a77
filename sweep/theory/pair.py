"""What theory gives twice: once for the bias, and once for the variance."""

from dataclasses import dataclass

from sweep.cells import Array


@dataclass(frozen=True)
class Pair:
    """Curves or exponents. Of the two, only the bias depends on the target."""

    bias: Array
    variance: Array
