"""Put a model's rules into a network. Rules that differ only in constants share their joins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftwise.errors import blaming
from liftwise.ground.grounding.builder import Builder
from liftwise.ground.grounding.groundings import Groundings, Piece
from liftwise.ground.grounding.joins import Condition, Database, variables_of
from liftwise.ground.network import TRUE, LazyRule
from liftwise.ground.numbering import Numbering
from liftwise.logic.arrays import Integers
from liftwise.logic.formulas import (
    Atom,
    Constant,
    Exists,
    Formula,
    Term,
    Variable,
    free_variables,
    negate,
    pattern_of,
    rebuild,
    subformulas,
)
from liftwise.logic.model import Factor, Rule, log_size

LAZY_FROM = 1_000_000
"""Groundings of one conjunction, from which they are visited when needed and never listed."""
LAZY_GAIN = 8
"""How many times smaller than that list the tables of a lazy rule must be."""
RULE_TYPE = "the rules"  # No user's type has a space.
_RULE = Variable("the rule", RULE_TYPE)


class RuleGrounder:
    def __init__(
        self,
        numbering: Numbering,
        database: Database,
        groundings: Groundings,
        builder: Builder,
        needs_constants: bool,
        allows_lazy: bool,
    ) -> None:
        """`needs_constants` keeps the weights that all worlds share."""
        self._numbering, self._database, self._groundings = numbering, database, groundings
        self._builder = builder
        self._needs_constants, self._allows_lazy = needs_constants, allows_lazy
        self.lazy_factors: list[tuple[int, int]] = []
        """The factor and the power of each lazy rule."""

    def add(self, rules: Sequence[Rule]) -> None:
        alike: dict[tuple[Formula, bool], list[tuple[Rule, list[Constant]]]] = defaultdict(list)
        for rule in rules:
            if rule.factor and not rule.factor.scale:
                rule = Rule(negate(rule.constrained), rule.source)
            if rule.factor != Factor():
                template, constants = _template(rule.constrained)
                alike[template, rule.factor is None].append((rule, constants))
        for (template, _), members in alike.items():
            with blaming(members[0][0].source):
                if len(members) > 2 and members[0][1]:
                    self._add_together(template, members)
                else:
                    for rule, _ in members:
                        self._add(rule.constrained, [rule], ())

    def _add_together(self, template: Formula, members: list[tuple[Rule, list[Constant]]]) -> None:
        rows = [[self._numbering.of(c.type, c.name) for c in constants] for _, constants in members]
        columns = [*np.array(rows).T, np.arange(len(rows))]
        relation = self._database.add(columns, np.full(len(rows), TRUE), None)
        terms = (*(_parameter(i, c) for i, c in enumerate(members[0][1])), _RULE)
        self._add(template, [rule for rule, _ in members], [Condition(relation, terms, True)])

    def _add(self, formula: Formula, rules: list[Rule], guard: Sequence[Condition]) -> None:
        builder, kept = self._builder, [_RULE] if guard else []
        counted = [v for v in free_variables(formula) if v not in variables_of(guard, ())]
        factors = np.array([builder.factor(rule.factor) for rule in rules if rule.factor], int)
        if len(factors):
            constant, pieces = self._groundings.number_true(formula, counted, kept, guard)
            builder.weigh(np.zeros((len(rules), 0), int), factors, np.ones_like(factors), constant)
        else:
            pieces = self._groundings.where_false(formula, counted, guard)
        for piece in pieces:
            is_open = any(part.relation and part.relation.open for part in piece.conditions)
            if len(factors) and not (is_open or self._needs_constants):
                continue
            if is_open and not guard and self._add_lazily(formula, piece, factors):
                continue
            found = self._groundings.matches(piece.conditions, kept)
            if len(factors):
                chosen = found.kept[0] if guard else np.zeros_like(found.counts)
                builder.weigh(found.literals, factors[chosen], found.counts, piece.power)
            else:
                builder.forbid(builder.conjunctions(found.literals))

    def _add_lazily(self, formula: Formula, piece: Piece, factors: Integers) -> bool:
        conditions, ways = piece.conditions, self._groundings.ways
        variables = variables_of(conditions, ())
        rows = self._database.forecast(conditions, ())
        tables = sum(ways(condition.variables) for condition in conditions)
        is_dense = rows >= max(LAZY_FROM, LAZY_GAIN * tables, ways(variables) // 20)
        is_flat = not any(isinstance(part, Exists) for part in subformulas(formula))
        if not (self._allows_lazy and is_dense and is_flat and variables):
            return False
        strides = np.zeros((len(conditions), len(variables)), np.int64)
        for row, condition in zip(strides, conditions, strict=True):
            for position, variable in enumerate(own := condition.variables):
                row[variables.index(variable)] = ways(own[position + 1 :])
        log = -np.inf
        if len(factors):
            scale, exponent = self._builder.factors[factors[0]]
            log = (log_size(scale) + float(exponent)) * piece.power
        sizes = np.array([ways([variable]) for variable in variables])
        literals = tuple(map(self._groundings.table, conditions))
        self._builder.lazy.append(LazyRule(sizes, strides, literals, log, len(self.lazy_factors)))
        self.lazy_factors.append((int(factors[0]), piece.power) if len(factors) else (0, 0))
        return True


def _parameter(number: int, constant: Constant) -> Variable:
    return Variable(f"constant {number}", constant.type)


def _template(formula: Formula) -> tuple[Formula, list[Constant]]:
    """The formula with a variable for each constant of an atom that no quantifier covers."""
    constants: list[Constant] = []

    def lifted(term: Term) -> Term:
        if not isinstance(term, Constant):
            return term
        constants.append(term)
        return _parameter(len(constants) - 1, term)

    def visit(part: Formula) -> Formula:
        if isinstance(part, Atom):
            return replace(part, terms=tuple(map(lifted, part.terms)))
        return part if isinstance(part, Exists) else rebuild(part, visit)

    return visit(pattern_of(formula)), constants
