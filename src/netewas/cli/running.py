"""What every command does around its work: show warnings, and stay open to Ctrl-C."""

import logging
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

import click
from tqdm import tqdm

from netewas.errors import InputError

Answer = TypeVar("Answer")


class _Terminal(logging.Handler):
    def __init__(self, command: click.Command) -> None:
        super().__init__()
        self.shown: set[str] = set()
        self.flags = {str(option.name): option.opts[0] for option in command.params}

    def with_flags(self, message: str) -> str:
        """``message`` with --gene-map for gene_map. Quoted text and file names stay as they are."""
        parameter = r"(?<!\S)[a-z]+(?:_[a-z]+)+(?=[.,;]?(?: |$)|[)=])"
        return re.sub(parameter, lambda name: self.flags.get(name[0], name[0]), message)

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # The models of one run often raise the same warning.
        if (line := prefix + self.with_flags(self.format(record))) not in self.shown:
            self.shown.add(line)
            tqdm.write(line, sys.stderr)


@contextmanager
def reporting(level: int) -> Iterator[None]:
    """Show Python's warnings, and the log from ``level`` up, in the terms of the command."""
    logger, handler = logging.getLogger("netewas"), _Terminal(click.get_current_context().command)
    before = logger.level
    logger.addHandler(handler)
    logger.setLevel(level)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: logger.warning("%s", message)
            yield
    except InputError as error:
        raise InputError(handler.with_flags(str(error))) from error
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before)


def interruptibly(work: Callable[[], Answer]) -> Answer:
    """Return ``work()``, run in another thread: inside a kernel, this one would miss Ctrl-C."""
    outcome: Future[Answer] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        # On Windows, a wait without a timeout is deaf to Ctrl-C.
        thread.join(0.1)
    return outcome.result()
