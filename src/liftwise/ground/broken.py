"""Cut impossible evidence of any size down to a few facts, among which the conflict lies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftwise.ground.grounding.grounder import ground
from liftwise.ground.network import FALSE, TRUE
from liftwise.ground.numbering import Numbering
from liftwise.ground.structure import conflict_nodes
from liftwise.limits import Budget
from liftwise.logic.arrays import Flags, Integers
from liftwise.logic.declarations import spelt_out
from liftwise.logic.formulas import (
    Atom,
    Constant,
    free_variables,
    negate,
    predicates_in,
    subformulas,
    substitute,
)
from liftwise.logic.model import Arguments, Fact, Predicate, Rule
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query


def broken_instance(problem: Problem, budget: Budget) -> Problem | None:
    """A grounding of a hard rule that the facts break by themselves, with just those facts."""
    problem = spelt_out(problem)
    for rule in problem.rules:
        if rule.factor is None:
            query = Query(negate(rule.constrained), rule.source)
            grounding = ground(replace(problem, rules=()), [query], budget, False, False)
            (asked,), numbering = grounding.asked, grounding.numbering
            for row in np.flatnonzero(asked.literals == TRUE)[:1]:
                columns = zip(free_variables(query.formula), asked.objects, strict=True)
                binding = {
                    v: Constant(numbering.name(v.type, int(c[row])), v.type) for v, c in columns
                }
                instance = Rule(substitute(rule.constrained, binding), rule.source)
                return replace(problem, rules=(instance,), facts=_mentioned(instance, numbering))
    return None


def near_conflict(problem: Problem, budget: Budget) -> Problem | None:
    """The problem, all open, with only the facts around a chain of forced atoms that fails."""
    problem = replace(problem, rules=tuple(rule for rule in problem.rules if not rule.factor))
    names = sorted({name for rule in problem.rules for name in predicates_in(rule.formula)})
    predicates = [problem.predicates[name] for name in names]
    queries = [Query.of_predicate(predicate, predicate.source) for predicate in predicates]
    grounding = ground(problem, queries, budget, False, False)
    if not (nodes := conflict_nodes(grounding.network)):
        return None
    numbering, near = grounding.numbering, defaultdict[str, list[int]](list)

    def add(types: Sequence[str], columns: Sequence[Integers], rows: Flags) -> None:
        for kind, column in zip(types, columns, strict=True):
            near[kind] += column[rows].tolist()

    def nearness(predicate: Predicate) -> Integers:
        columns, logs = numbering.facts(predicate.name)
        pairs = zip(predicate.types, columns, strict=True)
        hits = [np.isin(column, near[kind]) for kind, column in pairs]
        counts: Integers = np.array(hits, np.int64).reshape(len(hits), len(logs)).sum(axis=0)
        return counts

    for predicate, asked in zip(predicates, grounding.asked, strict=True):
        add(
            predicate.types,
            asked.objects,
            np.isin(asked.literals >> 1, nodes) & (asked.literals > FALSE),
        )
    for predicate, rows in [(predicate, nearness(predicate) > 0) for predicate in predicates]:
        add(predicate.types, numbering.facts(predicate.name)[0], rows)
    facts = {
        p.name: numbering.columns(p.name).facts(np.flatnonzero(nearness(p) == len(p.types)))
        for p in predicates
    }
    return replace(problem, facts=facts, closed=frozenset())


def _mentioned(rule: Rule, numbering: Numbering) -> dict[str, dict[Arguments, Fact]]:
    facts: dict[str, dict[Arguments, Fact]] = {}
    for atom in subformulas(rule.formula):
        if isinstance(atom, Atom):
            columns, logs = numbering.facts(atom.predicate)
            fits = np.ones(len(logs), bool)
            for term, column in zip(atom.terms, columns, strict=True):
                if isinstance(term, Constant):
                    fits &= column == numbering.of(term.type, term.name)
            found = numbering.columns(atom.predicate).facts(np.flatnonzero(fits))
            facts.setdefault(atom.predicate, {}).update(found)
    return facts
