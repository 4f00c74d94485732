"""Evaluate the parts of a circuit whose sizes vary: sums over partitions, and recurrences.

Such a node is evaluated many times, so it is first turned into a closure, with a memo wherever
the same sizes can come back.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from operator import itemgetter, mul
from typing import Any, Protocol, TypeAlias

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Arithmetic, horner
from liftwise.lifted.circuit import (
    BySize,
    Call,
    ForEach,
    Node,
    OverCells,
    Partition,
    Product,
    Recurrence,
    Select,
    Sum,
)
from liftwise.lifted.domains import is_known, taken, whole
from liftwise.lifted.sums.frontier import partitions
from liftwise.lifted.sums.terms import Crowd
from liftwise.limits import Budget

_TASK = "evaluating the recurrences"
_MOST_NESTED = 150  # Closures that may be active at once, which keeps within Python's stack.
_MEASURED_EVERY = 13
_Closure: TypeAlias = Callable[[], Number]
_Key: TypeAlias = tuple[Recurrence, tuple[int, ...]]


class Host(Protocol):
    """What this needs of the evaluation that it is part of."""

    sizes: dict[int, int]

    def size(self, domain: int) -> int: ...

    def value(self, root: Node, markers: Any) -> Number: ...

    def compute(self, node: Node, values: Mapping[Node, Number], markers: Any) -> Number: ...

    def crowds(self, node: OverCells, values: Mapping[Node, Number]) -> list[Crowd]: ...


class _TooDeepError(Exception):
    """Unwinds Python's stack, so that a deep call can be made first, from the top."""

    def __init__(self, key: _Key) -> None:
        self.key = key


def _pair_weight(factor: Node, parts: tuple[int, ...]) -> Node | None:
    """The constant w, if the factor is w to the power of the two parts' sizes multiplied."""
    if isinstance(factor, ForEach) and isinstance(inner := factor.children[0], ForEach):
        weight = inner.children[0]
        if not weight.sizes and not weight.varying and {factor.domain, inner.domain} == set(parts):
            return weight
    return None


class Recursion:
    def __init__(self, host: Host, markers: Any, numbers: Arithmetic, budget: Budget) -> None:
        self._host = host
        self._markers = markers
        self._numbers = numbers
        self._budget = budget
        self._calls: dict[_Key, Number] = {}
        self._closure = cache(self._build)
        self._height = cache(self._measure)
        self._cap = cache(self._largest)
        self._binomials = lru_cache(256)(lambda *range_: list(numbers.binomials(*range_)))
        self._nested = 0
        self._stored = self._unmeasured = 0

    def value(self, node: Node) -> Number:
        sizes, outer, nested = self._host.sizes, dict(self._host.sizes), self._nested
        pending: list[_Key] = []
        while True:
            try:
                if not pending:
                    return self._closure(node)()
                self._call(pending[-1])
                pending.pop()
            except _TooDeepError as deep:
                pending.append(deep.key)
                sizes.update(outer)
                self._nested = nested

    def _call(self, key: _Key) -> Number:
        function, arguments = key
        assert function.body
        sizes, height = self._host.sizes, self._height(function.body)
        if self._nested and self._nested + height > _MOST_NESTED:
            raise _TooDeepError(key)
        outer = dict(sizes)
        sizes.update(zip(function.parameters, arguments, strict=True))
        self._nested += height
        value = self._calls[key] = self._closure(function.body)()
        self._nested -= height
        sizes.update(outer)
        self._remember(value)
        return value

    def _remember(self, value: Number) -> None:
        """Account for a stored value. One in every few is measured, and stands for the rest."""
        self._unmeasured += 1
        if self._unmeasured == _MEASURED_EVERY:
            self._stored += self._unmeasured * self._numbers.footprint(value)
            self._unmeasured = 0
            self._budget.check(_TASK)
            self._budget.reserve(self._stored, _TASK)

    def _measure(self, node: Node) -> int:
        return 1 + max((self._height(child) for child in node.children if child.sizes), default=0)

    def _size(self, domain: int) -> Callable[[], int]:
        if is_known(domain):
            size = self._host.size(domain)
            return lambda: size
        sizes, root, less = self._host.sizes, whole(domain), taken(domain)
        return (lambda: max(0, sizes[root] - less)) if less else lambda: sizes[root]

    def _child(self, node: Node, varying: frozenset[int]) -> _Closure:
        """For a node that is asked for whenever any of these sizes changes."""
        if not node.sizes:
            return cache(lambda: self._host.value(node, self._markers))
        closure = self._closure(node)
        if (varying and node.sizes >= varying) or isinstance(node, Call):
            return closure
        memo: dict[Any, Number] = {}
        sizes, pick = self._host.sizes, itemgetter(*node.sizes)

        def remembered() -> Number:
            if (key := pick(sizes)) not in memo:
                memo[key] = closure()
                self._remember(memo[key])
            return memo[key]

        return remembered

    def _build(self, node: Node) -> _Closure:
        if isinstance(node, Call):
            return self._calling(node)
        if isinstance(node, Partition):
            is_plain = len(node.cells) == 2 and not any(c.weight.varying for c in node.cells)
            return self._by_count(node) if is_plain else self._by_groups(node)
        if isinstance(node, Product):
            return self._product(node.coefficient, node.powers, node.sizes)
        if isinstance(node, Select):
            return lambda: self._host.compute(node, {}, self._markers)
        children = [self._child(child, node.sizes) for child in node.children]
        if isinstance(node, Sum):
            return lambda: sum([child() for child in children])
        if isinstance(node, BySize):
            size, last = self._size(node.domain), len(children) - 1
            return lambda: children[min(size(), last)]()
        if isinstance(node, ForEach) and not node.children[0].varying:
            size, child, power = self._size(node.domain), children[0], self._numbers.power
            return lambda: power(child(), count) if (count := size()) else 1
        return lambda: self._host.compute(
            node,
            {child: value() for child, value in zip(node.children, children, strict=True)},
            self._markers,
        )

    def _calling(self, node: Call) -> _Closure:
        function, calls = node.recurrence, self._calls
        arguments = [self._total(argument) for argument in node.arguments]
        # A body that only passes its sizes on needs no table of its own.
        while isinstance(body := function.body, Call):
            passed: dict[tuple[int, ...], Callable[[], int]] = dict(
                zip([(p,) for p in function.parameters], arguments, strict=True)
            )
            if not passed.keys() >= set(body.arguments):
                break
            function, arguments = body.recurrence, [passed[argument] for argument in body.arguments]

        def call() -> Number:
            value = calls.get(key := (function, tuple([size() for size in arguments])))
            return self._call(key) if value is None else value

        return call

    def _total(self, domains: tuple[int, ...]) -> Callable[[], int]:
        sizes = list(map(self._size, domains))
        return sizes[0] if len(sizes) == 1 else lambda: sum([size() for size in sizes])

    def _product(
        self, coefficient: int, powers: Iterable[tuple[Node, int]], varying: frozenset[int]
    ) -> _Closure:
        power = self._numbers.power
        # Tests of size come first, since they often give zero; then the cheap factors.
        ordered = sorted(powers, key=lambda p: (not isinstance(p[0], BySize), self._height(p[0])))
        steps = [(self._child(child, varying), exponent) for child, exponent in ordered]

        def multiplied() -> Number:
            total: Number = coefficient
            for child, exponent in steps:
                if (value := child()) == 0:
                    return 0
                total = total * (value if exponent == 1 else power(value, exponent))
            return total

        return multiplied

    def _by_groups(self, node: Partition) -> _Closure:
        sizes, child = self._host.sizes, self._child(node.child, node.sizes.union(node.parts))
        weights = {cell.weight: self._child(cell.weight, node.sizes) for cell in node.cells}

        def summed() -> Number:
            crowds = self._host.crowds(node, {weight: value() for weight, value in weights.items()})
            table, total = partitions(crowds, self._numbers, self._budget), 0
            for counts, weight in self._budget.track(list(table.weights.items()), _TASK):
                sizes.update(dict.fromkeys(node.parts, 0))
                sizes.update(zip([node.parts[cell] for cell in table.cells], counts, strict=True))
                total += weight * child()
            return total

        return summed

    def _by_count(self, node: Partition) -> _Closure:
        """A binomial sum, as a dot product: most factors depend on just one of the two parts."""
        sizes, size, (first, second) = (
            self._host.sizes,
            self._size(node.cells[0].domain),
            node.parts,
        )
        child = node.child
        coefficient, powers = (
            (child.coefficient, child.powers) if isinstance(child, Product) else (1, ((child, 1),))
        )
        shared = [p for p in powers if p[0].sizes >= {first, second}]
        seconds = [p for p in powers if second in p[0].sizes and p not in shared]
        firsts = [p for p in powers if second not in p[0].sizes]
        ours, theirs = self._row(node, 0, firsts), self._row(node, 1, seconds)
        # A weight for each pair of objects across the parts is kept for Horner's rule.
        across = [(w, n) for factor, n in shared if (w := _pair_weight(factor, node.parts))]
        shared = [p for p in shared if not _pair_weight(p[0], node.parts)]
        pair = self._product(1, across, node.sizes)
        # The two parts fix the size of the whole, so a factor of both never meets them again.
        implied = {whole(node.cells[0].domain)} - set(node.parts)
        both = self._product(1, shared, node.sizes.difference(implied).union(node.parts))
        caps = [self._cap(child, part) for part in node.parts]

        def summed() -> Number:
            objects = size()
            most, rest = (objects if cap is None else min(cap, objects) for cap in caps)
            counts = range(objects - rest, most + 1)
            self._budget.forecast(len(counts), _TASK)
            terms = map(mul, ours(counts), reversed(theirs(range(objects - most, rest + 1))))
            ways = self._binomials(objects, counts)
            if not shared and not across:
                return coefficient * sum(map(mul, ways, terms))
            by_pairs: dict[int, Number] = {}
            for count, way, term in zip(counts, ways, terms, strict=True):
                if not count % 16:
                    self._budget.check(_TASK)
                if may_be_nonzero(term):
                    sizes[first], sizes[second] = count, objects - count
                    pairs = count * (objects - count) if across else 0
                    value = way * term * both() if shared else way * term
                    by_pairs[pairs] = by_pairs[pairs] + value if pairs in by_pairs else value
            return coefficient * horner(by_pairs, pair(), self._numbers)

        return summed

    def _row(
        self, node: Partition, side: int, powers: list[tuple[Node, int]]
    ) -> Callable[[range], list[Number]]:
        """Some factors, with a cell's weights, for each of a range of sizes of its part."""
        sizes, part, weight = self._host.sizes, node.parts[side], node.cells[side].weight
        others = sorted(weight.sizes.union(*(factor.sizes for factor, _ in powers)) - {part})
        factors = self._product(1, powers, frozenset([*others, part]))
        own = self._child(weight, frozenset())
        rows: dict[tuple[int, ...], list[Number]] = {}

        def entry(count: int) -> Number:
            sizes[part] = count
            value = self._numbers.power(own(), count) * factors()
            self._remember(value)
            return value

        def row(counts: range) -> list[Number]:
            known = rows.setdefault(tuple([sizes[domain] for domain in others]), [])
            if counts.start > len(
                known
            ):  # A few sizes near the top, under a cap on the other part.
                return list(map(entry, counts))
            while len(known) < counts.stop:
                # A recursive call may extend this same row meanwhile.
                count = len(known)
                known[count : count + 1] = [entry(count)]
            return known[counts.start : counts.stop]

        return row

    def _largest(self, node: Node, domain: int) -> int | None:
        """A size of the domain above which the node is zero, if that is plain to see."""
        if isinstance(node, Product) and not node.coefficient:
            return -1
        if domain not in node.sizes or not isinstance(node, Product | Sum | BySize | ForEach):
            return None
        caps = [self._cap(child, domain) for child in node.children]
        if isinstance(node, Product):
            return min((cap for cap in caps if cap is not None), default=None)
        if isinstance(node, ForEach):
            return 0 if node.domain == domain and caps[0] == -1 else None
        if isinstance(node, BySize) and node.domain == domain:
            return None if caps[-1] is None else max(caps[-1], len(caps) - 2)
        return None if None in caps else max(filter(None, caps), default=0)
