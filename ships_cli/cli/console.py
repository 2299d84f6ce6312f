"""The log and progress bars, on standard error, and data on standard output."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

_BAR_WIDTH = 30
_REDRAW_SECONDS = 0.2
_CLEAR_LINE = "\r\x1b[K"


class _Console(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._drawn_at = time.monotonic()
        self._bar_shown = False

    def emit(self, record: logging.LogRecord) -> None:
        share = getattr(record, "progress", None)
        if share is None:
            mark = "Warning: " if record.levelno >= logging.WARNING else ""
            self.show(f"{mark}{record.getMessage()}\n")
        elif time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            bar = ("#" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
            self.show(f"{record.getMessage()} [{bar}] {share:.0%}")
            self._drawn_at, self._bar_shown = time.monotonic(), True

    def show(self, text: str) -> None:
        with suppress(OSError):  # a lost log must not lose the results
            print(_CLEAR_LINE * self._bar_shown + text, end="", file=sys.stderr, flush=True)
        self._bar_shown = False


@contextmanager
def console_log(quiet: bool) -> Iterator[None]:
    log, console = logging.getLogger("ships_cli"), _Console()
    level = log.level
    log.setLevel(
        logging.WARNING if quiet else logging.DEBUG if sys.stderr.isatty() else logging.INFO
    )
    log.addHandler(console)
    try:
        yield
    finally:
        console.show("")
        log.removeHandler(console)
        log.setLevel(level)


def print_data(pieces: Iterable[bytes]) -> None:
    """Write to standard output, with IDs byte for byte whatever the locale."""
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()
