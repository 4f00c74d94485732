"""Evaluate a circuit at given sizes and weights, in any number system."""

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import chain
from math import prod
from operator import add

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.derivations import has_tags
from liftwise.arithmetic.lanes import Lanes, spread
from liftwise.arithmetic.series import Marker
from liftwise.arithmetic.systems import Arithmetic, Balls, product
from liftwise.arithmetic.tape import Tape, Traced
from liftwise.lifted.circuit import (
    BySize,
    Call,
    CellSum,
    Charge,
    ForEach,
    Mark,
    Node,
    OverCells,
    Parameter,
    Partition,
    Product,
    RowSum,
    Select,
    Sum,
)
from liftwise.lifted.domains import is_known, taken, whole
from liftwise.lifted.labels import Member, Scope
from liftwise.lifted.recurrences import Recursion
from liftwise.lifted.sums.coefficients import select
from liftwise.lifted.sums.dispatch import sum_over_cells
from liftwise.lifted.sums.terms import Crowd
from liftwise.lifted.translation.encoding import Weight, as_factor
from liftwise.lifted.translation.instance import Instance, Probe
from liftwise.limits import Budget
from liftwise.logic.formulas import sum_range
from liftwise.logic.model import Factor

_LONG_SERIES = 2000
_Markers = Mapping[int, tuple[Marker, bool]]
"""What each marker means here, and whether it counts downwards."""


class Evaluation:
    def __init__(
        self,
        instance: Instance,
        numbers: Arithmetic,
        budget: Budget,
        asked: range = range(0),
    ) -> None:
        """If a count floats, the result has a lane for each of its values that is `asked`."""
        self._instance = instance
        self._numbers = numbers
        self._budget = budget
        self._asked = asked
        self._recursions: dict[Hashable, Recursion] = {}
        self._unmarked: dict[Node, Number] = {}
        self.sizes: dict[int, int] = {}
        """The present size of each domain that a rule made."""
        self.tape = Tape()
        self.probes: dict[int, list[Traced]] = {}
        """By parameter, the inputs whose adjoints give marginals."""

    def value(self, root: Node, markers: _Markers | None = None) -> Number:
        values = {} if markers else self._unmarked
        if root.sizes:
            return self._recursion(markers or {}).value(root)
        pending = [root]
        while pending:
            node = pending[-1]
            if markers and not node.markers:
                values[pending.pop()] = self.value(node)
                continue
            children = (
                ()
                if node in values or isinstance(node, Select | Partition | BySize)
                else node.children
            )
            if missing := [child for child in children if child not in values]:
                pending += missing
            elif pending.pop() not in values:
                self._budget.check("evaluating the circuit")
                if isinstance(node, Partition | BySize | Call):
                    values[node] = self._recursion(markers or {}).value(node)
                else:
                    values[node] = self.compute(node, values, markers or {})
        return values[root]

    def _recursion(self, markers: _Markers) -> Recursion:
        key = tuple(marker for marker, _ in markers.values())
        if key not in self._recursions:
            if len(self._recursions) > 8:  # Markers that change with the sizes are not met again.
                self._recursions.popitem()
            self._recursions[key] = Recursion(self, markers, self._numbers, self._budget)
        return self._recursions[key]

    def compute(self, node: Node, values: Mapping[Node, Number], markers: _Markers) -> Number:
        numbers = self._numbers
        if isinstance(node, Product):
            factors = [numbers.power(values[child], exponent) for child, exponent in node.powers]
            if node.coefficient != 1 or not factors:
                factors.append(numbers.rational(node.coefficient))
            return product(factors)
        if isinstance(node, Sum):
            return reduce(add, [values[child] for child in node.children])
        if isinstance(node, Parameter):
            return self._parameter(node.index)
        if isinstance(node, ForEach):
            return self._for_each(node.domain, values[node.children[0]])
        if isinstance(node, Charge):
            marker, downwards = markers[node.marker]
            return marker.power(node.exponents[downwards])
        if isinstance(node, Select):
            return self._select(node, markers)
        if isinstance(node, Mark):
            return numbers.tagged(node, numbers.rational(1), always=True)
        assert isinstance(node, OverCells)
        total = sum_over_cells(
            node, self.crowds(node, values), values, self._asked, numbers, self._budget
        )
        return numbers.tagged(Scope(tuple(dict.fromkeys(c.domain for c in node.cells))), total)

    def _parameter(self, index: int) -> Number:
        parameter = self._instance.parameters[index]
        if isinstance(parameter, Probe):
            one = self._numbers.rational(1)
            probes = self.probes[index] = [Traced(self.tape, one) for _ in range(parameter.lanes)]
            return Lanes(probes) if len(probes) > 1 else probes[0]
        if isinstance(parameter, Factor):
            return self._weight(parameter)
        return Lanes(map(self._weight, parameter))

    def _weight(self, weight: Weight) -> Number:
        scale, exponent = as_factor(weight)
        value = self._numbers.rational(scale)
        return value * self._numbers.exp(exponent) if exponent else value

    def size(self, domain: int) -> int:
        return sum(self._group_sizes(domain))

    def _group_sizes(self, domain: int) -> list[int]:
        if domain in self._instance.group_sizes:
            return self._instance.group_sizes[domain]
        root = whole(domain)
        size = sum(self._instance.group_sizes[root]) if is_known(root) else self.sizes[root]
        return [max(0, size - taken(domain))]

    def _for_each(self, domain: int, child: Number) -> Number:
        numbers, sizes = self._numbers, self._group_sizes(domain)
        if not isinstance(child, Lanes):
            return numbers.tagged(
                Scope((domain,)), numbers.power(numbers.tagged(Member(domain), child), sum(sizes))
            )
        members = (
            numbers.tagged(Member(domain, (g,)), value) for g, value in enumerate(child.values)
        )
        return numbers.tagged(Scope((domain,)), product(map(numbers.power, members, sizes)))

    def _select(self, node: Select, markers: _Markers) -> Number:
        ends = [c * prod(map(self.size, domains)) for c, domains in node.terms]
        low, high = sum_range(ends)

        def counted(least: int, most: int, may_saturate: bool) -> tuple[Marker, Number, bool]:
            upwards = least - low, None if most == high and may_saturate else most - low
            downwards = high - most, None if least == low and may_saturate else high - least
            depths = [start if stop is None else stop for start, stop in (upwards, downwards)]
            is_down = depths[1] < depths[0]
            marker = Marker(*(downwards if is_down else upwards), self._numbers, self._budget)
            is_alone = node.is_innermost and not markers and may_saturate
            marker.defers = (
                is_alone and type(self._numbers) is Balls and marker.limit > _LONG_SERIES
            )
            inner = {**markers, node.marker: (marker, is_down)}
            return marker, self.value(node.children[0], inner), is_down

        if node.condition.floats:
            targets = [value + (node.condition.bounds.least or 0) for value in self._asked]
            marker, value, is_down = counted(max(low, targets[0]), min(high, targets[-1]), False)
            terms = marker.coefficients(value)
            return Lanes(terms.get(high - t if is_down else t - low, 0) for t in targets)
        ranges = filter(None, (bounds.clipped(low, high) for bounds in node.condition.ranges()))
        parts = [select(marker, value) for marker, value, _ in (counted(*r, True) for r in ranges)]
        return reduce(add, parts) if parts else 0

    def crowds(self, node: OverCells, values: Mapping[Node, Number]) -> list[Crowd]:
        """The groups of each domain, merged where these cells cannot tell them apart."""
        crowds = []
        # Objects are dealt to cells only if some atom between two of them depends on it.
        pairs = chain(*node.pairs) if isinstance(node, CellSum) else None
        is_dealt = pairs is None or any(has_tags(values[pair]) for pair in pairs)
        for domain in dict.fromkeys(cell.domain for cell in node.cells):
            weights = {i: cell.weight for i, cell in enumerate(node.cells) if cell.domain == domain}
            sizes = self._group_sizes(domain)
            lanes = {i: spread(values[weight], len(sizes)) for i, weight in weights.items()}
            varying = frozenset[int]().union(*(weight.varying for weight in weights.values()))
            parameters = (self._instance.parameters[index] for index in sorted(varying))
            columns = [column for column in parameters if not isinstance(column, Probe)]
            alike: dict[Hashable, list[int]] = {}
            for group in range(len(sizes)):
                alike.setdefault(tuple([column[group] for column in columns]), []).append(group)
            for groups in alike.values():
                shares, possible = [sizes[group] for group in groups], {}
                for cell, lane in lanes.items():
                    if may_be_nonzero(mean := self._mean([lane[g] for g in groups], shares)):
                        kind = node.kinds.of_cell[cell] if isinstance(node, RowSum) else None
                        label = Member(domain, tuple(groups), cell, node.cells[cell].quotas, kind)
                        possible[cell] = self._numbers.tagged(label, mean, is_dealt)
                crowds += [Crowd(sum(shares), possible)] if sum(shares) else []
        return crowds

    def _mean(self, equals: Sequence[Number], shares: list[int]) -> Number:
        """The values are equal, but each may carry its own group's probe."""
        if not self.probes or all(value is equals[0] for value in equals):
            return equals[0]
        total, rational = sum(shares), self._numbers.rational
        return sum(
            v * rational(Fraction(share, total)) for v, share in zip(equals, shares, strict=True)
        )
