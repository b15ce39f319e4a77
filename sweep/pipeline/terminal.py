"""Writing to a terminal or a pipe that may go away, which is no reason to stop a run."""

import logging
import os
import sys
from contextlib import suppress
from typing import TextIO


def write_line(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    try:
        print(text, file=stream, flush=True)
    except OSError:
        with suppress(OSError):  # what is left in its buffer must not fail again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Printer(logging.Handler):
    """Prints the package's messages as they are, and each warning once."""

    def __init__(self) -> None:
        super().__init__()
        self._warnings: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            if record.getMessage() in self._warnings:
                return
            self._warnings.add(record.getMessage())
        stream = sys.stderr if record.levelno >= logging.ERROR else sys.stdout
        write_line(stream, record.getMessage())
