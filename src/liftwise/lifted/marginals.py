"""The probability of every atom of some predicates, from one pass over one circuit.

The derivative of the count by a probe on some literals is the weight of the worlds, each taken
once for every such literal that holds in it. Symmetric literals share that equally.
"""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from liftwise.arithmetic import Number
from liftwise.arithmetic.rounding import is_certified, ratio
from liftwise.errors import Source
from liftwise.lifted.counting import CompiledProblem, Setting
from liftwise.lifted.translation.layout import Object
from liftwise.lifted.translation.shattering import Piece, Slot, Target
from liftwise.lifted.translation.sorts import base_type
from liftwise.logic.formulas import Atom, Constant, Not
from liftwise.logic.problem import Problem

# One more pass may settle every uncertain answer, so it is tried at the first, and again if
# counts of their own keep being needed.
_RETRY_AT = (1, 5, 10)


class Orbit(NamedTuple):
    """Literals that a symmetry of the problem maps to each other."""

    piece: Piece
    sign: bool
    groups: tuple[tuple[int, int], ...]
    """The domain and group of each distinct object that is not an individual."""


class Marginals:
    def __init__(
        self,
        problem: Problem,
        targets: Collection[Target],
        setting: Setting,
        pinned: tuple[Object, ...] = (),
    ) -> None:
        self._problem = problem
        self._setting = setting
        compiled = CompiledProblem(problem, setting, targets, pinned)
        self._shattering = compiled.shattering
        self._symbols = compiled.encoding.symbols
        self._refinements = compiled.refinements()
        (self.total,), self._evaluation = next(self._refinements)
        self._narrower: dict[Hashable, Marginals] = {}  # Only the latest is kept.
        self._uncertain = 0

    def _sorted(self, target: Target, objects: Sequence[Object]) -> list[Object]:
        """The objects in the copies of their types that the arguments range over."""
        return [
            (sort, name)
            for sort, (_, name) in zip(self._symbols[target[0]].types, objects, strict=True)
        ]

    def orbit(self, target: Target, objects: Sequence[Object]) -> Orbit:
        objects = self._sorted(target, objects)
        slots: dict[Object, Slot] = {}
        groups: list[tuple[int, int]] = []
        for one in objects:
            if one in slots:
                continue
            if place := self._shattering.layout.place(one):
                slots[one] = place[0], [domain for domain, _ in groups].count(place[0])
                groups.append(place)
            else:
                slots[one] = one[1]
        piece = target[0], tuple([slots[one] for one in objects])
        return Orbit(piece, target[1], tuple(groups))

    def probability(self, target: Target, objects: Sequence[Object]) -> Number:
        orbit, layout = self.orbit(target, objects), self._shattering.layout
        blocks = [layout.blocks[domain] for domain, _ in orbit.groups]
        if len(blocks) > 1 and any(len(block.group_sizes) > 1 for block in blocks):
            # Probes tell groups apart on one argument only, so the others are pinned.
            free = [
                one for one in dict.fromkeys(self._sorted(target, objects)) if layout.place(one)
            ]
            pinned = tuple((base_type(sort), name) for sort, name in free[:-1])
            if any(kind in self._problem.order_types() for kind, _ in pinned):
                return self._on_its_own(target, objects)
            if (target, pinned) not in self._narrower:
                narrower = Marginals(self._problem, [target], self._setting, pinned)
                self._narrower = {(target, pinned): narrower}
            return self._narrower[target, pinned].probability(target, objects)
        if not is_certified(weight := self._weight(orbit)):
            self._uncertain += 1
            if self._uncertain in _RETRY_AT:
                (self.total,), self._evaluation = next(self._refinements)
                weight = self._weight(orbit)
        if not is_certified(weight):
            # A rare literal is lost in the error of the whole, and needs a bound of its own.
            return self._on_its_own(target, objects)
        return ratio(weight, self.total)

    def _on_its_own(self, target: Target, objects: Sequence[Object]) -> Number:
        atom = Atom(target[0], tuple(Constant(name, kind) for kind, name in objects))
        problem = self._problem.given(atom if target[1] else Not(atom), Source("the query"))
        return ratio(CompiledProblem(problem, self._setting).count(), self.total)

    def expected_count(self, predicate: str) -> Number:
        """How many atoms of a target predicate are true, on average."""
        indices = [i for (piece, _), i in self._shattering.probes.items() if piece[0] == predicate]
        for _ in range(3):
            probes = (
                probe for index in indices for probe in self._evaluation.probes.get(index, ())
            )
            weight = sum(probe.adjoint for probe in probes if probe.adjoint is not None)
            if is_certified(weight):
                break
            (self.total,), self._evaluation = next(self._refinements)
        return ratio(weight, self.total)

    def _weight(self, orbit: Orbit) -> Number:
        """Of the worlds in which one literal of the orbit holds."""
        probes = self._evaluation.probes.get(self._shattering.probes[orbit.piece, orbit.sign])
        if len(orbit.groups) == 1:
            domain, lane = orbit.groups[0]
            size = self._shattering.layout.blocks[domain].group_sizes[lane]
        else:
            lane, size = 0, self._shattering.atom_count(orbit.piece)
        if probes is None or probes[lane].adjoint is None:
            return 0
        return ratio(probes[lane].adjoint, size)
