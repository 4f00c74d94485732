"""Find the cells of a two-variable theory.

A cell is a way to set one object's own atoms, as far as anything outside the object can tell:
by the pair clauses that it satisfies on its own, and by what it adds to counts.
"""

from collections.abc import Hashable, Iterator
from itertools import product
from operator import add
from typing import NamedTuple, TypeAlias

from liftwise.lifted.circuit import Amounts, Cell, Node
from liftwise.lifted.compiler import Compiler, NotLiftedError
from liftwise.lifted.theory import (
    CONTRADICTION,
    Clause,
    Literal,
    Theory,
    make_clause,
    relations_of,
    restrict,
)
from liftwise.lifted.vocabulary import Vocabulary
from liftwise.logic.formulas import Bounds

MAX_CELLS = 1500
NO_QUOTA = Bounds(0, None)

Satisfied: TypeAlias = tuple[int, int]
"""Masks of the pair clauses that a cell satisfies as their first object, and as their second."""


def fits_cells(theory: Theory, vocabulary: Vocabulary) -> bool:
    counted = (vocabulary.relations[r] for tally in theory.tallies for r in tally.relations)
    return (
        not theory.is_wide
        and all(len(tally.domains) <= 1 for tally in theory.tallies)
        and all(len(relation.domains) <= 2 for relation in counted)
        and len(theory.orderings) <= 1
    )


class _Effect:
    """What one literal of an object's own does outside the object."""

    def __init__(self, slots: int) -> None:
        self.satisfied = [0, 0]
        self.amounts = [0] * slots


class _Partial(NamedTuple):
    """An object whose atoms are partly set."""

    clauses: frozenset[Clause]
    satisfied: Satisfied
    amounts: Amounts
    patterns: frozenset[tuple[bool | None, ...]]
    """What the groups that it may still belong to have observed of the atoms to come."""


class CellTable:
    def __init__(self, compiler: Compiler, theory: Theory) -> None:
        self._compiler = compiler
        self._vocabulary = compiler.vocabulary
        self._theory = theory
        tallies = sorted(theory.tallies, key=lambda tally: tally.terms)
        self.totals = [tally for tally in tallies if not tally.domains]
        self.quotas = [tally for tally in tallies if tally.domains]
        links = [(t.domains, [term for term in t.terms if not term.is_single]) for t in self.quotas]
        self._first_alike = list(map(links.index, links))
        self.ordering = next(iter(theory.orderings), None)
        self.remainders: dict[tuple[int, int], dict[int, Clause]] = {}
        """By domains and bit, what is left of a pair clause that neither object satisfies."""
        relations = [self._vocabulary.relations[relation] for relation in theory.relations]
        domains = {domain for relation in relations for domain in relation.domains}
        self._own_clauses: dict[int, list[Clause]] = {domain: [] for domain in sorted(domains)}
        self._effects: dict[int, tuple[_Effect, _Effect]] = {}
        self.examples: list[list[tuple[int, bool]]] = []
        """For each cell, one setting of the relations that show outside."""
        self._ground_clauses()
        self._read_tallies()
        by_domain = [self._cells_of(domain) for domain in self._own_clauses]
        self.barren = [
            d for d, cells in zip(self._own_clauses, by_domain, strict=True) if not cells
        ]
        """Domains in which no object can exist."""
        self.cells = [cell for cells in by_domain for cell in cells]
        self._check_count(len(self.cells))

    def _check_count(self, cells: int) -> None:
        if cells > MAX_CELLS:
            reason = f"objects can differ in more than {MAX_CELLS} ways that affect their pairs"
            raise NotLiftedError(self._theory, reason)

    def _effect(self, relation: int, value: bool) -> _Effect:
        if relation not in self._effects:
            # A slot for each total, for each quota, and for the guard of each quota.
            slots = len(self.totals) + 2 * len(self.quotas)
            self._effects[relation] = _Effect(slots), _Effect(slots)
        return self._effects[relation][value]

    def _ground(self, literal: Literal, flipped: bool = False) -> Literal:
        relation, sign, arguments = literal
        backwards = len(arguments) == 2 and (arguments[0] == 1) != flipped
        positions = (1, 0) if backwards else (0, 1)[: len(arguments)]
        return self._vocabulary.slice(relation, positions), sign, ()

    def _ground_clauses(self) -> None:
        bit = 1
        for clause in sorted(self._theory.clauses):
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
                    else:
                        self._effect(relation, sign).satisfied[arguments[0] ^ flipped] |= bit
                self.remainders.setdefault((first, second), {})[bit] = make_clause((), binary)
                bit <<= 1

    def _read_tallies(self) -> None:
        for slot, tally in enumerate(self.totals + self.quotas):
            for term in tally.terms:
                if len(self._vocabulary.relations[term.relation].domains) == 1:
                    self._effect(term.relation, term.sign).amounts[slot] += term.coefficient
            if tally.guard:
                self._effect(tally.guard[0], True).amounts[slot + len(self.quotas)] = 1

    def _cells_of(self, domain: int) -> list[tuple[Cell, Satisfied]]:
        """Set the atoms that show outside one by one, merging settings that act alike."""
        build, vocabulary = self._compiler.build, self._vocabulary
        shown = [r for r in self._effects if vocabulary.relations[r].domains == (domain,)]
        shown.sort(key=lambda relation: (relation not in vocabulary.observed, relation))
        observed = [vocabulary.observed[r] for r in shown if r in vocabulary.observed]
        patterns = frozenset(zip(*observed, strict=True) if observed else [()])
        own = frozenset(self._own_clauses[domain])
        nothing = (0,) * (len(self.totals) + 2 * len(self.quotas))
        states = {_Partial(own, (0, 0), nothing, patterns): build.one}
        settings: dict[Hashable, list[tuple[int, bool]]] = {state: [] for state in states}
        for relation in self._compiler.budget.track(shown, "finding the cells"):
            merged: dict[_Partial, list[Node]] = {}
            earlier, settings = settings, {}
            for (state, weight), value in product(states.items(), (True, False)):
                if after := self._assign(state, relation, value):
                    literal = vocabulary.atom_weight(vocabulary.slice(relation, (0,)), value)
                    settings.setdefault(after, [*earlier[state], (relation, value)])
                    merged.setdefault(after, []).append(build.product([weight, literal]))
            states = {state: build.sum(terms) for state, terms in merged.items()}
            self._check_count(len(states) // 16)
        hidden = relations_of(own) - {vocabulary.slice(relation, (0,)) for relation in shown}
        weights: dict[tuple[Satisfied, Amounts, tuple[Bounds, ...]], list[Node]] = {}
        for state, weight in states.items():
            term = build.product([weight, self._compiler.count(Theory(state.clauses), hidden)])
            for choice in product(*self._quota_choices(domain, state.amounts)):
                if (quotas := self._joined(choice)) is None:
                    continue
                key = state.satisfied, state.amounts[: len(self.totals)], quotas
                weights.setdefault(key, []).append(term)
                settings.setdefault(key, settings[state])
        cells = []
        for key, terms in weights.items():
            if (weight := build.sum(terms)) is not build.zero:
                cells.append((Cell(domain, weight, *key[1:]), key[0]))
                self.examples.append(settings[key])
        return cells

    def _assign(self, state: _Partial, relation: int, value: bool) -> _Partial | None:
        patterns = frozenset(p[1:] for p in state.patterns if not p or p[0] in (value, None))
        clauses = restrict(state.clauses, {self._vocabulary.slice(relation, (0,)): value})
        if not patterns or CONTRADICTION in clauses:
            return None
        effect = self._effect(relation, value)
        first, second = map(int.__or__, state.satisfied, effect.satisfied)
        amounts = tuple(map(add, state.amounts, effect.amounts))
        return _Partial(clauses, (first, second), amounts, patterns)

    def _joined(self, quotas: tuple[Bounds, ...]) -> tuple[Bounds, ...] | None:
        """Quotas on the same links become one. None if they cannot all be met."""
        joined = [NO_QUOTA] * len(quotas)
        for first, (least, most) in zip(self._first_alike, quotas, strict=True):
            mosts = [end for end in (most, joined[first].most) if end is not None]
            joined[first] = Bounds(
                max(least or 0, joined[first].least or 0), min(mosts, default=None)
            )
            if not joined[first].holds(joined[first].least or 0):
                return None
        return tuple(joined)

    def _quota_choices(self, domain: int, amounts: Amounts) -> Iterator[list[Bounds]]:
        """For each quota, the ranges in which an object's number of links may lie."""
        for slot, tally in enumerate(self.quotas, len(self.totals)):
            if tally.domains != (domain,):
                yield [NO_QUOTA]
                continue
            condition = tally.condition
            if tally.guard and not amounts[slot + len(self.quotas)]:
                condition = condition._replace(inside=not condition.inside)
            ranges = (bounds.less(amounts[slot]) for bounds in condition.ranges())
            has_links = tally.is_quota
            yield [
                Bounds(max(least or 0, 0), most) if has_links else NO_QUOTA
                for least, most in ranges
                if (most is None or most >= max(least or 0, 0)) and (has_links or (least or 0) <= 0)
            ]
