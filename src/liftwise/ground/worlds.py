"""Whole worlds of a grounding: draws, and the best."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import repeat
from typing import Any, cast

import numpy as np

from liftwise.arithmetic.certification import certified
from liftwise.arithmetic.rounding import log_decimal
from liftwise.errors import UnansweredError
from liftwise.ground.best.program import TOLERANCE, Solution, best_world, score
from liftwise.ground.network import Network, both_literals, check_weight
from liftwise.ground.sampling.chains import NetworkChains
from liftwise.ground.sampling.lazy import true_groundings
from liftwise.ground.solver import Solver
from liftwise.ground.structure import evaluate
from liftwise.logic.arrays import Integers
from liftwise.logic.formulas import Atom, Variable, atom_text, free_variables
from liftwise.logic.groundings import world_text
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import MapResult, SampleResult

_PROGRAM_SHARE = 0.6  # Of the time left. The rest is for local search, if no proof comes.
_LARGEST_PROGRAM = 2_000_000  # Inputs of gates.


class Worlds:
    def __init__(
        self, problem: Problem, queries: Sequence[Query], request: Request, verb: str
    ) -> None:
        if request.method == "bp":
            raise UnansweredError("belief propagation finds no worlds", fix="Drop --method.")
        self._queries = queries
        self._ran_program = False
        """The integer program ends without a proof only when its time is up."""
        self._names = list(dict.fromkeys(cast(Atom, query.formula).predicate for query in queries))
        whole = [
            Query.of_predicate(p, p.source)
            for p in map(problem.predicates.__getitem__, self._names)
        ]
        asked = [*queries, *(whole if verb == "map" else ())]
        self._solver = Solver(problem, asked, request, verb)
        self._grounding = self._solver.grounding
        # Atoms that dominance has fixed count too, so this looks at the first network.
        network = self._grounding.network
        penalties = -np.nan_to_num(network.logs, neginf=0)
        linked = np.append(network.inputs >> 1, np.arange(network.first_gate, len(network)))
        check_weight(penalties[both_literals(linked)].max(initial=0))
        check_weight(penalties.reshape(-1, 2).min(axis=1).max())
        self._spell = {
            name: cache(partial(world_text, name, problem=problem)) for name in problem.populations
        }

    def _world(self, lone: Integers, narrow: Integers | None, wide: Integers | None) -> Integers:
        """From the atoms of each part to every node of the first network."""
        solver = self._solver
        assert solver.parts
        world = np.maximum(solver.parts.known, 0)
        world[solver.parts.lone] = lone
        for part, atoms in (solver.narrow and solver.narrow.network, narrow), (solver.wide, wide):
            if part and atoms is not None:
                world[part.origin[: part.first_gate]] = atoms[: part.first_gate]
        evaluate(self._grounding.network, world)
        return world

    def _lone_gains(self) -> Any:
        assert self._solver.parts
        logs, atoms = self._grounding.network.logs, self._solver.parts.lone
        return logs[2 * atoms] - logs[2 * atoms + 1]

    def _true_atoms(self, world: Integers) -> tuple[str, ...]:
        texts: set[str] = set()
        for query, asked in zip(self._queries, self._grounding.asked, strict=False):
            atom, holds = (
                cast(Atom, query.formula),
                world[asked.literals >> 1] != asked.literals & 1,
            )
            objects = dict(zip(free_variables(atom), asked.objects, strict=True))
            columns = [
                self._grounding.numbering.spelt(t.type, objects[t][holds], self._spell[t.type])
                if isinstance(t, Variable)
                else [self._spell[t.type](t.name)] * int(holds.sum())
                for t in atom.terms
            ]
            rows = zip(*columns, strict=True) if columns else [()] * int(holds.sum())
            texts.update(atom_text(atom.predicate, row) for row in rows)
        return tuple(sorted(texts))

    def sample(self, count: int) -> SampleResult | None:
        solver, random = self._solver, self._solver.random
        if not solver.parts:
            return None
        solver.check_exact()
        narrow: Iterator[Integers | None] = repeat(None)
        wide: Iterator[Integers | None] = repeat(None)
        if solver.narrow:
            elimination, graph = solver.narrow.elimination(solver.budget), solver.narrow.graph
            if elimination.log_total == -np.inf:
                return None
            narrow = (graph.atoms(elimination.values(random)) for _ in range(count))
        if solver.wide:
            chains = NetworkChains(solver.wide, random, solver.budget)
            if not chains.start():
                return None
            wide = chains.draws()
        worlds, atoms, gains = [], 0, self._lone_gains()
        for _ in solver.budget.track(range(count), "drawing worlds"):
            lone = random.logistic(size=len(gains)) < gains
            worlds.append(self._true_atoms(self._world(lone, next(narrow), next(wide))))
            atoms += len(worlds[-1]) + 1
            solver.budget.reserve(100 * atoms, "holding the worlds")
        if not solver.wide and solver.request.method != "mcmc":
            return SampleResult(method="ground", worlds=tuple(worlds))
        report = solver.shares() | (chains.runner.report() if solver.wide else {})
        return SampleResult(method="mcmc", exact=False, diagnostics=report, worlds=tuple(worlds))

    def best(self) -> MapResult | None:
        solver = self._solver
        if not solver.parts:
            return None
        narrow, wide, gap = None, solver.cut, 0.0
        if solver.narrow:
            elimination = solver.narrow.elimination(solver.budget, maximises=True)
            if elimination.log_total == -np.inf:
                return None
            narrow = solver.narrow.graph.atoms(elimination.values(None))
        if solver.wide and wide is None:
            wide, bound = self._best_wide(solver.wide)
            if wide is None:
                return None
            gap = bound - score(solver.wide, wide)
        world = self._world(self._lone_gains() > 0, narrow, wide)
        lazy = [true_groundings(rule, world)[0] for rule in self._grounding.network.lazy]
        weights = solver.weights
        (weight,) = certified(
            lambda numbers: [
                weights.together(world, lazy, numbers) * weights.of_unused(True, numbers)
            ],
            False,
            weights.guard_bits,
        )
        whole = zip(self._names, self._grounding.asked[len(self._queries) :], strict=True)
        is_proved = bool(gap <= TOLERANCE)
        return MapResult(
            true=self._true_atoms(world),
            true_counts={name: int(world[asked.literals >> 1].sum()) for name, asked in whole},
            log_weight=log_decimal(weight),
            optimal=is_proved,
            exact=is_proved,
            gap=0.0 if is_proved else gap,
            cut_short=not is_proved and self._ran_program,
            method="mcmc" if solver.request.method == "mcmc" else "ground",
        )

    def _best_wide(self, network: Network) -> Solution:
        solver = self._solver
        rewards = [
            rule.log * np.prod(rule.sizes, dtype=float) for rule in network.lazy if rule.log > 0
        ]
        best, bound = None, float(sum(rewards))
        fits = len(network.inputs) <= _LARGEST_PROGRAM and not rewards
        if fits and solver.request.method != "mcmc":
            with suppress(UnansweredError):
                share = solver.budget.within(_PROGRAM_SHARE * solver.budget.seconds_left)
                best, bound = best_world(network, share)
                self._ran_program = True
        best_score = -np.inf if best is None else score(network, best)
        if best_score >= bound - TOLERANCE:
            return Solution(best, bound)
        try:
            chains = NetworkChains(network, solver.random, solver.budget)
            if not chains.start():
                return Solution(None, -np.inf)
            for world in chains.annealed():
                if (found := score(network, world)) > best_score:
                    best, best_score = world, found
                if best_score >= bound - TOLERANCE:
                    break
        except UnansweredError:
            if best is None:
                raise
        return Solution(best, bound)
