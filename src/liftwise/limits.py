"""Stated limits on input, and the budget of time and memory for one question."""

import gc
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from liftwise.errors import OutOfTimeError, UnansweredError

MAX_NESTING = 100
MAX_TERM_NESTING = 50
MAX_INCLUDE_DEPTH = 20
MAX_STARS = 10
MAX_CLAUSES = 10_000
MAX_EVALUATIONS = 3_000_000
MAX_ARITY = 64
MAX_NUMBER_LENGTH = 1000
MAX_DECIMAL_EXPONENT = 10_000
MAX_SOFT_WEIGHT = 10**30
MAX_OBJECTS = 10**18
MAX_MODEL_BYTES = 50 * 10**6
MAX_EVIDENCE_BYTES = 500 * 10**6
MAX_TABLE_BYTES = 4000 * 10**6
MAX_TABLE_ROWS = 500_000_000
MAX_LEARNED_WEIGHTS = 200_000
MAX_ANSWERS = 5_000_000
MAX_EXACT_DIGITS = 40_000_000

DEFAULT_SECONDS = 60.0
DEFAULT_STRUCTURE_SECONDS = 170.0
DEFAULT_MEGABYTES = 4000
DEFAULT_ACCURACY = 0.003

Progress = Callable[[str, int, int], None]
"""Called during long work with its name, the steps done and the steps in all (0 if unknown)."""

Item = TypeVar("Item")


class _Clock:
    excused = 0.0
    """Seconds that count towards no limit."""
    on_excuse: Callable[[], None] | None = None
    """Called once, when the first of those begins."""

    def now(self) -> float:
        return time.monotonic() - self.excused


CLOCK = _Clock()


class Budget:
    """Long loops check in here, so that work stops on time and reports its progress."""

    def __init__(
        self,
        seconds: float = DEFAULT_SECONDS,
        megabytes: float = DEFAULT_MEGABYTES,
        progress: Progress | None = None,
    ) -> None:
        self.seconds = seconds
        self.limit = seconds
        """The limit that the user set, of which `seconds` may be a share."""
        self.megabytes = megabytes
        self._progress = progress
        self._deadline = CLOCK.now() + seconds
        self._next_report = 0.0
        self._bytes_before = _peak_bytes()

    @property
    def seconds_left(self) -> float:
        return self._deadline - CLOCK.now()

    def within(self, seconds: float) -> "Budget":
        """A budget for a side task, which also ends when this one does."""
        share = Budget(min(seconds, self.seconds_left), self.megabytes, self._progress)
        share.limit = self.limit
        return share

    def check(self, task: str, done: int = 0, total: int = 0) -> None:
        now = CLOCK.now()
        if now > self._deadline:
            raise OutOfTimeError(
                f"the time limit of {self.limit:g} s ran out while {task}",
                fix="Raise --time-limit, or try smaller sizes with --domain.",
            )
        if now > self._next_report:
            self._next_report = now + 0.05
            self.reserve(_peak_bytes() - self._bytes_before, task)  # What forecasts have missed.
            if self._progress:
                self._progress(task, done, total)

    def track(self, items: Sequence[Item], task: str) -> Iterator[Item]:
        """The items, with a check before each."""
        for done, item in enumerate(items):
            self.check(task, done, len(items))
            yield item

    def reserve(self, size: float, task: str) -> None:
        """Refuse work that would hold `size` bytes at once."""
        if size > self.megabytes * 1e6:
            raise UnansweredError(
                f"{task} needs about {magnitude(size / 1e6)} MB, "
                f"and the memory limit is {self.megabytes:g} MB",
                fix="Raise --memory-limit, or try smaller sizes with --domain.",
            )

    def forecast(self, steps: float, task: str) -> None:
        """Refuse at once what could not finish even at a microsecond a step."""
        if steps > 1e6 * self.seconds:
            raise OutOfTimeError(
                f"{task} takes about {magnitude(steps)} steps, "
                f"which is too many for the time limit of {self.limit:g} s",
                fix="Try smaller sizes with --domain, or raise --time-limit.",
            )


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def magnitude(amount: float) -> str:
    """A rough figure for a message; it may be an integer beyond the range of floats."""
    return f"{round(amount):,}" if amount < 1e12 else f"10^{round(math.log10(amount))}"


@contextmanager
def rare_collections() -> Iterator[None]:
    """Python's collector would otherwise spend most of a large run scanning live values."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and 200_000, 50, 50)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
