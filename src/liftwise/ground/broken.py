"""Find one grounding of a hard rule that the facts break by themselves, in data of any size."""

from dataclasses import replace

import numpy as np

from liftwise.ground.grounding.grounder import ground
from liftwise.ground.network import TRUE
from liftwise.ground.numbering import Numbering
from liftwise.limits import Budget
from liftwise.logic.declarations import spelt_out
from liftwise.logic.formulas import (
    Atom,
    Constant,
    free_variables,
    negate,
    subformulas,
    substitute,
)
from liftwise.logic.model import Arguments, Fact, Rule
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query


def broken_instance(problem: Problem, budget: Budget) -> Problem | None:
    """A problem with just that grounding and the facts that it mentions, if there is one."""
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
