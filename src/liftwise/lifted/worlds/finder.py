"""Exact samples and the best world, read back from the circuit that counts them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from math import prod
from typing import cast

from liftwise.arithmetic import Number
from liftwise.arithmetic.derivations import Derivations
from liftwise.arithmetic.rounding import log_decimal
from liftwise.arithmetic.tape import plain
from liftwise.errors import UnansweredError
from liftwise.lifted.counting import FIRST_ACCURACY, CompiledProblem, Setting
from liftwise.lifted.translation.encoding import OpenTally
from liftwise.lifted.translation.shattering import Worlds
from liftwise.lifted.worlds.realisation import Realiser
from liftwise.lifted.worlds.walks import Walker
from liftwise.logic.formulas import (
    Atom,
    Constant,
    Term,
    atom_text,
    constants_in,
    free_variables,
)
from liftwise.logic.groundings import world_text
from liftwise.logic.model import Arguments
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.results import MapResult, SampleResult

MOST_LISTED = 1_000_000
"""Objects of one type. A larger type shows only its named objects."""
_TRIES = 20  # Failures in a row after which a relaxation is given up.

_World = list[tuple[str, Arguments]]


class WorldFinder:
    def __init__(
        self, problem: Problem, queries: Sequence[Query], setting: Setting, seed: int | None
    ) -> None:
        self._problem = problem
        self._setting = setting
        self._walker = Walker(seed)
        self._patterns: dict[str, list[Atom]] = {}
        for query in queries:
            atom = cast(Atom, query.formula)
            self._patterns.setdefault(atom.predicate, []).append(atom)
        self._listed = {v.type for query in queries for v in free_variables(query.formula)}
        self._named = {(c.type, c.name) for query in queries for c in constants_in(query.formula)}
        self._omitted = tuple(sorted(t for t in self._listed if problem.size(t) > MOST_LISTED))

    def sample(self, count: int) -> SampleResult | None:
        worlds, atoms = [], 0
        for world, _, _ in islice(self._worlds(best_only=False), count):
            worlds.append(self._report(world))
            atoms += len(worlds[-1]) + 1
            self._setting.budget.check("drawing worlds", len(worlds), count)
            self._setting.budget.reserve(100 * atoms, "holding the worlds")
        return SampleResult(worlds=tuple(worlds), omitted=self._omitted) if worlds else None

    def best(self) -> MapResult | None:
        for world, root, realiser in self._worlds(best_only=True):
            counts = realiser.true_counts(root)
            return MapResult(
                true=self._report(world),
                true_counts={name: counts[name] for name in self._patterns},
                log_weight=log_decimal(plain(root)),
                omitted=self._omitted,
            )
        return None

    def _worlds(self, best_only: bool) -> Iterator[tuple[_World, Number, Realiser]]:
        """Endless independent worlds, or none if there are none.

        Demands for witnesses are slow to count without subtraction, but usually hold anyway. A
        world that was found without them, and meets them, is as good as one found with them.
        """
        compiled = CompiledProblem(
            self._problem, self._setting, worlds=Worlds(self._patterns, best_only, True)
        )
        if compiled.dropped:
            with suppress(UnansweredError):
                failures = 0
                for found in self._draws(compiled, best_only):
                    failures = (
                        0
                        if all(self._meets(found[0], t) for t in compiled.dropped)
                        else failures + 1
                    )
                    if failures >= (1 if best_only else _TRIES):
                        break
                    if not failures:
                        yield found
            compiled = CompiledProblem(
                self._problem, self._setting, worlds=Worlds(self._patterns, best_only)
            )
        yield from self._draws(compiled, best_only)

    def _draws(
        self, compiled: CompiledProblem, best_only: bool
    ) -> Iterator[tuple[_World, Number, Realiser]]:
        budget, populations = self._setting.budget, self._problem.populations
        checked = {variable.type for tally in compiled.dropped for variable in tally.variables}
        named = {
            (c.type, c.name)
            for t in compiled.dropped
            for atom, _ in t.literals
            for c in constants_in(atom)
        }
        visible = [*sorted(self._named | named)]
        for name in sorted(self._listed | checked):
            population = populations[name]
            if population.size <= MOST_LISTED:
                visible += [(name, one) for one in population.everybody()]
            elif name in checked or len(population.objects) > MOST_LISTED:
                raise UnansweredError(
                    f"{name} has more than {MOST_LISTED:,} objects to list",
                    fix="Ask for particular atoms with -q.",
                )
            else:
                visible += [(name, one) for one in population.objects]
        with compiled.precision():
            root = compiled.evaluate(Derivations(FIRST_ACCURACY, best_only), budget)[0]
        realiser = Realiser(compiled.shattering, dict.fromkeys(visible), self._walker, budget)
        while root != 0:
            yield realiser.world(root), root, realiser

    def _meets(self, world: _World, tally: OpenTally) -> bool:
        row = free_variables(tally.guard)
        counts: Counter[tuple[str, ...]] = Counter()
        for coefficient, atom, _ in tally.terms:
            for name, arguments in world:
                if name == atom.predicate and (binding := _match(atom, arguments)) is not None:
                    counts[tuple(binding[variable] for variable in row)] += coefficient
        assert tally.bounds
        met = sum(map(tally.bounds.holds, counts.values()))
        return met == prod(self._problem.size(variable.type) for variable in row)

    def _report(self, world: _World) -> tuple[str, ...]:
        problem, spelt = self._problem, dict[tuple[str, str], str]()
        texts = []
        for name, arguments in world:
            if any(
                _match(pattern, arguments) is not None for pattern in self._patterns.get(name, ())
            ):
                objects = list(zip(problem.predicates[name].types, arguments, strict=True))
                for one in objects:
                    if one not in spelt:
                        spelt[one] = world_text(*one, problem)
                texts.append(atom_text(name, map(spelt.__getitem__, objects)))
        return tuple(sorted(texts))


def _match(pattern: Atom, arguments: Arguments) -> dict[Term, str] | None:
    binding: dict[Term, str] = {}
    for term, name in zip(pattern.terms, arguments, strict=True):
        if (term.name if isinstance(term, Constant) else binding.setdefault(term, name)) != name:
            return None
    return binding
