"""Ground a problem: an atom for whatever the evidence leaves open, and gates for the rules."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from liftwise.errors import UnansweredError, blaming
from liftwise.ground.grounding.builder import Builder, Terms
from liftwise.ground.grounding.groundings import Groundings
from liftwise.ground.grounding.joins import Database, Relation
from liftwise.ground.grounding.rules import RULE_TYPE, RuleGrounder
from liftwise.ground.network import FALSE, TRUE, Network
from liftwise.ground.numbering import Numbering
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers
from liftwise.logic.declarations import spelt_out
from liftwise.logic.formulas import (
    Atom,
    Counting,
    Exists,
    as_literal,
    free_variables,
    predicates_in,
    subformulas,
)
from liftwise.logic.model import Factor, Objects
from liftwise.logic.populations import Population
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query

_GROUNDINGS_PER_STEP = 100


class Asked(NamedTuple):
    """The groundings of a query that the evidence does not make false."""

    objects: list[Integers]
    """A column for each free variable."""
    literals: Integers
    shift: int = 0
    """For a distribution, what to add to its tally."""


class Grounding(NamedTuple):
    numbering: Numbering
    network: Network
    offsets: Floats
    """For each node, what to add to both of its logs to get those of its true weights."""
    asked: list[Asked]
    factors: list[Factor]
    terms: list[Terms]
    lazy_factors: list[tuple[int, int]]
    soft_facts: dict[str, tuple[Integers, Integers]]
    """For each predicate that is ground, the rows of its soft facts, and their literals."""
    literals: dict[str, Integers]
    """Of each listed fact of a closed predicate, and of every atom of an open one."""


def ground(
    problem: Problem,
    queries: Sequence[Query],
    budget: Budget,
    needs_constants: bool,
    allows_lazy: bool,
) -> Grounding:
    """Open predicates that no rule or query uses are left out."""
    problem = spelt_out(problem)
    rule_type = Population(len(problem.rules), Objects())
    problem = replace(problem, populations={**problem.populations, RULE_TYPE: rule_type})
    formulas = [rule.formula for rule in problem.rules] + [query.formula for query in queries]
    used = set().union(*map(predicates_in, formulas))
    used |= {
        name for name, predicate in problem.predicates.items() if 0 in (predicate.weights or ())
    }
    names = [name for name in problem.predicates if name in used]
    numbering, builder = Numbering(problem), Builder(budget)
    unlisted = {name: problem.atom_count(name) for name in names if name not in problem.closed}
    try:
        builder.reserve(sum(unlisted.values()))
    except UnansweredError as refusal:
        largest = max(unlisted, key=unlisted.__getitem__)
        refusal.source = problem.predicates[largest].source
        refusal.fix += f" If the unlisted atoms of {largest} are false, say --closed {largest}."
        raise
    for rule in problem.rules:
        # Evidence can thin out only a rule with a closed predicate, so others fail before any work.
        if rule.factor != Factor() and predicates_in(rule.formula) <= unlisted.keys():
            size = prod(problem.size(variable.type) for variable in free_variables(rule.formula))
            with blaming(rule.source):
                budget.forecast(size // _GROUNDINGS_PER_STEP, "grounding this rule")
    with closing(Database(numbering, budget)) as database:
        atoms = _Atoms(numbering, database, builder)
        relations = {name: atoms.relation(name) for name in names}
        groundings = Groundings(problem, relations, database, builder, budget)
        rules = RuleGrounder(numbering, database, groundings, builder, needs_constants, allows_lazy)
        rules.add(problem.rules)
        asked = [_ask(query, groundings, builder) for query in queries]
    builder.asked += [one.literals for one in asked]
    network, offsets = builder.network()
    squares = (atoms.squares[name] for name in chained(problem) if name in atoms.squares)
    network = replace(network, families=tuple(atoms.firsts), squares=tuple(squares))
    weights = builder.factors, builder.terms, rules.lazy_factors, atoms.soft_facts
    return Grounding(numbering, network, offsets, asked, *weights, atoms.literals)


def chained(problem: Problem) -> list[str]:
    """Predicates that some rule uses three times, as transitivity does."""
    names = set()
    for rule in problem.rules:
        uses = Counter(
            part.predicate for part in subformulas(rule.formula) if isinstance(part, Atom)
        )
        names |= {name for name, count in uses.items() if count > 2}
    return sorted(names)


class _Atoms:
    def __init__(self, numbering: Numbering, database: Database, builder: Builder) -> None:
        self._numbering, self._database, self._builder = numbering, database, builder
        self.soft_facts: dict[str, tuple[Integers, Integers]] = {}
        self.firsts: list[int] = []
        self.literals: dict[str, Integers] = {}
        self.squares: dict[str, Integers] = {}

    def relation(self, name: str) -> Relation:
        problem = self._numbering.problem
        columns, logs = self._numbering.facts(name)
        listed = np.where(np.isinf(logs[:, 0]), FALSE, np.where(np.isinf(logs[:, 1]), TRUE, -1))
        literals, places = listed, np.arange(len(listed))
        if name not in problem.closed:
            shape = [problem.size(kind) for kind in problem.predicates[name].types]
            literals = np.full(problem.atom_count(name), -1)
            places = np.ravel_multi_index(columns, shape) if shape and len(listed) else places
            literals[places] = listed
            columns = list(np.indices(shape).reshape(len(shape), len(literals)))
        is_open = literals < 0
        self.firsts.append(self._builder.size)
        literals[is_open] = self._builder.atoms(int(is_open.sum()))
        self.literals[name] = literals
        soft = self._numbering.columns(name).weighted()
        self.soft_facts[name] = soft, literals[places[soft]]
        for side in (0, 1):
            self._builder.add_logs(literals[places[soft]] ^ side, logs[soft, side])
        self._weigh(name, literals)
        types = problem.predicates[name].types
        if name not in problem.closed and types[1:] == types[:1] != ():
            self.squares[name] = literals.reshape(shape)
        return self._database.add(columns, literals, FALSE if name in problem.closed else None)

    def _weigh(self, name: str, literals: Integers) -> None:
        problem, builder = self._numbering.problem, self._builder
        unlisted = problem.atom_count(name) - len(literals)
        for side, scale in enumerate(problem.predicates[name].weights or ()):
            for chosen, power in (literals ^ side, 1), (np.array([FALSE ^ side]), unlisted):
                if power and not scale:
                    builder.forbid(chosen)
                elif power and scale != 1:
                    factors = np.full(len(chosen), builder.factor(Factor(scale)))
                    builder.weigh(chosen[:, None], factors, np.ones_like(factors), power)


def _ask(query: Query, groundings: Groundings, builder: Builder) -> Asked:
    formula = query.formula
    with blaming(query.source):
        if isinstance(formula, Counting) and formula.bounds is None:
            _, literals, _, shift = groundings.count_gates(formula)
            return Asked([], literals, shift)
        condition = groundings.condition(*(as_literal(formula) or (Exists((), formula), True)))
        found = groundings.matches([condition], free_variables(formula))
        return Asked(found.kept, builder.conjunctions(found.literals))
