"""Bucket elimination on logs in doubles: all marginals, exact draws, and the best world."""

from collections.abc import Iterator

import numpy as np

from liftwise.ground.exact.ordering import Plan, bucket_size, find_places
from liftwise.ground.kernels import add_logs, kernel, subroutine
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, starts_of

_ENTRIES_AT_ONCE = 1 << 22  # Between checks of the clock.
_TASK = "summing out variables"


class Elimination:
    def __init__(self, plan: Plan, tables: Floats, maximises: bool, budget: Budget) -> None:
        self._plan, self._budget = plan, budget
        self._sizes = plan.sizes[plan.order] * np.diff(plan.offsets)[plan.given :]
        widest = self._sizes.max(initial=1)
        budget.reserve(16 * (plan.offsets[-1] + widest), _TASK)
        self._tables = np.pad(tables, (0, plan.offsets[-1] - len(tables)))
        self._scratch = np.empty(widest), np.empty(widest, np.int64)
        self._shifts = np.zeros(len(plan.order))
        self.magnitudes = np.zeros(len(plan.order))
        """By variable: its bucket's number of tables times the largest log that it meets."""
        for first, stop in self._stretches():
            results = self._shifts, self.magnitudes
            _upward(plan, first, stop, maximises, self._tables, *self._scratch, *results)
        self.log_total = float(self._shifts.sum())

    def _stretches(self, step: int = 1) -> Iterator[tuple[int, int]]:
        work = np.cumsum(self._sizes) // _ENTRIES_AT_ONCE
        ends = [0, *(np.flatnonzero(np.diff(work)) + 1).tolist(), len(work)]
        stretches = list(zip(ends, ends[1:], strict=False))  # noqa: RUF007
        return self._budget.track(stretches[::step], _TASK)

    def beliefs(self) -> Floats:
        """The log probability of each value of each variable."""
        starts = starts_of(self._plan.sizes)
        beliefs, outside = np.zeros(starts[-1]), np.zeros_like(self._tables)
        for first, stop in self._stretches(-1):
            arrays = self._tables, self._shifts, outside, *self._scratch, starts, beliefs
            _downward(self._plan, first, stop, *arrays)
        return beliefs

    def values(self, random: np.random.Generator | None) -> Integers:
        """A draw, or without a source of chance the best world."""
        count = self._plan.sizes.sum()
        noise = random.gumbel(size=count) if random else np.zeros(count)
        return _choose(self._plan, self._tables, noise)


@subroutine
def _product(plan: Plan, bucket: int, tables: Floats, joint: Floats, places: Integers) -> int:
    size = bucket_size(plan, bucket)
    joint[:size] = 0
    for member in range(plan.bucket_starts[bucket], plan.bucket_starts[bucket + 1]):
        find_places(plan, bucket, plan.bucket_tables[member], places)
        for entry in range(size):
            joint[entry] += tables[places[entry]]
    return size


@kernel
def _upward(
    plan: Plan,
    first: int,
    stop: int,
    maximises: bool,
    tables: Floats,
    joint: Floats,
    places: Integers,
    shifts: Floats,
    magnitudes: Floats,
) -> None:
    for bucket in range(first, stop):
        size = _product(plan, bucket, tables, joint, places)
        options, start = plan.sizes[plan.order[bucket]], plan.offsets[plan.given + bucket]
        top, largest = -np.inf, 1.0
        for row in range(size // options):
            total = -np.inf
            for entry in range(row * options, (row + 1) * options):
                log = joint[entry]
                total = max(total, log) if maximises else add_logs(total, log)
                largest = max(largest, -log) if log > -np.inf else largest
            tables[start + row], top = total, max(top, total)
        # Every message peaks at zero, so that logs stay small and keep their digits.
        for row in range(size // options if top > -np.inf else 0):
            tables[start + row] -= top
        members = plan.bucket_starts[bucket + 1] - plan.bucket_starts[bucket]
        shifts[bucket], magnitudes[plan.order[bucket]] = top, (members + options) * largest


@kernel
def _downward(
    plan: Plan,
    first: int,
    stop: int,
    tables: Floats,
    shifts: Floats,
    outside: Floats,
    joint: Floats,
    places: Integers,
    value_starts: Integers,
    beliefs: Floats,
) -> None:
    """`outside` holds the log probability of each entry of each message."""
    for bucket in range(stop - 1, first - 1, -1):
        size = _product(plan, bucket, tables, joint, places)
        variable, start = plan.order[bucket], plan.offsets[plan.given + bucket]
        options = plan.sizes[variable]
        for row in range(size // options):
            message = tables[start + row]
            if message > -np.inf:
                for entry in range(row * options, (row + 1) * options):
                    joint[entry] = joint[entry] - shifts[bucket] - message + outside[start + row]
        for value in range(options):
            own = value_starts[variable] + value
            places[value:size:options] = own
        _project(joint, places, size, beliefs, value_starts[variable], own + 1)
        for member in range(plan.bucket_starts[bucket], plan.bucket_starts[bucket + 1]):
            table = plan.bucket_tables[member]
            if table >= plan.given:
                find_places(plan, bucket, table, places)
                _project(joint, places, size, outside, plan.offsets[table], plan.offsets[table + 1])


@kernel
def _project(
    joint: Floats, places: Integers, size: int, logs: Floats, first: int, stop: int
) -> None:
    """Sum the entries that share a place, with compensation: there may be millions of them."""
    logs[first:stop] = -np.inf
    for entry in range(size):
        logs[places[entry]] = max(logs[places[entry]], joint[entry])
    sums = np.zeros((stop - first, 2))
    for entry in range(size):
        if joint[entry] > -np.inf:
            place = places[entry] - first
            term = np.exp(joint[entry] - logs[places[entry]]) - sums[place, 1]
            total = sums[place, 0] + term
            sums[place, 0], sums[place, 1] = total, (total - sums[place, 0]) - term
    for place in range(stop - first):
        logs[first + place] += np.log(sums[place, 0])


@kernel
def _choose(plan: Plan, tables: Floats, noise: Floats) -> Integers:
    """With Gumbel noise, the greatest of some logs is a draw from them."""
    values, used = np.zeros(len(plan.sizes), np.int64), 0
    for bucket in range(len(plan.order) - 1, -1, -1):
        variable, best, choice = plan.order[bucket], -np.inf, 0
        for value in range(plan.sizes[variable]):
            values[variable], log = value, 0.0
            for member in range(plan.bucket_starts[bucket], plan.bucket_starts[bucket + 1]):
                table, place = plan.bucket_tables[member], 0
                for position in range(plan.starts[table + 1] - 1, plan.starts[table] - 1, -1):
                    other = plan.variables[position]
                    place = place * plan.sizes[other] + values[other]
                log += tables[plan.offsets[table] + place]
            if log + noise[used] > best:
                best, choice = log + noise[used], value
            used += 1
        values[variable] = choice
    return values
