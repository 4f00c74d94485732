"""Match a query on the atoms of single objects with the atoms of a cell model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liftwise.ground.cells.tables import Cells
from liftwise.ground.grounding.grounder import Asked
from liftwise.ground.network import FALSE, TRUE
from liftwise.logic.arrays import Integers, sorted_rows
from liftwise.logic.formulas import Atom, Constant, Term, Variable, as_literal, free_variables
from liftwise.logic.queries import Query


class Target(NamedTuple):
    """One literal of each of some objects. Row r of all targets is the ground literal 2r + 2."""

    type: str
    literal: tuple[Atom, bool]
    objects: Integers


def is_about_one_object(query: Query, cells: Cells) -> bool:
    literal = as_literal(query.formula)
    terms = literal[0].terms if literal else ()
    return sum(term.type not in cells.model.expanded for term in terms) == 1


def own_kinds(cells: Cells, type_name: str, objects: Integers) -> Integers:
    observed = cells.observed[type_name,]
    kinds = np.zeros(max(objects.max(initial=0), observed.objects[0].max(initial=0)) + 1, np.int64)
    kinds[observed.objects[0]] = observed.kinds
    return kinds[objects]


def targets_of(queries: Sequence[Query], cells: Cells) -> tuple[list[Target], list[Asked]]:
    model, targets, asked, rows = cells.model, [], [], 0
    for query in queries:
        literal = as_literal(query.formula)
        assert literal
        atom, sign = literal
        (subject,) = (term for term in atom.terms if term.type not in model.expanded)
        population, variables = model.problem.populations[subject.type], free_variables(atom)
        objects = np.arange(min(population.size, len(population.objects) + 1))
        if isinstance(subject, Constant):
            objects = np.array([model.numbering.of(subject.type, subject.name)])
        codes = cells.observed[subject.type,].codes[own_kinds(cells, subject.type, objects)]
        certain = np.array([FALSE if not t else -1 if f else TRUE for t, f in model.observations])
        certain[model.conditions] = -1
        found = [np.zeros((len(variables) + 1, 0), np.int64)]
        for own, column in zip(model.locals[subject.type,].atoms, codes.T, strict=True):
            if (binding := _binding(atom, own)) is not None:
                literals = certain[column] ^ (not sign)
                is_open = literals < 0
                literals[is_open] = 2 * (1 + rows + np.arange(is_open.sum()))
                targets.append(Target(subject.type, (own, sign), objects[is_open]))
                rows += int(is_open.sum())
                columns = [
                    objects
                    if v == subject
                    else np.full(len(objects), model.numbering.of(v.type, binding[v].name))
                    for v in variables
                ]
                found.append(np.stack([*columns, literals]))
        table = np.concatenate(found, axis=1)
        *columns, literals = table[:, sorted_rows(list(table[:-1]), table.shape[1])]
        asked.append(Asked(columns, literals))
    return targets, asked


def _binding(pattern: Atom, own: Atom) -> dict[Term, Term] | None:
    binding: dict[Term, Term] = {}
    if pattern.predicate != own.predicate:
        return None
    for term, value in zip(pattern.terms, own.terms, strict=True):
        wanted = binding.setdefault(term, value) if isinstance(term, Variable) else term
        if isinstance(value, Constant) and wanted != value:
            return None
    return binding
