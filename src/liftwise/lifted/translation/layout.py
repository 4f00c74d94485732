"""Sort the objects of each type by what tells them apart.

An *individual* is a constant of some clause. Other objects lie in *domains*, whose members have
the same links to other objects in the evidence. A domain divides into *groups*, whose members
have the same evidence on their own atoms. Only groups can be many: they share one circuit.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from liftwise.lifted.domains import numbered
from liftwise.lifted.translation.encoding import Encoding
from liftwise.limits import Budget
from liftwise.logic.formulas import constants_in
from liftwise.logic.problem import Problem

Object: TypeAlias = tuple[str, str]
"""A type and a name."""


@dataclass
class Block:
    """The members of one domain."""

    type: str
    group_sizes: list[int] = field(default_factory=list)
    examples: list[str | None] = field(default_factory=list)
    """A member of each group; None stands for objects that have no evidence."""

    @property
    def size(self) -> int:
        return sum(self.group_sizes)


class Layout:
    def __init__(
        self,
        problem: Problem,
        encoding: Encoding,
        symbols: Collection[str],
        pinned: Collection[Object],
        budget: Budget,
    ) -> None:
        """Only evidence on `symbols` tells objects apart. `pinned` objects become individuals."""
        self.individuals: dict[str, dict[str, None]] = {name: {} for name in problem.populations}
        for name in encoding.expanded:
            self.individuals[name] = dict.fromkeys(problem.populations[name].everybody())
        for part in encoding.parts:
            for atom, _ in part.literals:
                for constant in constants_in(atom):
                    self.individuals[constant.type][constant.name] = None
        for type_name, name in pinned:
            self.individuals[type_name][name] = None
        self.blocks: dict[int, Block] = {}
        self._places: dict[Object, tuple[int, int]] = {}
        self._unobserved: dict[str, tuple[int, int]] = {}
        self._traits: dict[Object, list[int]] = {}
        self._links: dict[Object, list[tuple[Hashable, tuple[Object, ...]]]] = {}
        self._read_evidence(encoding, symbols, budget)
        self._place_objects(problem)

    def place(self, one: Object) -> tuple[int, int] | None:
        """The domain and group of an object, or None for an individual."""
        if one[1] in self.individuals[one[0]]:
            return None
        return self._places.get(one) or self._unobserved[one[0]]

    def members(self, objects: Iterable[Object]) -> dict[tuple[int, int], list[str]]:
        """Some objects, by their domain and group."""
        found: dict[tuple[int, int], list[str]] = {}
        for one in objects:
            if place := self.place(one):
                found.setdefault(place, []).append(one[1])
        return found

    def _read_evidence(self, encoding: Encoding, symbols: Collection[str], budget: Budget) -> None:
        codes: dict[Hashable, int] = {}
        for name in symbols:
            symbol = encoding.symbols[name]
            known = [self.individuals[type_name] for type_name in symbol.types]
            for done, (arguments, weights) in enumerate(symbol.listed.items()):
                if not done % 10_000:
                    budget.check("grouping the evidence", done, len(symbol.listed))
                if weights == symbol.unlisted:
                    continue
                if len(arguments) == 1 and arguments[0] not in known[0]:
                    code = codes.setdefault((name, weights), len(codes))
                    self._traits.setdefault((symbol.types[0], arguments[0]), []).append(code)
                    continue
                everyone = list(zip(symbol.types, arguments, strict=True))
                objects = {o: None for o, k in zip(everyone, known, strict=True) if o[1] not in k}
                for one in objects:
                    shape = name, weights, tuple(None if o == one else o for o in everyone)
                    if len(objects) == 1:
                        self._traits.setdefault(one, []).append(codes.setdefault(shape, len(codes)))
                    else:
                        self._links.setdefault(one, []).append((shape, tuple(objects)))

    def _place_objects(self, problem: Problem) -> None:
        domains: dict[Hashable, int] = {}
        groups: dict[tuple[int, tuple[int, ...]], int] = {}

        def join(
            type_name: str, links: Hashable, traits: list[int], example: str | None, count: int
        ) -> tuple[int, int]:
            domain = domains.setdefault((type_name, links), numbered(len(domains), is_known=True))
            if domain not in self.blocks:
                self.blocks[domain] = Block(type_name)
            block = self.blocks[domain]
            group = groups.setdefault((domain, tuple(sorted(traits))), len(block.examples))
            if group == len(block.examples):
                block.examples.append(example)
                block.group_sizes.append(0)
            block.group_sizes[group] += count
            return domain, group

        left = {name: problem.size(name) - len(self.individuals[name]) for name in self.individuals}
        for one in dict.fromkeys([*self._linked_objects(), *self._traits]):
            links = frozenset(shape for shape, _ in self._links[one]) if one in self._links else 0
            self._places[one] = join(one[0], links, self._traits.get(one, []), one[1], 1)
            left[one[0]] -= 1
        for type_name, count in left.items():
            if count:
                self._unobserved[type_name] = join(type_name, 0, [], None, count)

    def _linked_objects(self) -> Iterator[Object]:
        """Neighbours next to each other, so that a sum over them can forget each one soon."""
        seen = set()
        for start in sorted(self._links, key=lambda one: len(self._links[one])):
            pending = [start]
            while pending:
                if (one := pending.pop()) not in seen:
                    seen.add(one)
                    yield one
                    pending += [other for _, others in self._links[one] for other in others]
