"""List the answers to a query from the probabilities of ground literals."""

import math
from collections.abc import Iterator, Sequence
from decimal import MIN_EMIN, Context, Decimal
from itertools import repeat

import numpy as np

from liftwise.arithmetic import Number
from liftwise.arithmetic.rounding import to_float, to_fraction
from liftwise.ground.grounding.grounder import Asked
from liftwise.ground.network import FALSE
from liftwise.ground.numbering import Numbering
from liftwise.logic.arrays import Floats, Integers
from liftwise.logic.formulas import Atom, Counting, Variable, as_literal, atom_text, free_variables
from liftwise.logic.groundings import groundings, object_text
from liftwise.logic.populations import display_name
from liftwise.logic.queries import Query
from liftwise.logic.results import Answer, Distribution, Probability


class Chances:
    """The probability of each literal: a log with an error, or else a certified number."""

    def __init__(self, literals: int, exact: bool) -> None:
        self.logs, self.errors = np.zeros(literals), np.zeros(literals)
        """An error is NaN where none is known."""
        self.logs[FALSE] = -np.inf
        self.numbers: dict[int, Number] = {}
        self.tallies: dict[int, dict[int, Probability]] = {}
        """By gate, and then by value."""
        self._exact = exact

    def set_certain(self, literals: Integers) -> None:
        self.logs[literals], self.logs[literals ^ 1] = 0, -np.inf
        if self._exact:
            self.numbers |= dict.fromkeys(literals.tolist(), 1)
            self.numbers |= dict.fromkeys((literals ^ 1).tolist(), 0)

    def rounded(self, number: Number) -> Probability:
        return Probability(*to_float(number), to_fraction(number) if self._exact else None)

    def of(self, literals: Integers) -> list[Probability]:
        """Equal figures share one object, since there are often few."""
        figures = self.logs[literals] + 1j * np.nan_to_num(self.errors[literals], nan=-1)
        _, firsts, places = np.unique(figures, return_index=True, return_inverse=True)
        distinct = probabilities(self.logs[literals[firsts]], self.errors[literals[firsts]])
        found = list(map(distinct.__getitem__, places.tolist()))
        for row, literal in enumerate(literals.tolist() if self.numbers else ()):
            if literal in self.numbers:
                found[row] = self.rounded(self.numbers[literal])
        return found


def probabilities(logs: Floats, errors: Floats) -> list[Probability]:
    logs = np.minimum(logs, 0)
    values = np.exp(logs).tolist()
    digits = list(map(repr, values))
    for row in np.flatnonzero((logs < -690) & (logs > -1e18)).tolist():
        digits[row] = str(Context(14, Emin=MIN_EMIN).exp(Decimal(logs[row]))).lower()
    bounds = [None if math.isnan(error) else error for error in errors.tolist()]
    return list(map(Probability, values, logs.tolist(), bounds, digits))


def relative_errors(logs: Floats, bounds: Floats) -> Floats:
    """Absolute errors, which even a probability that underflows has."""
    with np.errstate(over="ignore"):
        errors = np.exp(np.minimum(logs + bounds, 0)) * np.minimum(bounds + 2.0**-52, 1) + 5e-324
    return np.where(np.isinf(logs), 0, errors)


def answers(
    query: Query, asked: Asked, chances: Chances, numbering: Numbering
) -> Iterator[Answer | Distribution]:
    formula, problem = query.formula, numbering.problem
    if isinstance(formula, Counting) and formula.bounds is None:
        tally = chances.tallies[asked.literals[0] >> 1]
        values = {v + asked.shift: p for v, p in tally.items() if p.log != -math.inf}
        mean = math.fsum(value * chance.value for value, chance in values.items())
        yield Distribution(query.source.text, values, mean)
        return
    variables, literal = free_variables(formula), as_literal(formula)
    is_dense = not variables or (literal is not None and not query.by_name)
    objects, literals, counts = _rows(variables, asked, is_dense, numbering)
    if query.by_name:
        listed = np.flatnonzero(literals > FALSE)
        objects, literals = [column[listed] for column in objects], literals[listed]
        counts = counts and [counts[row] for row in listed]
    found, multiples = chances.of(literals), counts or repeat(None)
    spell = (lambda name: object_text(name, problem)) if literal else display_name
    names = [
        numbering.spelt(v.type, column, spell) for v, column in zip(variables, objects, strict=True)
    ]
    if literal:
        template = _template(*literal, variables, numbering)
        texts = map(template.format, *names) if names else [template.format()] * len(found)
        yield from map(Answer, texts, found, repeat(None), multiples)
    elif not variables:
        yield Answer(query.source.text, found[0])
    else:
        for chance, count, *row in zip(found, multiples, *names, strict=False):
            if chance.log != -math.inf:
                bindings = {v.name: name for v, name in zip(variables, row, strict=True)}
                yield Answer(query.source.text, chance, bindings, count)


def _rows(
    variables: Sequence[Variable], asked: Asked, is_dense: bool, numbering: Numbering
) -> tuple[list[Integers], Integers, list[int | None] | None]:
    """With unnamed objects, one row stands for all that differ only in them."""
    problem, objects, literals = numbering.problem, asked.objects, asked.literals
    if any(problem.populations[variable.type].unnamed for variable in variables):
        ends = [len(problem.objects(v.type)) + i for i, v in enumerate(variables)]
        is_early = np.all(
            [column <= end for column, end in zip(objects, ends, strict=True)], axis=0
        )
        keys = zip(*(column[is_early].tolist() for column in objects), strict=True)
        known = dict(zip(keys, literals[is_early].tolist(), strict=True))
        rows, counts = [], []
        for names, count in groundings(problem, variables):
            rows.append(tuple(map(numbering.of, (v.type for v in variables), names)))
            counts.append(count)
        literals = np.array([known.get(row, FALSE) for row in rows], np.int64)
        return list(np.array(rows, np.int64).reshape(-1, len(variables)).T), literals, counts
    if is_dense:
        table = np.full([problem.size(variable.type) for variable in variables], FALSE)
        if len(literals):
            table[tuple(objects)] = literals if variables else literals[0]
        objects, literals = (
            list(np.indices(table.shape).reshape(table.ndim, table.size)),
            table.ravel(),
        )
    return objects, literals, None


def _template(atom: Atom, sign: bool, variables: Sequence[Variable], numbering: Numbering) -> str:
    def escaped(text: str) -> str:
        return text.replace("{", "{{").replace("}", "}}")

    terms = (
        f"{{{variables.index(term)}}}"
        if isinstance(term, Variable)
        else escaped(object_text(term.name, numbering.problem))
        for term in atom.terms
    )
    return atom_text("!" * (not sign) + escaped(atom.predicate), terms)
