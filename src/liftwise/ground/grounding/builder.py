"""Collect atoms, gates and weights in bulk, folding constants and merging equal conjunctions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from liftwise.ground.network import FALSE, TRUE, LazyRule, Network
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, distinct_rows, starts_of, sums_by
from liftwise.logic.formulas import Bounds
from liftwise.logic.model import Factor, log_size

BYTES_PER_ENTRY = 90
"""Of a node or an input, with the copies that a solver makes."""
LARGEST_SUM = 10**15
"""Of a gate, so that doubles hold it exactly."""


class Terms(NamedTuple):
    """Where a literal holds, a world gains its factor `count * power` times."""

    literals: Integers
    factors: Integers
    counts: Integers
    power: int


class Builder:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.size = self._first_gate = self._entries = 1
        self.factors: list[Factor] = []
        self.terms: list[Terms] = []
        self.lazy: list[LazyRule] = []
        self.asked: list[Integers] = []
        self._tallied: list[int] = []
        self._logs: list[tuple[Integers, Floats | float]] = []
        self._gates: list[Sequence[Integers]] = []  # Lengths, inputs, coefficients, low, high.
        # Conjunctions that only carry weights wait here by width, to be merged across rules.
        self._waiting: dict[int, list[Terms]] = defaultdict(list)

    @property
    def room(self) -> int:
        """How many more nodes and inputs fit in memory."""
        return int(self._budget.megabytes * 1e6 / BYTES_PER_ENTRY) - self._entries

    def reserve(self, entries: float) -> None:
        self._budget.reserve(BYTES_PER_ENTRY * (self._entries + entries), "grounding")

    def atoms(self, count: int) -> Integers:
        """The true literals of new atoms. All atoms are made before any gate."""
        literals = self._nodes(count)
        self._first_gate = self.size
        return literals

    def _nodes(self, count: int) -> Integers:
        self.reserve(count)
        self._entries += count
        self.size += count
        return 2 * np.arange(self.size - count, self.size)

    def _add_gates(self, lengths: Integers, inputs: Integers, *rest: Integers) -> Integers:
        self._entries += len(inputs)
        self._gates.append((lengths, inputs, *rest))
        return self._nodes(len(lengths))

    def factor(self, factor: Factor) -> int:
        self.factors.append(factor)
        return len(self.factors) - 1

    def add_logs(self, literals: Integers, logs: Floats | float) -> None:
        """Weights, at most one each, whose exact values the caller remembers."""
        self._logs.append((literals, logs))

    def forbid(self, literals: Integers) -> None:
        self.add_logs(literals, -np.inf)

    def weigh(self, rows: Integers, factors: Integers, counts: Integers, power: int) -> None:
        """Give the conjunction in each row a factor."""
        for chosen, literals in _by_width(rows):
            terms = Terms(literals, factors[chosen], counts[chosen], power)
            self._waiting[literals.shape[1]].append(terms)
            self._entries += literals.size

    def conjunctions(self, rows: Integers) -> Integers:
        """A literal for the conjunction in each row."""
        found = np.full(len(rows), FALSE)
        for chosen, literals in _by_width(rows):
            found[chosen] = self._distinct_conjunctions(literals)
        return found

    def _distinct_conjunctions(self, rows: Integers) -> Integers:
        count, width = rows.shape
        if width < 2:
            return rows[:, 0] if width else np.full(count, TRUE)
        firsts, places = distinct_rows(list(rows.T), count)
        inputs, widths = rows[firsts].ravel(), np.full(len(firsts), width)
        return self._add_gates(widths, inputs, np.ones_like(inputs), widths, widths)[places]

    def thresholds(
        self, gates: Integers, literals: Integers, amounts: Integers, bounds: Bounds | None
    ) -> Integers:
        """A literal for each sum of amounts of literals. Without bounds, a tally of each."""
        count = int(gates.max(initial=0)) + 1
        # Write each sum over distinct nodes, and then with positive coefficients.
        is_negated, nodes = literals & 1, literals >> 1
        offsets = sums_by(gates, amounts * is_negated, count)
        amounts = np.where(is_negated, -amounts, amounts)
        offsets += sums_by(gates, amounts * (nodes == 0), count)
        firsts, places = distinct_rows([gates, nodes], len(gates))
        amounts = sums_by(places, amounts * (nodes != 0), len(firsts))
        order = np.flatnonzero(amounts)
        order = order[np.argsort(gates[firsts[order]], kind="stable")]
        gates, nodes, amounts = gates[firsts[order]], nodes[firsts[order]], amounts[order]
        offsets += sums_by(gates, np.minimum(amounts, 0), count)
        inputs, amounts = 2 * nodes + (amounts < 0), abs(amounts)
        lengths, totals = np.bincount(gates, minlength=count), sums_by(gates, amounts, count)
        if bounds is None:
            self._tallied += range(self.size, self.size + count)
            return self._add_gates(lengths, inputs, amounts, -offsets, totals)
        least, most = bounds.clipped(-LARGEST_SUM, LARGEST_SUM) or (1, 0)
        low, high = np.maximum(least - offsets, 0), np.minimum(most - offsets, totals)
        found = np.where((low == 0) & (high == totals), TRUE, FALSE)
        is_open = (low <= high) & (found == FALSE)
        is_literal = is_open & (lengths == 1) & ((low == 0) | (high == totals))
        found[is_literal] = inputs[is_literal[gates]] ^ (low[is_literal] == 0)
        is_gate = is_open & (lengths > 1)
        read = is_gate[gates]
        found[is_gate] = self._add_gates(
            lengths[is_gate], inputs[read], amounts[read], low[is_gate], high[is_gate]
        )
        return found

    def network(self) -> tuple[Network, Floats]:
        """With the log of what each node's two weights were divided by."""
        for waiting in self._waiting.values():
            rows = np.concatenate([terms.literals for terms in waiting])
            self._entries -= rows.size
            ends = np.cumsum([len(terms.counts) for terms in waiting])
            literals = np.split(self._distinct_conjunctions(rows), ends[:-1])
            self.terms += [t._replace(literals=x) for t, x in zip(waiting, literals, strict=True)]
        self._waiting.clear()
        logs, offsets = self._summed_logs()
        blank, none = np.zeros(self._first_gate, np.int64), np.zeros(0, np.int64)
        lengths, *columns = map(
            np.concatenate, zip((blank, none, none, blank, blank), *self._gates, strict=True)
        )
        self._gates.clear()
        asked, tallied = np.zeros((2, self.size), bool)
        asked[np.concatenate([none, *self.asked]) >> 1] = tallied[self._tallied] = True
        variables, origin = np.arange(1, self._first_gate + 1), np.arange(self.size)
        inputs, coefficients, low, high = columns
        shape = variables, starts_of(lengths), inputs, coefficients, low, high
        return Network(*shape, logs, asked, tallied, origin, tuple(self.lazy)), offsets

    def _summed_logs(self) -> tuple[Floats, Floats]:
        """Each weight becomes a penalty, so that a huge one cannot round away a small one."""
        sizes = np.array([log_size(scale) + float(exponent) for scale, exponent in self.factors])
        logs, offsets = np.zeros(2 * self.size), np.zeros(self.size)
        for literals, factors, counts, power in self.terms:
            gains = sizes[factors] * counts * float(min(power, 10**250))
            np.add.at(offsets, literals >> 1, np.maximum(gains, 0))
            np.add.at(logs, literals ^ (gains > 0), -abs(gains))
        for literals, penalties in self._logs:
            np.add.at(logs, literals, penalties)
        logs[TRUE], logs[FALSE] = 0 if logs[TRUE] > -np.inf else -np.inf, -np.inf
        return logs, offsets


def _by_width(rows: Integers) -> Iterator[tuple[Integers, Integers]]:
    """Conjunctions that can hold, sorted and without constants or repeats, with their rows."""
    rows = np.sort(rows, axis=1)
    impossible = (rows == FALSE).any(axis=1) | (rows[:, 1:] == rows[:, :-1] ^ 1).any(axis=1)
    if (repeats := (rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] != TRUE)).any():
        rows[:, 1:][repeats] = TRUE
        rows.sort(axis=1)
    widths = np.where(impossible, -1, np.count_nonzero(rows, axis=1))
    for width in np.flatnonzero(np.bincount(widths + 1)[1:]):
        chosen = np.flatnonzero(widths == width)
        yield chosen, rows[chosen, rows.shape[1] - width :]
