"""Sum objects out along the links of the evidence, carrying a polynomial in the cell counts.

The coupling that all pairs share depends only on those counts, so it is applied last, to each
coefficient. Cells that it cannot tell apart share a count, and the counts are the digits of one
exponent. A derivative by a polynomial of degree d is held as a polynomial too, written backwards
from d, so that the chain rule is again a product.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement, product
from math import prod

import numpy as np
from flint import fmpq, fmpz

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Arithmetic, Residues
from liftwise.errors import UnansweredError
from liftwise.ground.cells.questions import Target, own_kinds
from liftwise.ground.cells.tables import Cells, Table, precise
from liftwise.ground.exact.ordering import Ordering, Plan
from liftwise.ground.exact.precise import Numbers, PreciseElimination
from liftwise.ground.factors import Scopes
from liftwise.ground.weights import idle_weight
from liftwise.limits import Budget
from liftwise.logic.arrays import Integers, starts_of

_TASK = "summing out linked objects"
_MOST_ENTRIES, _ENTRIES_FOR_EACH = 1 << 16, 64


class LinkedSum:
    def __init__(self, cells: Cells, budget: Budget) -> None:
        self._cells, self._budget = cells, budget
        model = cells.model
        self._pairs = list(combinations_with_replacement(model.types, 2))
        self._sizes = {name: model.problem.size(name) for name in model.types}
        budget.forecast(50 * sum(len(cells.observed[types].kinds) for types in self._pairs), _TASK)
        self._classes = self._find_classes()
        self._steps: dict[str, list[int]] = {}
        """For each type and class, what one more object adds to the exponent."""
        span = 1
        for name, classes in self._classes.items():
            digits = [span * (self._sizes[name] + 1) ** i for i in range(max(classes) + 1)]
            self._steps[name], span = [0, *digits[:-1]], digits[-1]
        budget.forecast(20 * span * span.bit_length(), _TASK)
        budget.reserve(200 * span * span.bit_length(), _TASK)
        self._lay_out()

    def _find_classes(self) -> dict[str, list[int]]:
        """Residues show which weights are equal, as balls cannot."""
        ring = precise(Residues())
        views: dict[str, list[Table]] = {name: [] for name in self._sizes}
        for first, second in self._pairs:
            shared = self._cells.pair((first, second), ring)[0]
            if (shared == 0).any():
                raise UnansweredError("a hard rule ties every object to every other")
            views[first].append(shared)
            views[second].append(shared.T)
        classes = {}
        for name, parts in views.items():
            rows = [tuple(map(int, row)) for row in np.concatenate(parts, axis=1)]
            classes[name] = [list(dict.fromkeys(rows)).index(row) for row in rows]
        return classes

    def _lay_out(self) -> None:
        """A variable for each linked object, and one for all the others of a kind."""
        cells = self._cells
        self._nodes: list[tuple[str, int, int]] = []
        """The type, the kind and the number of objects of each variable."""
        self._places: dict[str, Integers] = {}
        for name, size in self._sizes.items():
            named = np.arange(min(size, len(cells.model.problem.objects(name)) + 1))
            ends = (
                column
                for types in self._pairs
                for kind, column in zip(types, cells.observed[types].objects, strict=True)
                if kind == name
            )
            self._budget.forecast(len(named), _TASK)
            kinds = own_kinds(cells, name, named)
            is_linked = np.isin(named, np.concatenate(list(ends)))
            keys = np.where(is_linked, named, -1 - kinds)
            _, firsts, places, counts = np.unique(keys, True, True, True)
            counts[places[-1:]] += size - len(named)
            self._places[name] = len(self._nodes) + places
            self._nodes += zip(
                [name] * len(firsts), kinds[firsts].tolist(), counts.tolist(), strict=True
            )
        links = [
            np.stack(
                [
                    self._places[t][c]
                    for t, c in zip(types, cells.observed[types].objects, strict=True)
                ],
                1,
            )
            for types in self._pairs
        ]
        variables = np.concatenate([np.arange(len(self._nodes)), *(part.ravel() for part in links)])
        widths = np.repeat([1, 2], [len(self._nodes), sum(map(len, links))])
        sizes = np.array([cells.count(name) for name, _, _ in self._nodes], np.int64)
        scopes = Scopes(sizes, starts_of(widths), variables)
        ordering = Ordering(scopes, _MOST_ENTRIES, _ENTRIES_FOR_EACH, balanced=True)
        if np.isinf(ordering.entries).any():
            raise UnansweredError("the evidence on relations is too tangled to sum out exactly")
        self._plan = plan = ordering.plan
        self._degrees = np.zeros(len(plan.starts) - 1, np.int64)
        """A bound on the degree of each table."""
        self._degrees[: len(sizes)] = [self._steps[name][-1] for name, _, _ in self._nodes]
        for bucket in range(len(sizes)):
            members = plan.bucket_tables[slice(*plan.bucket_starts[bucket:][:2])]
            self._degrees[plan.given + bucket] = self._degrees[members].sum()
        self._budget.forecast(self.steps, _TASK)

    @cached_property
    def steps(self) -> float:
        """A forecast, in microseconds."""
        plan = self._plan
        entries = plan.sizes[plan.order] * np.diff(plan.offsets)[plan.given :]
        return float(
            (entries * np.diff(plan.bucket_starts)[:-1]) @ (8.0 + self._degrees[plan.given :]) * 2
        )

    def _tables(
        self, own: dict[str, Table], shared: dict[tuple[str, str], Table], numbers: Arithmetic
    ) -> Numbers:
        entries = [
            numbers.polynomial([0] * self._steps[name][group] + [weight])
            for name, kind, _ in self._nodes
            for weight, group in zip(own[name][kind], self._classes[name], strict=True)
        ]
        for types, table in shared.items():
            corrections = (
                table * np.fromiter(map(_inverse, table[0].flat), object).reshape(table[0].shape)
            ).transpose(0, 2, 1)
            entries += list(corrections[self._cells.observed[types].kinds].ravel())
        return np.fromiter(entries, object)

    def _coupling(
        self, shared: dict[tuple[str, str], Table], degree: int, numbers: Arithmetic
    ) -> Number:
        """The derivative of the count by the product of all the objects' polynomials."""
        groups = [
            (t, self._classes[t].index(g))
            for t, steps in self._steps.items()
            for g in range(len(steps))
        ]
        steps = [step for own in self._steps.values() for step in own]
        splits = [
            [
                (size - sum(rest), *rest)
                for rest in product(range(size + 1), repeat=len(self._steps[t]) - 1)
                if sum(rest) <= size
            ]
            for t, size in self._sizes.items()
        ]
        coefficients: list[Number] = [0] * (degree + 1)
        for split in product(*splits):
            self._budget.check(_TASK)
            counts = [count for own in split for count in own]
            powers = (
                numbers.power(
                    shared[groups[i][0], groups[j][0]][0, groups[i][1], groups[j][1]],
                    counts[i] * counts[j] if i < j else counts[i] * (counts[i] - 1) // 2,
                )
                for i, j in combinations_with_replacement(range(len(groups)), 2)
            )
            coefficients[degree - int(np.dot(counts, steps))] = prod(powers)
        return numbers.polynomial(coefficients)

    def evaluate(self, targets: Sequence[Target], numbers: Arithmetic) -> list[Number]:
        """The count, and then the weight of each row of each target."""
        cells, ring, plan = self._cells, precise(numbers), self._plan
        own = {name: cells.own(name, ring) for name in self._sizes}
        shared = {types: cells.pair(types, ring) for types in self._pairs}
        tables = self._tables(own, shared, numbers)
        elimination = _PolynomialElimination(plan, tables, self._degrees, numbers, self._budget)
        roots = plan.bucket_tables[plan.bucket_starts[-2] :]
        leaves = list(zip(elimination.totals, self._degrees[roots].tolist(), strict=True))
        for (total, degree), root in zip(leaves[:], roots, strict=True):
            others = self._nodes[plan.order[root - plan.given]][2] - 1
            leaves += [(total**others, degree * others)] if others and degree else []
            leaves += (
                [(numbers.polynomial([numbers.power(total[0], others)]), 0)]
                if others and not degree
                else []
            )
        tree = _ProductTree(leaves, numbers, self._budget)
        coupling = self._coupling(shared, tree.degree, numbers)
        problem = cells.model.problem
        idle = idle_weight(problem, problem.predicates.keys() - cells.model.used, False, numbers)
        found = [(coupling * tree.value)[tree.degree] * idle]
        if targets:
            by_cell = elimination.weights(
                np.fromiter(tree.derivatives(coupling), object)[: len(roots)]
            )
            tops = self._degrees[plan.given + np.argsort(plan.order)].tolist()
            for name, literal, objects in targets:
                parts, known = cells.own(name, ring, literal), dict[int, Number]()
                for node in self._places[name][objects].tolist():
                    if node not in known:
                        kind = self._nodes[node][1]
                        terms = zip(by_cell[node], parts[kind], own[name][kind], strict=True)
                        known[node] = idle * sum(
                            w[tops[node]] * p * _inverse(o)
                            for w, p, o in terms
                            if may_be_nonzero(o)
                        )
                    found.append(known[node])
        return found


def _inverse(number: Number) -> Number:
    return 1 / (fmpq(number) if isinstance(number, int | fmpz) else number)


def _window(polynomial: Number, shift: int, degree: int, numbers: Arithmetic) -> Number:
    return numbers.polynomial([polynomial[shift + i] for i in range(degree + 1)])


class _PolynomialElimination(PreciseElimination):
    def __init__(
        self, plan: Plan, tables: Numbers, degrees: Integers, numbers: Arithmetic, budget: Budget
    ) -> None:
        super().__init__(plan, tables, budget)
        self._degrees, self._numbers = degrees.tolist(), numbers

    def _passed_down(self, derivatives: Numbers, bucket: int, table: int) -> Numbers:
        whole, degree = self._degrees[self._plan.given + bucket], self._degrees[table]
        windows = (_window(one, whole - degree, degree, self._numbers) for one in derivatives)
        return np.fromiter(windows, object)


class _ProductTree:
    def __init__(
        self, leaves: Sequence[tuple[Number, int]], numbers: Arithmetic, budget: Budget
    ) -> None:
        self._numbers, self._budget, middle = numbers, budget, len(leaves) // 2
        parts = (leaves[:middle], leaves[middle:]) if middle else ()
        self._halves = [_ProductTree(part, numbers, budget) for part in parts]
        budget.check(_TASK)
        factors = [(half.value, half.degree) for half in self._halves] or leaves
        self.value: Number = prod((value for value, _ in factors), start=numbers.polynomial([1]))
        self.degree: int = sum(degree for _, degree in factors)

    def derivatives(self, outside: Number) -> list[Number]:
        """By each leaf, given that by the whole."""
        self._budget.check(_TASK)
        return [
            derivative
            for half, other in zip(self._halves, self._halves[::-1], strict=True)
            for derivative in half.derivatives(
                _window(outside * other.value, other.degree, half.degree, self._numbers)
            )
        ] or [outside]
