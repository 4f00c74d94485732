"""Evaluate a circuit at given sizes and weights, in any number system."""

from collections.abc import Hashable, Sequence
from functools import reduce
from operator import add

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.lanes import Lanes, spread
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.arithmetic.tape import Tape, Traced
from liftwise.lifted.circuit import CellSum, ForEach, Matrix, Node, Parameter, Product, Sum
from liftwise.lifted.encoding import Weight, as_factor
from liftwise.lifted.instance import Instance, Probe
from liftwise.lifted.sums.choice import sum_cells
from liftwise.lifted.sums.terms import Crowd, Kinds, Pairs
from liftwise.lifted.theory import Vocabulary
from liftwise.limits import Budget
from liftwise.logic.model import Factor


class Evaluation:
    def __init__(
        self, vocabulary: Vocabulary, instance: Instance, arithmetic: Arithmetic, budget: Budget
    ) -> None:
        self._vocabulary = vocabulary
        self._instance = instance
        self._arithmetic = arithmetic
        self._budget = budget
        self._values: dict[Node, Number] = {}
        self.tape = Tape()
        self.probes: dict[int, list[Traced]] = {}
        """By parameter, the inputs whose adjoints give marginals."""

    def value(self, root: Node) -> Number:
        values, pending = self._values, [root]
        while pending:
            node = pending[-1]
            if missing := [child for child in node.children if child not in values]:
                pending += missing
            elif pending.pop() not in values:
                self._budget.check("evaluating the circuit")
                values[node] = self._compute(node)
        return values[root]

    def _compute(self, node: Node) -> Number:
        values, power = self._values, self._arithmetic.power
        if isinstance(node, Product):
            factors = [power(values[child], exponent) for child, exponent in node.powers]
            if node.coefficient != 1 or not factors:
                factors.append(self._arithmetic.rational(node.coefficient))
            return product(factors)
        if isinstance(node, Sum):
            return reduce(add, [values[child] for child in node.children])
        if isinstance(node, Parameter):
            return self._parameter(node.index)
        if isinstance(node, ForEach):
            child, sizes = values[node.children[0]], self._group_sizes(node.domain)
            if isinstance(child, Lanes):
                return product(map(power, child.values, sizes))
            return power(child, sum(sizes))
        assert isinstance(node, CellSum)
        kinds = Kinds(node.kinds, self._pairs(node.between), self._pairs(node.toward))
        crowds = self._crowds(node.domains, node.weights)
        return sum_cells(crowds, self._pairs(node.pairs), kinds, self._arithmetic, self._budget)

    def _parameter(self, index: int) -> Number:
        parameter = self._instance.parameters[index]
        if isinstance(parameter, Probe):
            one = self._arithmetic.rational(1)
            probes = self.probes[index] = [Traced(self.tape, one) for _ in range(parameter.lanes)]
            return Lanes(probes) if len(probes) > 1 else probes[0]
        if isinstance(parameter, Factor):
            return self._weight(parameter)
        return Lanes(map(self._weight, parameter))

    def _weight(self, weight: Weight) -> Number:
        scale, exponent = as_factor(weight)
        value = self._arithmetic.rational(scale)
        return value * self._arithmetic.exp(exponent) if exponent else value

    def _group_sizes(self, domain: int) -> list[int]:
        parent = self._vocabulary.domains[domain].parent
        if parent is None:
            return self._instance.group_sizes[domain]
        return [sum(self._group_sizes(parent)) - 1]

    def _pairs(self, nodes: Matrix) -> Pairs:
        return Pairs([[self._values[node] for node in row] for row in nodes], nodes)

    def _crowds(self, domains: Sequence[int], weights: Sequence[Node]) -> list[Crowd]:
        """The groups of each domain, merged where these cells cannot tell them apart."""
        crowds = []
        for domain in dict.fromkeys(domains):
            cells = [cell for cell, home in enumerate(domains) if home == domain]
            sizes = self._group_sizes(domain)
            lanes = [spread(self._values[weights[cell]], len(sizes)) for cell in cells]
            varying = frozenset[int]().union(*(weights[cell].varying for cell in cells))
            columns = [self._instance.parameters[index] for index in sorted(varying)]
            alike: dict[Hashable, list[int]] = {}
            for group in range(len(sizes)):
                alike.setdefault(tuple([column[group] for column in columns]), []).append(group)
            for groups in alike.values():
                shares = [sizes[group] for group in groups]
                means = (self._mean([lane[group] for group in groups], shares) for lane in lanes)
                possible = {
                    c: mean for c, mean in zip(cells, means, strict=True) if may_be_nonzero(mean)
                }
                crowds.append(Crowd(sum(shares), possible))
        return crowds

    def _mean(self, equals: list[Number], shares: list[int]) -> Number:
        """The values are equal, but each may carry its own group's probe."""
        if all(value is equals[0] for value in equals) or not isinstance(equals[0], Traced):
            return equals[0]
        total = self._arithmetic.rational(sum(shares))
        partials = [(value, share / total) for value, share in zip(equals, shares, strict=True)]
        return Traced(self.tape, equals[0].value, partials)
