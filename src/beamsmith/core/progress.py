"""Progress of long work, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_log = logging.getLogger("beamsmith")
_SECONDS_BETWEEN_LINES = 10


@cache
def _bars() -> "Progress":
    """Work within work shares one display, because two would draw over each other."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds finished steps.

    A terminal gets a bar with the time remaining; anything else gets a log line every ten seconds.
    Both need the `beamsmith` logger at level INFO, which the command sets.
    """
    if _log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        bars = _bars()
        task = bars.add_task(description, total=total, completed=done)
        bars.start()
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
        return

    last_line = time.monotonic()
    first_step: tuple[float, int] | None = None  # it includes compiling, so the rate is taken from its end

    def advance(steps: int) -> None:
        nonlocal done, last_line, first_step
        done, now = done + steps, time.monotonic()
        started, done_before = first_step = first_step or (now, done)
        if now - last_line >= _SECONDS_BETWEEN_LINES and done < total:
            last_line, left = now, ""
            if done > done_before:
                seconds = (now - started) * (total - done) / (done - done_before)
                left = f", about {timedelta(seconds=round(seconds))} left"
            _log.info("%s: %d of %d%s", description, done, total, left)

    yield advance
