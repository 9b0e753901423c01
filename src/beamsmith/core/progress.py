"""Progress of long work, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_log = logging.getLogger("beamsmith")
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds finished steps.

    A terminal gets a bar with the time remaining; anything else gets a log line every ten seconds.
    Both need the `beamsmith` logger at level INFO, which the command sets.
    """
    if _log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total, completed=done)
            yield lambda steps: bar.advance(task, steps)
        return

    started = last_line = time.monotonic()
    finished = done

    def advance(steps: int) -> None:
        nonlocal finished, last_line
        finished += steps
        now = time.monotonic()
        if now - last_line >= _SECONDS_BETWEEN_LINES and done < finished < total:
            last_line = now
            remaining = timedelta(seconds=round((now - started) * (total - finished) / (finished - done)))
            _log.info("%s: %d of %d, about %s left", description, finished, total, remaining)

    yield advance
