"""Find the cells of a two-variable theory, and the weights of their objects and pairs.

A cell is a way to set one object's own atoms, as far as other objects can tell. It is known by
the set of pair clauses that it satisfies on its own, held as a bit mask.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from liftwise.lifted.circuit import Matrix, Node
from liftwise.lifted.compiler import Compiler, NotLiftedError
from liftwise.lifted.theory import (
    CONTRADICTION,
    Clause,
    Literal,
    Theory,
    connected_parts,
    make_clause,
    relations_of,
    restrict,
)

MAX_CELLS = 1500


class Cell(NamedTuple):
    domain: int
    satisfied: tuple[int, int]
    """The pair clauses that this cell satisfies as their first object, and as their second."""
    weight: Node


@dataclass
class _Factor:
    """Pair clauses between two domains that share binary atoms, and share none with others."""

    clauses: dict[int, Clause]
    """By bit, what remains of each clause when neither object satisfies it."""
    mask: int
    atoms: set[int]
    reader: int | None = None
    """The side that may see all of its own cell, while it sees only the other side's kind."""
    values: dict[int, Node] = field(default_factory=dict)


class CellTable:
    def __init__(self, compiler: Compiler, theory: Theory) -> None:
        self._compiler = compiler
        self._vocabulary = compiler.vocabulary
        self._theory = theory
        self._own_clauses: dict[int, list[Clause]] = {}
        self._effects: dict[int, dict[int, list[list[int]]]] = {}
        """By domain, unary relation and value, the masks that a literal satisfies."""
        self._factors: dict[tuple[int, int], list[_Factor]] = {}
        self._ground_clauses()
        by_domain = [self._cells_of(domain) for domain in sorted(self._own_clauses)]
        self.is_unsatisfiable = not all(by_domain)
        self.cells = [cell for cells in by_domain for cell in cells]
        self._check_count(len(self.cells))

    def _check_count(self, cells: int) -> None:
        if cells > MAX_CELLS:
            reason = f"objects can differ in more than {MAX_CELLS} ways that affect their pairs"
            raise NotLiftedError(self._theory, reason)

    def _ground(self, literal: Literal, flipped: bool = False) -> Literal:
        relation, sign, arguments = literal
        backwards = len(arguments) == 2 and (arguments[0] == 1) != flipped
        return self._vocabulary.slice(relation, (0, 1)[: len(arguments)], backwards), sign, ()

    def _ground_clauses(self) -> None:
        remainders: dict[tuple[int, int], dict[int, Clause]] = {}
        bit = 1
        for clause in sorted(self._theory):
            for domain in clause.domains:
                self._own_clauses.setdefault(domain, [])
                self._effects.setdefault(domain, {})
            if len(clause.domains) == 1:
                own = make_clause((), map(self._ground, clause.literals))
                self._own_clauses[clause.domains[0]].append(own)
                continue
            first, second = clause.domains
            for flipped in (False, True)[: 1 + (first == second)]:
                binary = []
                for literal in clause.literals:
                    relation, sign, arguments = literal
                    if len(arguments) == 2:
                        binary.append(self._ground(literal, flipped))
                        continue
                    effects = self._effects[clause.domains[arguments[0]]]
                    masks = effects.setdefault(relation, [[0, 0], [0, 0]])
                    masks[sign][arguments[0] ^ flipped] |= bit
                remainders.setdefault((first, second), {})[bit] = make_clause((), binary)
                bit <<= 1
        for domains, clauses in remainders.items():
            bits = list(clauses)
            parts = connected_parts([relations_of([clause]) for clause in clauses.values()])
            blocks = ({bits[i]: clauses[bits[i]] for i in part} for part in parts)
            self._factors[domains] = [_Factor(b, sum(b), relations_of(b.values())) for b in blocks]

    def _cells_of(self, domain: int) -> list[Cell]:
        """Set the atoms that pairs see one by one, merging settings that act alike."""
        build, vocabulary = self._compiler.build, self._vocabulary
        effects = self._effects[domain]
        # A state: the own clauses still open, the two masks, and what the evidence still allows.
        observed = sorted(relation for relation in effects if relation in vocabulary.observed)
        patterns = frozenset(zip(*(vocabulary.observed[r] for r in observed), strict=True))
        own = frozenset(self._own_clauses[domain])
        unseen = relations_of(own)
        states = {(own, 0, 0, patterns): build.one}
        for relation in [*observed, *sorted(effects.keys() - set(observed))]:
            self._compiler.budget.check("finding the cells")
            atom = vocabulary.slice(relation, (0,))
            unseen.discard(atom)
            merged: dict[
                tuple[Theory, int, int, frozenset[tuple[bool | None, ...]]], list[Node]
            ] = {}
            for (clauses, first, second, allowed), weight in states.items():
                for value in (True, False):
                    still = (
                        frozenset(p[1:] for p in allowed if p[0] in (value, None))
                        if (relation in vocabulary.observed)
                        else allowed
                    )
                    rest = restrict(clauses, {atom: value})
                    if CONTRADICTION not in rest and (still or not observed):
                        masks = effects[relation][value]
                        key = rest, first | masks[0], second | masks[1], still
                        term = build.product([weight, vocabulary.atom_weight(relation, value)])
                        merged.setdefault(key, []).append(term)
            states = {key: build.sum(terms) for key, terms in merged.items()}
            self._check_count(len(states) // 16)
        weights: dict[tuple[int, int], list[Node]] = {}
        for (clauses, first, second, _), weight in states.items():
            term = build.product([weight, self._compiler.count(clauses, unseen)])
            weights.setdefault((first, second), []).append(term)
        cells = (Cell(domain, masks, build.sum(terms)) for masks, terms in weights.items())
        return [cell for cell in cells if cell.weight is not build.zero]

    def _value(self, factor: _Factor, first: Cell, second: Cell) -> Node:
        unmet = factor.mask & ~(first.satisfied[0] | second.satisfied[1])
        if unmet not in factor.values:
            clauses = frozenset(clause for bit, clause in factor.clauses.items() if bit & unmet)
            factor.values[unmet] = self._compiler.count(clauses, factor.atoms)
        return factor.values[unmet]

    def _pair_factors(self, one: Cell, other: Cell) -> Iterator[tuple[int | None, Node]]:
        """Each factor of a pair, with its reader: 0 for `one`, 1 for `other`, or None."""
        swapped = one.domain > other.domain
        first, second = (other, one) if swapped else (one, other)
        for factor in self._factors.get((first.domain, second.domain), ()):
            reader = None if factor.reader is None else factor.reader ^ swapped
            yield reader, self._value(factor, first, second)

    def pairs(self) -> Matrix:
        product, rows = self._compiler.build.product, list[tuple[Node, ...]]()
        for index, one in enumerate(self._compiler.budget.track(self.cells, "weighing pairs")):
            later = (product(v for _, v in self._pair_factors(one, c)) for c in self.cells[index:])
            rows.append((*(row[index] for row in rows), *later))
        return tuple(rows)

    def by_kind(self) -> tuple[tuple[int, ...], Matrix, Matrix]:
        """The kinds, and the pair weights factored by them, as `CellSum` describes."""
        members: dict[int, list[Cell]] = {}
        for cell in self.cells:
            members.setdefault(cell.domain, []).append(cell)
        shown = {domain: [0, 0] for domain in members}
        for domains, factors in self._factors.items():
            # Between two domains one side reads every factor, so that it can show nothing.
            whole = sum(factor.mask for factor in factors)
            for factor in factors:
                mask = factor.mask if domains[0] == domains[1] else whole
                views = [len({c.satisfied[s] & mask for c in members[domains[s]]}) for s in (0, 1)]
                if views[0] != views[1] or domains[0] != domains[1]:
                    factor.reader = int(views[0] <= views[1])
                for side in (0, 1):
                    if side != factor.reader:
                        shown[domains[side]][side] |= factor.mask
        examples: dict[Hashable, tuple[int, Cell]] = {}
        kinds = []
        for cell in self.cells:
            first, second = shown[cell.domain]
            key = cell.domain, cell.satisfied[0] & first, cell.satisfied[1] & second
            kinds.append(examples.setdefault(key, (len(examples), cell))[0])
        others = [cell for _, cell in examples.values()]

        def row(one: Cell, reader: int | None) -> tuple[Node, ...]:
            self._compiler.budget.check("weighing pairs")
            return tuple(
                self._compiler.build.product(
                    v for r, v in self._pair_factors(one, c) if r == reader
                )
                for c in others
            )

        between = tuple(row(cell, None) for cell in others)
        return tuple(kinds), between, tuple(row(cell, 0) for cell in self.cells)
