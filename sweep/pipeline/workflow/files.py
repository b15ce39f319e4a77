"""Finding and reading workflow files. Light enough for `sweep list`."""

import os
import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sweep.errors import InputError

# A value with no quotes: the whole text, an item of a list, or a value in a table.
_BARE_WORD = re.compile(r"(?P<before>^|[\[,=]\s*)(?P<word>[^\s\[\]{},=\"']+)(?=\s*([,\]}]|$))")


def bundled() -> dict[str, Path]:
    """The workflows that ship with the package: inside it in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[2]
    folder = package / "workflows"
    if not folder.is_dir():
        folder = package.parent / "workflows"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def locate(workflow: str | os.PathLike[str]) -> Path:
    if (path := Path(workflow).expanduser()).is_file():
        return path
    if str(workflow) in bundled():
        return bundled()[str(workflow)]
    close = get_close_matches(str(workflow), bundled(), n=1)
    hint = f"did you mean {close[0]!r}?" if close else "`sweep list` shows those"
    raise InputError(f"{str(workflow)!r} is neither a file nor a bundled workflow; {hint}")


def copy_here(workflow: str) -> list[Path]:
    """Into the working folder, with the Python file of its name, unless either is there already."""
    original = bundled().get(workflow) or locate(workflow)
    copies: list[Path] = []
    for source in filter(Path.is_file, (original, original.with_suffix(".py"))):
        try:
            with Path(source.name).open("xb") as file:
                copies.append(Path(source.name))
                file.write(source.read_bytes())
        except OSError as error:
            for copy in copies:
                copy.unlink()
            raise InputError(f"cannot create {source.name}: {error.strerror}") from None
    return copies


def read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        where = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(where[1]) - 1] if where else text.rstrip().split("\n")[-1]
        raise InputError(f"{path} is not valid TOML: {error}: {line.strip()[:200]}") from None


def assignments(option: str, texts: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE pairs in TOML syntax. Bare words count as strings, as shells strip quotes."""
    found = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise InputError(f"{option} {text}: expected KEY=VALUE")
        quoted = _BARE_WORD.sub(lambda found: found["before"] + _literal(found["word"]), value)
        for attempt in value, quoted:
            try:
                found[key] = tomllib.loads(f"value = {attempt}")["value"]
                break
            except tomllib.TOMLDecodeError:
                continue
        else:
            raise InputError(
                f"{option} {text}: the value of {key} is not valid TOML; write a list as [1, 2]"
            )
    return found


def _literal(word: str) -> str:
    """The word in quotes, unless TOML knows it as a number or the like."""
    try:
        tomllib.loads(f"value = {word}")
    except tomllib.TOMLDecodeError:
        return f"'{word}'"
    return word
