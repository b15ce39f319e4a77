"""Replacing the README of a result folder, while keeping every line that the user has added."""

import logging
import re
from difflib import SequenceMatcher

from sweep.hashing import short_hash
from sweep.pipeline.atomic import write_text
from sweep.pipeline.report.ledger import keep
from sweep.pipeline.store.folder import PAGE_MARK, Folder

log = logging.getLogger(__name__)
_HEADER = f"{PAGE_MARK}. Lines that you add are kept. Delete this line to take the page over."
_LINE_HASHES = re.compile(re.escape(_HEADER) + r" ([0-9a-f ]*) -->")


def write_page(folder: Folder, text: str) -> None:
    """The first line lists a hash of each line below, by which the user's are told apart."""
    if folder.page.exists() and not folder.page_is_ours():
        log.info(f"Left {folder.page} as it is, since it has been taken over")
        return
    header = f"{_HEADER} {' '.join(map(_line_hash, text.splitlines()))} -->\n"
    added = _users_text(folder) if folder.page.exists() else ""
    write_text(folder.page, header + text + (f"\n{added}\n" if added else ""))


def _line_hash(line: str) -> str:
    return short_hash(line.rstrip())[:6]


def _users_text(folder: Folder) -> str:
    text = folder.page.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if not (header := _LINE_HASHES.search(text)):  # an older page, whose lines are not known
        keep(folder.path, folder.page.name)
        return ""
    before, after = text[: header.start()], text[header.end() :].removeprefix("\n")
    lines = after.splitlines()
    matcher = SequenceMatcher(None, header[1].split(), list(map(_line_hash, lines)), autojunk=False)
    changed = [lines[low:high] for tag, _, _, low, high in matcher.get_opcodes() if tag != "equal"]
    passages = [before, *map("\n".join, changed)]
    return "\n\n".join(passage.strip("\n") for passage in passages if passage.strip())
