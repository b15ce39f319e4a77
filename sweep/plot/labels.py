"""The words on a figure: its title, the names of axes, and numbers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import xarray as xr

from sweep.cells import Array
from sweep.model.from_dataset import changed_settings

SYMBOLS = {name: f"${name}$" for name in "abknprs"} | {
    "b_ratio": r"$b/b_\mathrm{crit}$",
    "noise": r"$\sigma^2$",
    "rank": "$p$",
    "test_a": r"$a_\mathrm{test}$",
    "ridge": r"$\lambda$",
}
_FIRST_IN_TITLE = ("features", "a", "b_ratio", "b", "r", "s")
_NOT_IN_TITLE = ("independent", "p")  # p has a rule of its own
_TITLE_WIDTH = 42  # characters, which fit over one panel


def title(data: xr.Dataset, panels: int = 1) -> str:
    """The title of a figure that is some panels wide.

    It names the values that the slice holds fixed, p, the settings that differ from their
    defaults, and for exponents the range on which they were fitted.
    """
    fixed = [str(name) for name, array in data.coords.items() if array.ndim == 0]
    names = [name for name in _FIRST_IN_TITLE if name in fixed] + fixed
    phrases = {name: phrase(name, data[name].item()) for name in names if name not in _NOT_IN_TITLE}
    if "p" in data.coords and "rank" not in data.coords:
        phrases["p"] = _rank_phrase(data)
    for name, value in changed_settings(data).items():
        if name not in data.coords:
            phrases[name] = phrase(name, value)
    if "exponent" in data:
        for over in set(data.curve.dims) - set(data.exponent.dims):
            phrases[str(over)] = range_phrase(str(over), data[over].values.tolist())
    return wrapped(phrases.values(), _TITLE_WIDTH * panels)


def _rank_phrase(data: xr.Dataset) -> str:
    """As in 'p = 4n', or 'p = 4n (gaussian), ∞ (sine)' where kinds of features differ."""
    if not set(data.p.dims) <= {"features", "n"}:
        return ""
    if "features" not in data.p.dims:
        return f"$p$ = {_rank_rule(data.p)}"
    users = defaultdict(list)
    for ranks in data.p.transpose("features", ...):
        users[_rank_rule(ranks)].append(plain(ranks.features.item()))
    if len(users) == 1:
        return f"$p$ = {next(iter(users))}"
    return "$p$ = " + ", ".join(f"{rule} ({', '.join(names)})" for rule, names in users.items())


def _rank_rule(ranks: xr.DataArray) -> str:
    """The one p, or the multiple of n with the fewest digits that rounds to every p."""
    p = np.atleast_1d(ranks.values)
    if (p == p[0]).all():
        return value_text(p[0])
    n = ranks.n.values
    for digits in range(1, 7):
        multiple = float(f"{p[-1] / n[-1]:.{digits}g}")
        if (np.abs(multiple * n - p) <= 0.5).all():
            return f"{multiple:g}$n$"
    return f"{value_text(p[0])} to {value_text(p[-1])}"


def wrapped(phrases: Iterable[str], width: int) -> str:
    """Join phrases, breaking lines only between them so that no formula is cut."""
    lines: list[str] = []
    for text in filter(None, phrases):
        if lines and _length(f"{lines[-1]}, {text}") <= width:
            lines[-1] += f", {text}"
        else:
            lines.append(text)
    return ",\n".join(lines)


def folded(text: str, width: int) -> str:
    """Break the lines of a label between its words, but never inside a formula or an interval."""
    word = re.compile(rf"(?:\\\$|\$[^$]*\$| ± |\S){{1,{width}}}")
    lines: list[str] = []
    for found in word.findall(text):
        if lines and _length(f"{lines[-1]} {found}") <= width:
            lines[-1] += f" {found}"
        else:
            lines.append(found)
    return text if max(map(_length, text.split("\n"))) <= width else "\n".join(lines)


def _length(text: str) -> int:
    """Roughly the characters that show, without those of the markup."""
    for markup in (r"\mathrm", "_", "lambda", "sigma", "times", "$", "{", "}", "^"):
        text = text.replace(markup, "")
    return len(text)


def plain(text: object) -> str:
    """A user's text, safe from mathtext."""
    return str(text).replace("$", r"\$")


def words(name: str) -> str:
    """A name from code, such as `bias_bound`, as words."""
    return plain(name.replace("_", " ").strip())


def symbol(name: str) -> str:
    """What stands for an axis or a setting."""
    return SYMBOLS.get(name, words(name))


def phrase(name: str, value: object, digits: int = 4) -> str:
    """As in 'a = 1'. A kind of features, or an estimator, is known by its name alone."""
    if name in ("features", "estimator"):
        return plain(value)
    return f"{symbol(name)} = {value_text(value, digits)}"


def range_phrase(name: str, values: Sequence[float]) -> str:
    """As in 'n = 32 to 128'."""
    return f"{symbol(name)} = {value_text(min(values))} to {value_text(max(values))}"


def hue_phrases(name: str, values: Array) -> list[str]:
    """A phrase for each value of an axis, with enough digits to tell them apart."""
    for digits in (4, 6, 12):
        texts = [phrase(name, value, digits) for value in values.tolist()]
        if len(set(texts)) == len(texts):
            break
    return texts


def value_text(value: object, digits: int = 4) -> str:
    """One value of an axis or a setting."""
    if value in (np.inf, "inf"):
        return "∞"
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        return plain(value)
    return number_texts([float(value)], digits)[0]


def number_texts(values: Sequence[float], digits: int = 4) -> list[str]:
    """Finite numbers in one notation: decimals if all are moderate, otherwise powers of ten."""
    if all(value == 0 or 1e-3 <= abs(value) * (1 + 1e-9) < 1e5 for value in values):
        return [_decimal(value, digits) for value in values]
    return [_power_of_ten(value, digits) for value in values]


def _decimal(value: float, digits: int) -> str:
    text = f"{value + 0:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value + 0:.{digits}g}"
    return text.replace("-", "−")


def _power_of_ten(value: float, digits: int) -> str:
    if value == 0:
        return "0"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):.{digits}g}{{\times}}"
    return f"${factor}10^{{{int(exponent)}}}$"


def exponent_label(fits: xr.Dataset, variable: str) -> str:
    """As in 'exponent of the mean bias'."""
    if fits.seeds.max() <= 1:
        return f"exponent of the {words(variable)}"
    return f"exponent of the {fits.statistic.values.flat[0]} {words(variable)}"


def estimate_text(value: float, half_width: float = np.nan) -> str:
    """As in '−2.51 ± 0.07', rounded so that the printed interval holds the given one.

    It has at least two decimals, and the half-width's first digit, or two if that is a 1 or a 2.
    """
    if not half_width > 1e-9:
        shown = round(value, 2) if abs(value) >= 1 else float(f"{round(value, 9):.3g}")
        return np.format_float_positional(shown + 0, min_digits=2).replace("-", "−")
    decimals = max(2, -int(np.floor(np.log10(min(half_width, 1) / 3) + 1e-9)))
    centre, unit = round(value, decimals) + 0, 10.0**-decimals
    reach = unit * np.ceil((half_width + abs(centre - value)) / unit - 1e-9)
    text = f"{centre:.{decimals}f} ± {reach:.{decimals}f}"
    return text.replace("-", "−").replace("inf", "∞")
