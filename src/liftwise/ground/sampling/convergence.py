"""Run groups of chains on all cores until they agree, and then until they are accurate.

Chains start far apart, and are judged by how much their own means differ. With B the variance of
those means and V = p (1 - p) that of one draw, the standard error is sqrt(B / chains), and
R-hat is sqrt(V / (V - B)).
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller
from typing import Any, NamedTuple, Protocol

import numpy as np

from liftwise.errors import DisagreementError, OutOfTimeError
from liftwise.ground.sampling.vectors import LANES
from liftwise.limits import CLOCK, Budget, core_count
from liftwise.logic.arrays import Flags, Floats

R_HAT = 1.05
"""The most that an answer may have, on any atom that the chains visit."""
_WARM_R_HAT = 1.1
_RARE = 0.005  # Added to both variances: one visit to a rare state is no sign of disagreement.
_FIRST_SWEEPS = 8
_SLICE = 0.2  # Seconds between checks of the clock.
_MOST_GROUPS = 8


class Group(Protocol):
    """`LANES` chains."""

    def moments(self) -> Floats:
        """For each outcome, the sum of the lanes' totals, and the sum of their squares."""

    def clear(self) -> None: ...

    def run(self, sweeps: int, effort: int) -> None:
        """`effort` grows while the chains disagree."""


class Summary(NamedTuple):
    means: Floats
    errors: Floats
    r_hat: float


def group_count(bytes_each: float, budget: Budget) -> int:
    budget.reserve(2 * bytes_each, "running the chains")
    return max(
        2, int(min(core_count(), _MOST_GROUPS, budget.megabytes * 1e6 / 2 / (bytes_each + 1)))
    )


class Runner:
    def __init__(self, groups: Sequence[Group], outcomes: int, budget: Budget) -> None:
        self._groups, self.outcomes, self.budget = groups, outcomes, budget
        # Time is left over for writing the answers.
        self._reserve = min(0.1 * budget.seconds + 5e-6 * outcomes, budget.seconds / 3)
        self._seconds_per_sweep = math.inf
        self.sweeps = self.warm_up_sweeps = self.effort = 0
        """Since the estimates were cleared, and before."""

    def on_all(self, work: Callable[[Group], Any]) -> list[Any]:
        with ThreadPoolExecutor(len(self._groups)) as pool:
            return list(pool.map(work, self._groups))

    def run(self, sweeps: int) -> bool:
        """Whether there was time for all of them."""
        done = 0
        while done < sweeps:
            spare = self.budget.seconds_left - self._reserve
            if spare < (self._seconds_per_sweep if self.sweeps + self.warm_up_sweeps else 0):
                return False
            self.budget.check("sampling", done, sweeps)
            count = max(1, min(sweeps - done, int(min(_SLICE, spare) / self._seconds_per_sweep)))
            start = CLOCK.now()
            self.on_all(methodcaller("run", count, self.effort))
            self._seconds_per_sweep = max((CLOCK.now() - start) / count, 1e-7)
            done, self.sweeps = done + count, self.sweeps + count
        return True

    def _clear(self) -> None:
        self.sweeps, self.warm_up_sweeps = 0, self.warm_up_sweeps + self.sweeps
        for group in self._groups:
            group.clear()

    def _summary(self) -> Summary:
        if self.sweeps < _FIRST_SWEEPS:
            raise OutOfTimeError(
                f"the time limit of {self.budget.limit:g} s is too short for the chains",
                fix="Raise --time-limit, or try --method bp.",
            )
        chains = LANES * len(self._groups)
        sums, squares = np.sum(self.on_all(lambda group: group.moments()), axis=0)
        means, squares = np.clip(sums / chains / self.sweeps, 0, 1), squares / self.sweeps**2
        between = np.maximum(squares - chains * means**2, 0) / (chains - 1)
        whole = means * (1 - means)
        ratios = (whole + _RARE) / (np.maximum(whole - between, 0) + _RARE)
        return Summary(means, np.sqrt(between / chains), math.sqrt(ratios.max(initial=1)))

    def _disagreement(self, summary: Summary) -> DisagreementError:
        return DisagreementError(
            f"the chains still disagree after {self.warm_up_sweeps + self.sweeps:,} sweeps: "
            f"R-hat is {summary.r_hat:.3g}, and an answer needs at most {R_HAT}",
            fix="Hard or heavy rules keep them apart. Raise --time-limit, or lower the weights.",
        )

    def warm_up(self) -> None:
        """Run for twice as long each time, until the chains agree within one run."""
        sweeps, summary = _FIRST_SWEEPS, None
        while True:
            self._clear()
            is_whole = self.run(sweeps)
            summary = self._summary() if is_whole or not summary else summary
            if summary.r_hat <= _WARM_R_HAT:
                return self._clear()
            if not is_whole:
                raise self._disagreement(summary)
            sweeps, self.effort = 2 * sweeps, self.effort + 1

    def estimate(self, asked: Flags, accuracy: float) -> tuple[Summary, bool]:
        """With whether the time limit cut it short."""
        self.warm_up()
        sweeps = max(self.warm_up_sweeps, 2 * _FIRST_SWEEPS)
        while True:
            is_whole, summary = self.run(sweeps), self._summary()
            shortfall = min(float(summary.errors[asked].max(initial=0)) / accuracy, 1e9) ** 2
            if summary.r_hat <= R_HAT and (shortfall <= 1 or not is_whole):
                return summary, bool(shortfall > 1)
            if not is_whole:
                raise self._disagreement(summary)
            shortfall = max(shortfall, 2 if summary.r_hat > R_HAT else 1.1)
            sweeps = math.ceil(self.sweeps * (min(shortfall, 4) - 1))

    def report(self, summary: Summary | None = None) -> dict[str, float | str]:
        report: dict[str, float | str] = {"r_hat": summary.r_hat} if summary else {}
        report |= {"chains": LANES * len(self._groups), "sweeps": self.sweeps}
        return report | {"warm_up_sweeps": self.warm_up_sweeps}
