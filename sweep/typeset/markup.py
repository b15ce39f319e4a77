"""Text as LaTeX or Markdown must have it, in order to show it as it is."""

import re
import unicodedata

_LATEX_SPECIALS = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[*"},  # the \\ of the row before would take them
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


def _greek(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


# Characters that pdflatex refuses, or sets badly, outside a formula.
_MATH = {
    "−": "-",
    "±": r"\pm",
    "∞": r"\infty",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "∝": r"\propto",
    "→": r"\to",
    "′": "'",
    **{_greek(name): f"\\{name}" for name in _GREEK.split()},
}
_NUMBER = r"−?(?:∞|\d+(?:\.\d+)?(?:e[−+]\d+)?)"
_FORMULA = re.compile(rf"(?:≤ )?{_NUMBER}(?: ± (?:{_NUMBER}|\?))?")


def latex(words: object, escape: bool = True) -> str:
    """For pdflatex with no package. Without `escape`, the words are taken to be LaTeX already."""
    line = " ".join(str(words).split())
    if line.endswith(" per n") and _FORMULA.fullmatch(rate := line.removesuffix(" per n")):
        return f"{latex(rate)} per $n$"
    if _FORMULA.fullmatch(line):
        line = re.sub(r"e(?:\+|(−))0*(\d+)", r" \\times 10^{\1\2}", line)
        line = re.sub(r"(?<![\d.])1 \\times ", "", line)
        return f"${line.translate(str.maketrans(_MATH))}$"
    symbols = {mark: rf"\ensuremath{{{command}}}" for mark, command in _MATH.items()}
    return line.translate(
        str.maketrans(symbols | {"—": "---"} | (_LATEX_SPECIALS if escape else {}))
    )


def markdown(words: object) -> str:
    line = " ".join(str(words).split())
    escaped = re.sub(r"([\\`*\[\]|$~]|(?<!\w)_|_(?!\w)|^[#+=-])", r"\\\1", line)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
