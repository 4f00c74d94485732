"""First-order circuits: arithmetic in which domain sizes and weights are still unknowns.

Nodes are interned, so two nodes that compute the same thing in the same way are one object.
That is how cells are found to be alike, and how Skolem terms cancel before any rounding.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias, TypeVar, cast

from liftwise.lifted.domains import unknown_sizes
from liftwise.logic.formulas import Bounds


class Node:
    """Nodes compare by identity. `number` gives them an order."""

    number = 0

    def __init__(self, children: Iterable[Node] = ()) -> None:
        self.children = tuple(children)
        self.varying: frozenset[int] = frozenset().union(*(c.varying for c in self.children))
        """The parameters below this node that differ between the groups of a domain."""
        self.markers: frozenset[int] = frozenset().union(*(c.markers for c in self.children))
        """The markers below this node that a `Select` above it must give meaning to."""
        self.has_selection: bool = any(child.has_selection for child in self.children)
        self.sizes: frozenset[int] = frozenset().union(*(c.sizes for c in self.children))
        """The domains whose sizes a node above it must supply."""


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
        self.sizes |= unknown_sizes(domain)


class Mark(Node):
    """A weight of 1 that notes a true atom, for sampling. Its objects are the bound ones."""

    def __init__(self, piece: Hashable, variables: tuple[int, ...]) -> None:
        super().__init__()
        self.piece = piece
        self.variables = variables
        """Which variable of the piece each bound object is, outermost first."""


class Condition(NamedTuple):
    """A count lies within the bounds, or outside them."""

    bounds: Bounds
    inside: bool
    floats: bool = False
    """If set, the bounds are relative to each value whose probability is asked."""

    def ranges(self) -> list[Bounds]:
        return [self.bounds] if self.inside else self.bounds.outside()


class Charge(Node):
    """What a literal adds to a count, as a power of that count's marker.

    A count is taken up from its least value or down from its greatest, whichever is nearer.
    """

    def __init__(self, marker: int, upwards: int, downwards: int) -> None:
        super().__init__()
        self.marker = marker
        self.exponents = upwards, downwards
        self.markers = frozenset([marker])


class Select(Node):
    """The part of the child in which a count meets a condition."""

    def __init__(
        self,
        marker: int,
        condition: Condition,
        terms: tuple[tuple[int, tuple[int, ...]], ...],
        child: Node,
    ) -> None:
        super().__init__([child])
        self.marker = marker
        self.condition = condition
        self.is_innermost = not child.has_selection
        self.has_selection = True
        self.terms = terms
        """The coefficient and the domains of each relation that is counted."""
        self.markers -= {marker}
        self.sizes |= unknown_sizes(*(domain for _, domains in terms for domain in domains))


Amounts: TypeAlias = tuple[int, ...]
Matrix: TypeAlias = tuple[tuple[Node, ...], ...]


class Link(NamedTuple):
    """One way to set the atoms between two objects, and what it adds to each one's quotas."""

    first: Amounts
    second: Amounts
    weight: Node

    def reversed(self) -> Link:
        return Link(self.second, self.first, self.weight)


Links: TypeAlias = tuple[tuple[tuple[Link, ...], ...], ...]
"""For each pair of cells."""


class Cell(NamedTuple):
    domain: int
    weight: Node
    charges: Amounts
    """What one object adds to each count over the whole population."""
    quotas: tuple[Bounds, ...]
    """How many links of each sort one object must have."""
    unlinked: Node | None = None
    """If set, a further weight for an object that makes no link."""


class OverCells(Node):
    """A sum over the ways to put objects in cells, with a weight for each object and pair."""

    def __init__(self, cells: tuple[Cell, ...], others: Iterable[Node]) -> None:
        super().__init__(
            dict.fromkeys(
                [
                    *(cell.weight for cell in cells),
                    *filter(None, (c.unlinked for c in cells)),
                    *others,
                ]
            )
        )
        self.cells = cells
        self.sizes |= unknown_sizes(*(cell.domain for cell in cells))
        self.varying = frozenset()


def _entries(*matrices: Matrix) -> list[Node]:
    return [node for matrix in matrices for row in matrix for node in row]


def _link_weights(links: Links) -> list[Node]:
    return [link.weight for row in links for options in row for link in options]


class KindTable(NamedTuple):
    """Pair weights, factored. Cells of one *kind* look the same to everybody else.

    Cells i and j weigh `between[kind i][kind j] * toward[i][kind j] * toward[j][kind i]`. The
    links in `toward` add only to the quotas of their own cell.
    """

    of_cell: tuple[int, ...]
    between: Matrix
    toward: Links

    def nodes(self) -> list[Node]:
        return _entries(self.between) + _link_weights(self.toward)


class CellSum(OverCells):
    """No quotas: only the number of objects in each cell matters."""

    def __init__(
        self,
        cells: tuple[Cell, ...],
        pairs: Matrix,
        kinds: KindTable,
        totals: tuple[Condition, ...],
    ) -> None:
        super().__init__(cells, _entries(pairs) + kinds.nodes())
        self.pairs = pairs
        self.kinds = kinds
        self.totals = totals


class RowSum(OverCells):
    """Quotas that each object meets on its own, once the number of each kind is known."""

    def __init__(self, cells: tuple[Cell, ...], kinds: KindTable) -> None:
        super().__init__(cells, kinds.nodes())
        self.has_selection = True  # Each row has markers of its own.
        self.kinds = kinds


class QuotaSum(OverCells):
    """Quotas that share links, as degrees in a graph do."""

    def __init__(self, cells: tuple[Cell, ...], links: Links) -> None:
        super().__init__(cells, _link_weights(links))
        self.links = links


class Placement(NamedTuple):
    """How an earlier object stands to a later one."""

    distance: int
    """Zero where no predecessor relation spans it."""
    wraps: bool
    """Whether they are the first and the last, and that matters."""


class OrderedSum(OverCells):
    """Some domains share a linear order. Links run from the earlier object to the later."""

    def __init__(
        self,
        cells: tuple[Cell, ...],
        ordered: frozenset[int],
        links: tuple[tuple[Placement, Links], ...],
    ) -> None:
        super().__init__(cells, [node for _, table in links for node in _link_weights(table)])
        self.ordered = ordered
        self.links = dict(links)


class Partition(OverCells):
    """A sum over the ways to divide a domain among cells. The child sees each cell as a domain."""

    def __init__(self, cells: tuple[Cell, ...], parts: tuple[int, ...], child: Node) -> None:
        super().__init__(cells, [child])
        self.parts = parts
        self.child = child
        self.sizes -= set(parts)


class BySize(Node):
    """The child for each small size of a domain; the last is for all larger sizes."""

    def __init__(self, domain: int, cases: tuple[Node, ...], peels: bool) -> None:
        super().__init__(cases)
        self.domain = domain
        self.peels = peels
        """Whether the last case has one object taken out of the domain."""
        self.sizes |= unknown_sizes(domain)


class Recurrence:
    """A function of some domains' sizes, whose body may call it at smaller sizes."""

    def __init__(self, number: int, parameters: tuple[int, ...], markers: frozenset[int]) -> None:
        self.number = number
        self.parameters = parameters
        self.markers = markers
        self.body: Node | None = None


class Call(Node):
    """Each argument is the total size of some domains."""

    def __init__(self, recurrence: Recurrence, arguments: tuple[tuple[int, ...], ...]) -> None:
        super().__init__()
        self.recurrence = recurrence
        self.arguments = arguments
        self.markers = recurrence.markers
        self.has_selection = True  # Its body is not known yet.
        self.sizes = unknown_sizes(*(domain for argument in arguments for domain in argument))


AnyNode = TypeVar("AnyNode", bound=Node)


class Builder:
    """Makes the nodes of one circuit, simplified and interned."""

    def __init__(self, maximises: bool = False) -> None:
        """Where sums will be maxima, x + x is x."""
        self._maximises = maximises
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
        if self._maximises:
            collected = Counter(list(+collected))
        parts = [self._scaled(times, powers) for powers, times in collected.items() if times]
        if len(parts) < 2:
            return parts[0] if parts else self.zero
        return self.make(Sum, tuple(sorted(parts, key=lambda part: part.number)))
