"""The rank p as a rule in n: a multiple such as "4n", a fixed number such as "2000", or "inf"."""

import math
import re

from sweep.model.axes import number, scalar

_MULTIPLE = re.compile(r"\s*([^a-z*\s]*)\s*\*?\s*n\s*")  # as in n, 4n or 0.5 * n


def rank_rule(value: object) -> str:
    """p in its one spelling: '4n', '2000' or 'inf'."""
    if isinstance(value, str) and (multiple := _MULTIPLE.fullmatch(value.lower())):
        return f"{scalar(0, 1e9, above=True)(multiple[1] or 1):.12g}n"
    try:
        return "inf" if number(value) == math.inf else str(scalar(1, 10**10, whole=True)(value))
    except ValueError as error:
        raise ValueError(
            f'{error}; p is one whole number, a multiple of n such as "4n", or inf'
        ) from None


def rank(rule: str, n: int) -> float:
    """The p that the rule gives at this n."""
    return max(1, round(float(rule[:-1]) * n)) if rule.endswith("n") else float(rule)
