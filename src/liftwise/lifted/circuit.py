"""First-order circuits: arithmetic in which domain sizes and weights are still unknowns.

Nodes are interned, so two nodes that compute the same thing in the same way are one object.
That is how cells are found to be alike, and how Skolem terms cancel before any rounding.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar, cast


class Node:
    """Nodes compare by identity. `number` gives them an order."""

    number = 0

    def __init__(self, children: Iterable[Node] = ()) -> None:
        self.children = tuple(children)
        self.varying: frozenset[int] = frozenset().union(*(c.varying for c in self.children))
        """The parameters below this node that differ between the groups of a domain."""


class Parameter(Node):
    """A weight, by its place in the list that evaluation is given."""

    def __init__(self, index: int, varies: bool) -> None:
        super().__init__()
        self.index = index
        self.varying = frozenset([index] if varies else [])


class Product(Node):
    """An integer times powers of other nodes."""

    def __init__(self, coefficient: int, powers: tuple[tuple[Node, int], ...]) -> None:
        super().__init__(node for node, _ in powers)
        self.coefficient = coefficient
        self.powers = powers


class Sum(Node):
    pass


class ForEach(Node):
    """The product of the child over the objects of a domain."""

    def __init__(self, domain: int, child: Node) -> None:
        super().__init__([child])
        self.domain = domain
        self.varying = frozenset()


class CellSum(Node):
    """A sum over how many objects lie in each cell, with a weight for each object and pair.

    Cells of one *kind* look the same to everybody else. The weight of a pair of cells i and j is
    `between[kind i][kind j] * toward[i][kind j] * toward[j][kind i]`, also held in `pairs[i][j]`.
    """

    def __init__(
        self,
        domains: tuple[int, ...],
        weights: tuple[Node, ...],
        pairs: Matrix,
        kinds: tuple[int, ...],
        between: Matrix,
        toward: Matrix,
    ) -> None:
        entries = [node for row in (weights, *pairs, *between, *toward) for node in row]
        super().__init__(dict.fromkeys(entries))
        self.domains = domains
        self.weights = weights
        self.pairs = pairs
        self.kinds = kinds
        self.between = between
        self.toward = toward
        self.varying = frozenset()


Matrix = tuple[tuple[Node, ...], ...]
AnyNode = TypeVar("AnyNode", bound=Node)


class Builder:
    """Makes the nodes of one circuit, simplified and interned."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[type, Hashable], Node] = {}
        self.zero = self.constant(0)
        self.one = self.constant(1)

    def __len__(self) -> int:
        return len(self._nodes)

    def make(self, kind: type[AnyNode], *arguments: Hashable) -> AnyNode:
        node = self._nodes.get((kind, arguments))
        if node is None:
            node = self._nodes[kind, arguments] = kind(*arguments)  # type: ignore[arg-type]
            node.number = len(self._nodes)
        return cast(AnyNode, node)

    def constant(self, value: int) -> Node:
        return self.make(Product, value, ())

    def product(self, factors: Iterable[Node]) -> Node:
        coefficient, powers = 1, dict[Node, int]()
        for factor in factors:
            if isinstance(factor, Product):
                coefficient *= factor.coefficient
                for node, exponent in factor.powers:
                    powers[node] = powers.get(node, 0) + exponent
            else:
                powers[factor] = powers.get(factor, 0) + 1
        ordered = tuple(sorted(powers.items(), key=lambda power: power[0].number))
        return self._scaled(coefficient, ordered)

    def power(self, base: Node, exponent: int) -> Node:
        if not exponent or base is self.one:
            return self.one
        return base if base is self.zero else self._scaled(1, ((base, exponent),))

    def _scaled(self, coefficient: int, powers: tuple[tuple[Node, int], ...]) -> Node:
        if coefficient == 1 and len(powers) == 1 and powers[0][1] == 1:
            return powers[0][0]
        return self.make(Product, coefficient, powers if coefficient else ())

    def sum(self, terms: Iterable[Node]) -> Node:
        collected: Counter[tuple[tuple[Node, int], ...]] = Counter()
        for term in terms:
            for part in term.children if isinstance(term, Sum) else [term]:
                if isinstance(part, Product):
                    collected[part.powers] += part.coefficient
                else:
                    collected[((part, 1),)] += 1
        parts = [self._scaled(times, powers) for powers, times in collected.items() if times]
        if len(parts) < 2:
            return parts[0] if parts else self.zero
        return self.make(Sum, tuple(sorted(parts, key=lambda part: part.number)))
