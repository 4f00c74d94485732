"""Give every term of a formula its type, or say which use contradicts which."""

from collections.abc import Mapping
from dataclasses import replace

from liftwise.errors import InputError, Source
from liftwise.logic.formulas import (
    TRUE,
    Among,
    And,
    Atom,
    Constant,
    Exists,
    Formula,
    Not,
    Or,
    Term,
    Variable,
    children,
    free_variables,
    rebuild,
    subformulas,
)
from liftwise.logic.model import Model, Rule, check_arity


def typecheck(formula: Formula, model: Model, source: Source) -> Formula:
    """The formula with declared predicate names, typed terms and bound variables named apart."""
    return _Checker(model, source).check(formula)


def typecheck_rule(rule: Rule, model: Model) -> Rule:
    if rule.where is None:
        return replace(rule, formula=typecheck(rule.formula, model, rule.source))
    for part in subformulas(rule.where):
        if not isinstance(part, Among | And | Or | Not):
            fix = "Use =, !=, in and not in, joined by !, ^ and v."
            raise InputError(
                "a constraint can only compare variables and constants", rule.source, fix
            )
    if strangers := set(free_variables(rule.where)) - set(free_variables(rule.formula)):
        name = min(variable.name for variable in strangers)
        cause = f"the constraint is on {name}, which is not a free variable of the formula"
        raise InputError(
            cause, rule.source, "Correct the name, or put a constant in double quotes."
        )
    formula, where = children(typecheck(And((rule.formula, rule.where)), model, rule.source))
    return replace(rule, formula=formula, where=where)


def _spelling(term: Term) -> str:
    return term.name.partition("#")[0] if isinstance(term, Variable) else term.name


class _Checker:
    def __init__(self, model: Model, source: Source) -> None:
        self.model = model
        self.source = source
        self.binders = 0
        self.types: dict[Variable, tuple[str, str]] = {}  # The type, and the use that gave it.

    def check(self, formula: Formula) -> Formula:
        formula = self._resolve(formula, {})
        comparisons = [part for part in subformulas(formula) if isinstance(part, Among)]
        known = -1
        while known < len(self.types):
            known = len(self.types)
            for comparison in comparisons:
                self._spread(comparison)
        return self._annotate(formula)

    def _resolve(self, formula: Formula, scope: Mapping[Term, Variable]) -> Formula:
        if isinstance(formula, Among):
            return Among(tuple(scope.get(term, term) for term in formula.terms))
        if isinstance(formula, Atom):
            predicate = self.model.predicate(formula.predicate, self.source)
            check_arity(predicate, len(formula.terms), self.source)
            terms = tuple(scope.get(term, term) for term in formula.terms)
            for term, type_name in zip(terms, predicate.types, strict=True):
                self._learn(term, type_name, predicate.name)
            return Atom(predicate.name, terms)
        if isinstance(formula, Exists) and not formula.variables:
            return self._size(formula.body)
        if isinstance(formula, Exists):
            # A quantifier may reuse a name, even at another type.
            self.binders += 1
            fresh = {v: Variable(f"{v.name}#{self.binders}") for v in formula.variables}
            inner: dict[Term, Variable] = {**scope}
            inner.update(fresh.items())
            body = self._resolve(formula.body, inner)
            return replace(formula, variables=tuple(fresh.values()), body=body)
        return rebuild(formula, lambda part: self._resolve(part, scope))

    def _size(self, named: Formula) -> Exists:
        """Spell out the size of a predicate or a type as a number of witnesses."""
        assert isinstance(named, Atom)
        name = named.predicate
        is_type = name in self.model.types and name not in self.model.predicates
        types = (name,) if is_type else self.model.predicate(name, self.source).types
        self.binders += 1
        variables = tuple(Variable(f"x{i}#{self.binders}") for i in range(len(types)))
        for variable, type_name in zip(variables, types, strict=True):
            self._learn(variable, type_name, name)
        return Exists(variables, TRUE if is_type else self._resolve(Atom(name, variables), {}))

    def _learn(self, term: Term, type_name: str, use: str) -> None:
        if isinstance(term, Variable):
            first, first_use = self.types.setdefault(term, (type_name, use))
            if first != type_name:
                raise InputError(
                    f"the variable {_spelling(term)} has type {first} in {first_use} "
                    f"but type {type_name} in {use}",
                    self.source,
                    "Use a variable for each type, or correct a declaration.",
                )

    def _spread(self, comparison: Among) -> None:
        for term in comparison.terms:
            if isinstance(term, Variable) and term in self.types:
                for other in comparison.terms:
                    self._learn(other, self.types[term][0], f"a comparison with {_spelling(term)}")
                return

    def _type_of(self, terms: tuple[Term, ...]) -> str:
        """The type that some compared terms share."""
        for term in terms:
            if isinstance(term, Variable) and term in self.types:
                return self.types[term][0]
        named = [term.name for term in terms if isinstance(term, Constant)]
        types = self.model.types.values()
        fitting = [kind for kind in types if any(name in kind.objects for name in named)]
        if len(fitting or types) != 1:
            raise InputError(
                f"cannot tell the type of {_spelling(terms[0])}",
                self.source,
                "Use it as an argument of a predicate, or remove it.",
            )
        return next(iter(fitting or types)).name

    def _annotate(self, formula: Formula) -> Formula:
        if isinstance(formula, Atom):
            pairs = zip(formula.terms, self.model.predicates[formula.predicate].types, strict=True)
            return replace(formula, terms=tuple(type(t)(t.name, kind) for t, kind in pairs))
        if isinstance(formula, Among):
            kind = self._type_of(formula.terms)
            for term in formula.terms:
                self._learn(term, kind, "a comparison")
            return Among(tuple(type(term)(term.name, kind) for term in formula.terms))
        formula = rebuild(formula, self._annotate)
        if isinstance(formula, Exists):
            variables = tuple(Variable(v.name, self._type_of((v,))) for v in formula.variables)
            return replace(formula, variables=variables)
        return formula
