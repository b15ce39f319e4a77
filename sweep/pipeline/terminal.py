"""Where messages go: to a terminal or pipe, which may close during a run, or into warnings."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


def interruption(message: str) -> KeyboardInterrupt:
    """One that IPython and Jupyter show as this line alone, with no traceback."""
    error = KeyboardInterrupt(message)
    vars(error)["_render_traceback_"] = lambda: [f"KeyboardInterrupt: {message}"]
    return error


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextmanager
def notices_as_warnings() -> Iterator[list[str]]:
    """They wait for the end, so that a filter that raises them cannot break a run off."""
    logger, collector = logging.getLogger("sweep"), _Collector()
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)
    for message in dict.fromkeys(collector.messages):
        warnings.warn(message, RuntimeWarning, stacklevel=4)
