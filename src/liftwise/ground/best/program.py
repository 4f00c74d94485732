"""The best world as an integer program for HiGHS, with lazy rules added where they are broken."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from liftwise.errors import OutOfTimeError
from liftwise.ground.network import FALSE, TRUE, Network
from liftwise.ground.sampling.lazy import true_groundings
from liftwise.ground.structure import evaluate
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, owners

TOLERANCE = 1e-6
"""Log weights that are this close count as equal in a proof."""
_MOST_ADDED = 50_000  # Groundings of one lazy rule in one round.
_TASK = "solving an integer program"


class Solution(NamedTuple):
    world: Integers | None
    """The best that was found, if any."""
    bound: float
    """No world scores more. Minus infinity if there is no world."""


def score(network: Network, world: Integers) -> float:
    """The log weight of a world, by the network's own logs."""
    lazy = ((rule.log, true_groundings(rule, world)[0]) for rule in network.lazy)
    own = network.logs[2 * np.arange(len(network)) + 1 - world].sum()
    return float(own + sum(log * count for log, count in lazy if count))


def best_world(network: Network, budget: Budget) -> Solution:
    """Stops in time, with what it has. Lazy rules must be penalties."""
    best, best_score, bound = None, -np.inf, 0.0
    known, added = network, set[tuple[int, ...]]()
    while budget.seconds_left > 0:
        world, relaxed = _Program(known).solve(budget)
        bound = min(bound, relaxed)
        if world is None:
            break
        world = world[: len(network)]
        evaluate(network, world)
        if (found := score(network, world)) > best_score:
            best, best_score = world, found
        count = len(added)
        for number, rule in enumerate(network.lazy):
            rows = true_groundings(rule, world, _MOST_ADDED + count)[1]
            is_new = np.array([(number, *row) not in added for row in rows.tolist()], bool)
            added.update((number, *row) for row in rows.tolist())
            known = _with_conjunctions(known, rows[is_new], rule.log)
        if len(added) == count or best_score >= bound - TOLERANCE:
            break
    return Solution(best, bound)


def any_world(
    network: Network, budget: Budget, random: np.random.Generator | None = None
) -> Integers | None:
    """A world that keeps every hard rule, leaning a random way if asked. None if there is none."""
    lazy = tuple(rule for rule in network.lazy if np.isinf(rule.log))
    if not (lazy or network.hard.any()):
        world = np.zeros(len(network), np.int64)
        world[network.variables[:-1]] = 1
        evaluate(network, world)
        return world
    logs = np.where(np.isinf(network.logs), -np.inf, 0)
    if random:
        # Preferences on a few atoms spread the worlds out, and leave the search easy.
        atoms = random.integers(1, network.first_gate, 30)
        logs[2 * atoms + (random.random(len(atoms)) < random.random())] -= 1
    found, bound = best_world(replace(network, logs=logs, lazy=lazy), budget)
    if found is None and bound > -np.inf:
        raise OutOfTimeError(
            f"the time limit of {budget.limit:g} s ran out before any world was found "
            "that keeps the hard rules",
            fix="Raise --time-limit.",
        )
    return found


def _with_conjunctions(network: Network, rows: Integers, log: float) -> Network:
    count, width = rows.shape
    widths, unset = np.full(count, width), np.zeros(count, bool)
    more: dict[str, Any] = {
        "starts": network.starts[-1] + np.cumsum(widths),
        "inputs": rows.ravel(),
        "coefficients": np.ones(rows.size, np.int64),
        "low": widths,
        "high": widths,
        "logs": np.tile([log, 0], count),
        "asked": unset,
        "tallied": unset,
    }
    more = {name: np.append(getattr(network, name), items) for name, items in more.items()}
    return replace(network, **more)


class _Program:
    """A column for each node, then one for each gate whose sum may fail by being too high."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._entries: list[tuple[Integers, Integers, Floats]] = []
        self._ends: list[Floats] = []
        self._rows = 0
        gains = network.gains
        is_gate = np.arange(len(network)) >= network.first_gate
        is_read = np.bincount(network.inputs >> 1, minlength=len(network)) > 0
        # A gate that nothing reads need only be held back from the value that it would prefer.
        must_earn, must_admit = (is_gate & (is_read | side) for side in (gains > 0, gains < 0))
        totals = network.totals
        low, high = np.maximum(network.low, 0), np.minimum(network.high, totals)
        is_all, is_any = low == totals, (low == 1) & (high == totals)
        self._each_input(must_earn & is_all, TRUE)
        self._each_input(must_admit & is_any, FALSE)
        gates = np.flatnonzero(must_earn & ~is_all & (low > 0))
        self._sums(gates, 0, np.inf, (gates, -low[gates]))
        gates = np.flatnonzero(must_earn & (high < totals))
        self._sums(gates, -np.inf, totals[gates], (gates, (totals - high)[gates]))
        overflowing = np.flatnonzero(must_admit & (high < totals))
        extra = np.full(len(network), 0)  # The constant's column stands in, with no coefficient.
        extra[overflowing] = len(network) + np.arange(len(overflowing))
        self._sums(overflowing, 0, np.inf, (extra[overflowing], -high[overflowing] - 1))
        gates = np.flatnonzero(must_admit & ~is_any)
        slack = (low - 1 - totals)[gates]
        excuses = (gates, slack), (extra[gates], slack * (extra[gates] > 0))
        self._sums(gates, -np.inf, low[gates] - 1, *excuses)
        atoms = np.flatnonzero(np.diff(network.variables)[owners(network.variables)] > 1)
        choices, rows = np.unique(owners(network.variables)[atoms], return_inverse=True)
        self._add(len(choices), 1, 1, [(rows, 2 * atoms + 2, 1)])
        pad = (0, len(overflowing))
        self._costs = np.pad(np.where(np.isinf(gains), 0, gains), pad)
        self._lower = np.pad(gains == np.inf, pad).astype(float)
        self._upper = 1 - np.pad(gains == -np.inf, pad).astype(float)
        self._is_free = np.pad(is_gate & (is_all | is_any), pad)
        """Whole inputs make these gates whole."""
        self._offset = np.where(gains == np.inf, network.logs[::2], network.logs[1::2]).sum()

    def _add(
        self,
        count: int,
        least: Integers | float,
        most: Integers | float,
        parts: list[tuple[Integers, Integers, Integers | int]],
    ) -> None:
        """Each part gives rows, literals and their coefficients."""
        ends = np.zeros((count, 2))
        ends[:, 0], ends[:, 1] = least, most
        for rows, literals, amounts in parts:
            ends -= np.bincount(rows, amounts * (literals & 1), count)[:, None]
            values = amounts * (1.0 - 2 * (literals & 1))
            self._entries.append((self._rows + rows, literals >> 1, values))
        self._ends.append(ends)
        self._rows += count

    def _each_input(self, chosen: Integers, side: int) -> None:
        """Each input is at least its gate, or on the false side at most."""
        network = self._network
        entries = np.flatnonzero(chosen[network.readers])
        rows, gates = np.arange(len(entries)), 2 * network.readers[entries]
        parts = [(rows, network.inputs[entries] ^ side, 1), (rows, gates ^ side, -1)]
        self._add(len(rows), 0, np.inf, [*parts])

    def _sums(
        self,
        gates: Integers,
        least: Integers | float,
        most: Integers | float,
        *columns: tuple[Integers, Integers],
    ) -> None:
        """Bound each gate's sum plus multiples of some columns."""
        network, rows = self._network, np.full(len(self._network), -1)
        rows[gates] = np.arange(len(gates))
        read = rows[network.readers] >= 0
        sums = rows[network.readers[read]], network.inputs[read], network.coefficients[read]
        others = [(rows[gates], 2 * column, amounts) for column, amounts in columns]
        self._add(len(gates), least, most, [sums, *others])

    def solve(self, budget: Budget) -> Solution:
        import highspy

        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        budget.reserve(600 * len(rows), _TASK)
        width = len(self._costs)
        cells, places = np.unique(rows * width + columns, return_inverse=True)
        solver: Any = highspy.Highs()
        options = {"output_flag": False, "mip_rel_gap": 0.0, "mip_abs_gap": TOLERANCE / 2}
        for name, value in {**options, "time_limit": max(budget.seconds_left, 0.0)}.items():
            solver.setOptionValue(name, value)
        solver.passModel(
            *(width, self._rows, len(cells), int(highspy.MatrixFormat.kRowwise)),
            *(int(highspy.ObjSense.kMaximize), self._offset, self._costs, self._lower, self._upper),
            *np.ascontiguousarray(np.concatenate(self._ends).T),
            np.searchsorted(cells, np.arange(self._rows) * width).astype(np.int32),
            (cells % width).astype(np.int32),
            np.bincount(places, values),
            (~self._is_free).astype(np.int32),
        )
        solver.HandleUserInterrupt = True
        with ThreadPoolExecutor(1) as pool:  # So that this thread still hears Ctrl-C.
            try:
                pool.submit(solver.run).result()
            finally:
                solver.cancelSolve()
        if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return Solution(None, -np.inf)
        info = solver.getInfo()
        bound = info.mip_dual_bound if info.valid and np.isfinite(info.mip_dual_bound) else 0.0
        if info.primal_solution_status != int(highspy.SolutionStatus.kSolutionStatusFeasible):
            return Solution(None, bound)
        return Solution(np.array(solver.getSolution().col_value).round().astype(np.int64), bound)
