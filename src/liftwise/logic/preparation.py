"""Rewrite formulas with the sizes in view, before they become clauses.

Variables over chosen small types are expanded, empty types vanish, and quantifiers move inwards.
Afterwards every variable ranges over at least one object.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from math import comb, prod

from liftwise.limits import Budget
from liftwise.logic.declarations import exactly_one
from liftwise.logic.formulas import (
    FALSE,
    TRUE,
    Among,
    And,
    Bounds,
    Constant,
    Counting,
    Exists,
    Formula,
    Iff,
    Not,
    Or,
    Term,
    Variable,
    free_variables,
    rebuild,
    subformulas,
    substitute,
    sum_range,
)
from liftwise.logic.normal_forms import comparison, join, negation, quantified
from liftwise.logic.problem import Problem

SMALL_TYPE = 64
"""The most objects for which a type is expanded: exactly-one takes a clause for each pair."""


def small_types(problem: Problem) -> set[str]:
    small = {name for name in problem.populations if problem.size(name) <= SMALL_TYPE}
    return small - problem.order_types()


def choose_expansions(problem: Problem) -> set[str]:
    """Types to expand: small exactly-one arguments, and small sides of an evidence table."""
    expanded = set()
    for name, predicate in problem.predicates.items():
        values = [predicate.types[position] for position in predicate.exactly_one]
        # Unnamed values are alike, so counting them is cheaper unless they are few.
        unnamed = sum(problem.populations[value].unnamed for value in values)
        is_own_type = len(set(predicate.types)) < len(predicate.types)
        if prod(map(problem.size, values)) <= SMALL_TYPE and unnamed <= (0 if is_own_type else 12):
            expanded.update(values)
        if len(set(predicate.types)) == 2 and name in problem.facts:
            # Has(page, word) over a few words is then unary evidence on the pages.
            small, large = sorted(set(predicate.types), key=lambda t: (problem.size(t), t))
            if problem.size(small) <= len(problem.objects(large)) // 4:
                expanded.add(small)
    return expanded & small_types(problem)


def narrowing_expansions(problem: Problem) -> set[str]:
    """Further small types whose expansion brings every rule down to two variables at a time."""
    chosen = choose_expansions(problem)
    by_size = sorted(small_types(problem), key=lambda name: (problem.size(name), name))
    formulas = [rule.constrained for rule in problem.rules]
    formulas += [exactly_one(p) for p in problem.predicates.values() if p.exactly_one]
    for part in (part for formula in formulas for part in subformulas(formula)):
        types = [variable.type for variable in free_variables(part)]
        for name in by_size:
            if name in types and sum(kind not in chosen for kind in types) > 2:
                chosen.add(name)
    return chosen


class Preparer:
    def __init__(self, problem: Problem, expanded: set[str], budget: Budget) -> None:
        self.problem = problem
        self.budget = budget
        self.expanded = expanded | {t for t in problem.populations if not problem.size(t)}

    def instances(self, formula: Formula) -> Iterator[tuple[Formula, tuple[Variable, ...]]]:
        """The simplified instances of a rule, each with the free variables that it still has."""
        variables = free_variables(formula)
        for binding in self._bindings(variables):
            kept = tuple(variable for variable in variables if variable not in binding)
            yield self._simplify(substitute(formula, binding)), kept

    def _bindings(self, variables: Sequence[Variable]) -> Iterator[Mapping[Variable, Term]]:
        """Every way to replace those variables whose types are expanded."""
        chosen = [variable for variable in variables if variable.type in self.expanded]
        self.budget.reserve(2000 * self._witnesses(chosen), "expanding a rule over its small types")
        objects = [self.problem.populations[variable.type].everybody() for variable in chosen]
        for names in product(*objects):
            self.budget.check("expanding a rule over its small types")
            yield {v: Constant(name, v.type) for v, name in zip(chosen, names, strict=True)}

    def _simplify(self, formula: Formula) -> Formula:
        if isinstance(formula, Among):
            return comparison(formula)
        if isinstance(formula, Counting):
            return self._counting(formula)
        if isinstance(formula, Exists):
            cases = []
            for binding in self._bindings(formula.variables):
                case = self._simplify(substitute(formula.body, binding))
                for variable in reversed(formula.variables):
                    case = quantified(variable, case)
                cases.append(case)
            return join(Or, cases)
        formula = rebuild(formula, self._simplify)
        if isinstance(formula, Not):
            return negation(formula.body)
        if isinstance(formula, And | Or):
            return join(type(formula), formula.parts)
        if isinstance(formula, Iff):
            for known, other in (formula.parts, formula.parts[::-1]):
                if known in (TRUE, FALSE):
                    return other if known == TRUE else negation(other)
        return formula

    def _counting(self, formula: Counting) -> Formula:
        bounds = formula.bounds
        terms: list[tuple[int, Exists]] = []
        for coefficient, part in formula.terms():
            kept = tuple(v for v in part.variables if v.type not in self.expanded)
            for binding in self._bindings(part.variables):
                body = self._simplify(substitute(part.body, binding))
                if body == TRUE and bounds:
                    bounds = bounds.less(coefficient * self._witnesses(kept))
                elif body != FALSE and coefficient:
                    terms.append((coefficient, Exists(kept, body)))
        parts, coefficients = tuple(part for _, part in terms), tuple(c for c, _ in terms)
        if bounds is None:
            return Counting(parts, coefficients, None)
        ends = [coefficient * self._witnesses(part.variables) for coefficient, part in terms]
        low, high = sum_range(ends)
        possible = bounds.clipped(low, high)
        if possible is None or possible == (low, high):
            return TRUE if possible else FALSE
        least, most = possible
        if set(coefficients) == {1}:
            if possible in ((0, 0), (1, high)):
                some = join(Or, [self._simplify(part) for part in parts])
                return some if least else negation(some)
            is_finite = not any(part.variables for part in parts)
            is_short = least <= 1 and most in (1, high)
            if is_finite and (is_short or len(free_variables(Or(parts))) > 1):
                options = [part.body for part in parts]
                return join(
                    And,
                    [self._at_least(least, options), negation(self._at_least(most + 1, options))],
                )
        bounds = Bounds(None if least == low else least, None if most == high else most)
        return Counting(parts, coefficients, bounds)

    def _witnesses(self, variables: Sequence[Variable]) -> int:
        return prod(self.problem.size(variable.type) for variable in variables)

    def _at_least(self, count: int, options: Sequence[Formula]) -> Formula:
        self.budget.reserve(2000 * count * comb(len(options), count), "expanding a count")
        return join(Or, [join(And, chosen) for chosen in combinations(options, count)])
