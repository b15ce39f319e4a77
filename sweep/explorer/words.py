"""The labels of figures as plain Unicode, since the page has no mathtext."""

import re
from typing import Any

from sweep.cells import Array
from sweep.plot.labels import hue_phrases, symbol

_FORMULA = re.compile(r"(?<!\\)\$(.*?)(?<!\\)\$")
_COMMANDS = {r"\lambda": "λ", r"\sigma": "σ", r"\times": "×", r"\mathrm": ""}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def readable(label: str) -> str:
    """A label from `sweep.plot.labels`, on one line."""
    return _FORMULA.sub(_formula, label).replace(r"\$", "$").replace("\n", " ")


def _formula(match: re.Match[str]) -> str:
    text = re.sub(r"\^\{?(-?\d+)", lambda power: power[1].translate(_RAISED), match[1])
    for command, character in _COMMANDS.items():
        text = text.replace(command, character)
    return text.replace("{", "").replace("}", "")


def axis_words(name: str, values: Array) -> dict[str, Any]:
    """An axis' symbol, and each value as a phrase, such as 'a = 1', and alone."""
    sign = readable(symbol(name))
    phrases = [readable(text) for text in hue_phrases(name, values)]
    labels = [text.removeprefix(f"{sign} = ") for text in phrases]
    return {"symbol": sign, "phrases": phrases, "labels": labels}
