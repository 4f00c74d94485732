"""Replace the calls in a formula with new variables and computed predicates.

`P(f(x))` becomes `P(y)` under the guard `F(x, y)`. At most one y passes the guard, so groundings
and witnesses keep their numbers. Where none passes, the grounding or the witness does not exist.
"""

from dataclasses import dataclass, field, replace

from liftwise.errors import Source
from liftwise.logic.formulas import (
    TRUE,
    Among,
    And,
    Atom,
    Call,
    Exists,
    Formula,
    Term,
    Variable,
    as_literal,
    calls_in,
    free_variables,
    negate,
    rebuild,
    variables_in,
)
from liftwise.logic.model import Rule
from liftwise.logic.queries import Query
from liftwise.logic.tabulation import Tables, Use

_FEW_ROWS = 100_000


def reduced_rule(rule: Rule, tables: Tables) -> Rule:
    whole = rule.constrained
    if not calls_in(whole):
        return rule
    # A grounding has an effect if it satisfies a soft rule, or breaks a hard one.
    effective = _Reducer(tables, rule.source).within(whole if rule.factor else negate(whole)).body
    return replace(rule, formula=effective if rule.factor else negate(effective), where=None)


def reduced_query(query: Query, tables: Tables) -> Query:
    if not calls_in(query.formula):
        return query
    reduced = _Reducer(tables, query.source).within(query.formula)
    formula = reduced if reduced.variables else reduced.body
    if as_literal(formula) and not as_literal(query.formula):
        formula = And((formula,))  # A lone literal would be reported under its table's name.
    return replace(query, formula=formula)


@dataclass
class _Scope:
    """A quantifier, or the whole formula."""

    body: Formula
    variables: list[Variable]
    guards: list[Formula] = field(default_factory=list)
    values: dict[tuple[Call, str], Variable] = field(default_factory=dict)


class _Reducer:
    def __init__(self, tables: Tables, source: Source) -> None:
        self._tables = tables
        self._source = source
        self._scopes: list[_Scope] = []
        self._made = 0

    def within(self, body: Formula, variables: tuple[Variable, ...] = ()) -> Exists:
        """The body with its guards, under these variables and the new ones."""
        self._scopes.append(scope := _Scope(body, list(variables)))
        body = self._reduce(body)
        self._scopes.pop()
        return Exists(tuple(scope.variables), And((*scope.guards, body)) if scope.guards else body)

    def _reduce(self, formula: Formula) -> Formula:
        if isinstance(formula, Exists):
            return self.within(formula.body, formula.variables)
        if isinstance(formula, Atom):
            kinds = self._tables.declared[formula.predicate].types
            return replace(formula, terms=tuple(map(self._plain, formula.terms, kinds)))
        if isinstance(formula, Among):
            return self._comparison(formula)
        return rebuild(formula, self._reduce)

    def _scope_of(self, variables: tuple[Variable, ...]) -> _Scope:
        """The innermost one that binds any of the variables."""
        binding = (s for s in reversed(self._scopes) if set(variables) & set(s.variables))
        return next(binding, self._scopes[0])

    def _use(self) -> Use:
        return Use(self._source, And(tuple(scope.body for scope in self._scopes)))

    def _plain(self, term: Term, kind: str) -> Term:
        if not isinstance(term, Call):
            return term
        if not (variables := variables_in([term])):
            return self._tables.constant(term, kind, self._source)
        scope = self._scope_of(variables)
        if (term, kind) not in scope.values:
            self._made += 1
            value = scope.values[term, kind] = Variable(f"value#{self._made}#", kind)
            scope.variables.append(value)
            scope.guards.append(self._tables.comparison(Among((term, value)), self._use())[0])
        return scope.values[term, kind]

    def _comparison(self, comparison: Among) -> Formula:
        if self._is_smaller_by_value(comparison):
            comparison = Among(tuple(map(self._by_value, comparison.terms)))
        comparison = Among(tuple(map(self._folded, comparison.terms)))
        if not calls_in(comparison):
            return comparison
        holds, defined = self._tables.comparison(comparison, self._use())
        if defined != TRUE:
            self._scope_of(free_variables(defined)).guards.append(defined)
        return holds

    def _folded(self, term: Term) -> Term:
        """`x = mother(Bo)` needs no table."""
        return self._plain(term, term.type) if term.type and not variables_in([term]) else term

    def _is_smaller_by_value(self, comparison: Among) -> bool:
        """`age(x) < age(y)` is better tabulated over ages than over many pairs of people."""
        variables = free_variables(comparison)
        if len(variables) < 2 or any(isinstance(term, Variable) for term in comparison.terms):
            return False
        values = [Variable("", call.type) for call in calls_in(comparison) if call.type]
        if not values or self._tables.row_count(variables) <= _FEW_ROWS:
            return False
        if all(term.type for term in comparison.terms):
            return True  # A plain equality of the values is left.
        are_named = not any(self._tables.populations[value.type].unnamed for value in values)
        return are_named and self._tables.row_count(values) < self._tables.row_count(variables)

    def _by_value(self, term: Term) -> Term:
        if isinstance(term, Call) and not term.type:
            return replace(term, terms=tuple(map(self._by_value, term.terms)))
        return self._plain(term, term.type)
