"""Give every term of a formula its type, or say which use contradicts which."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from liftwise.errors import InputError, Source
from liftwise.logic.formulas import (
    TRUE,
    Among,
    And,
    Atom,
    Call,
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
from liftwise.logic.model import Function, Model, Predicate, Rule, check_arity
from liftwise.logic.operations import OPERATIONS, passes


def typecheck(formula: Formula, model: Model, source: Source) -> Formula:
    """The formula with declared predicate names, typed terms and bound variables named apart."""
    return _Checker(model, source).check(formula)


def typecheck_rule(rule: Rule, model: Model) -> Rule:
    checked = _with_types(rule, model)
    if not rule.per_constant:
        return checked
    free = {variable.name: variable for variable in free_variables(checked.formula)}
    for marked in rule.per_constant:
        if marked.name not in free:
            cause = f"+{marked.name} marks a quantified variable"
            raise InputError(cause, rule.source, "Only a free variable can have a weight each.")
    return replace(checked, per_constant=tuple(free[v.name] for v in rule.per_constant))


def _with_types(rule: Rule, model: Model) -> Rule:
    if rule.where is None:
        return replace(rule, formula=typecheck(rule.formula, model, rule.source))
    for part in subformulas(rule.where):
        if not isinstance(part, Among | And | Or | Not) and not _is_built_in_atom(part, model):
            fix = "Use =, !=, <, <=, >, >=, in and not in, joined by !, ^ and v."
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


def _is_built_in_atom(formula: Formula, model: Model) -> bool:
    """A model's own declaration hides a built-in of the same name."""
    if not isinstance(formula, Atom):
        return False
    name = formula.predicate
    is_test = name == "equals" or (name in OPERATIONS and OPERATIONS[name].is_test)
    return is_test and name.casefold() not in map(str.casefold, model.predicates)


def _is_built_in(term: Term) -> bool:
    return isinstance(term, Call) and not term.type


def _operands(terms: Sequence[Term]) -> Iterator[Term]:
    """What the built-ins among these terms work on, and the other terms themselves."""
    for term in terms:
        yield from _operands(term.terms) if isinstance(term, Call) and not term.type else [term]


def _spelling(term: Term) -> str:
    return term.name.partition("#")[0] if isinstance(term, Variable) else term.name


class _Checker:
    def __init__(self, model: Model, source: Source) -> None:
        self.model = model
        self.source = source
        self.binders = 0
        self.types: dict[Variable, tuple[str, str]] = {}  # The type, and the use that gave it.
        self.hints: list[tuple[list[Term], str]] = []
        """The operands of each built-in, with the type of the place that it fills, if any."""

    def check(self, formula: Formula) -> Formula:
        formula = self._resolve(formula, {})
        comparisons = [part.terms for part in subformulas(formula) if isinstance(part, Among)]
        self.hints += [(list(_operands(c)), "") for c in comparisons if any(map(_is_built_in, c))]
        equalities = [terms for terms in comparisons if not any(map(_is_built_in, terms))]
        known = -1
        while known < len(self.types) or self._follow_hint():
            known = len(self.types)
            for terms in equalities:
                self._spread(terms)
        return self._annotate(formula)

    def _follow_hint(self) -> bool:
        """Built-ins may mix types, so they only suggest one to a variable that has none."""
        for last_resort in "", "int" if "int" in self.model.types else "":
            for operands, place in self.hints:
                kind = place or next(filter(None, map(self._known_type, operands)), last_resort)
                untyped = [t for t in operands if isinstance(t, Variable) and t not in self.types]
                if kind and untyped:
                    self._learn(untyped[0], kind, "a built-in")
                    return True
        return False

    def _resolve(self, formula: Formula, scope: Mapping[Term, Variable]) -> Formula:
        if isinstance(formula, Among):
            first, *options = terms = tuple(self._term(term, scope) for term in formula.terms)
            if len(options) > 1 and any(isinstance(term, Call) for term in terms):
                return Or(tuple(Among((first, option)) for option in options))
            return Among(terms)
        if isinstance(formula, Atom) and _is_built_in_atom(formula, self.model):
            name, terms = formula.predicate, formula.terms
            self._check_operands(name, 2, len(terms))
            terms = tuple(self._term(term, scope) for term in terms)
            return Among(terms) if name == "equals" else passes(name, terms)
        if isinstance(formula, Atom):
            predicate = self.model.predicate(formula.predicate, self.source)
            return Atom(predicate.name, self._arguments(predicate, formula.terms, scope))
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

    def _term(self, term: Term, scope: Mapping[Term, Variable]) -> Term:
        if not isinstance(term, Call):
            return scope.get(term, term)
        operation = None if term.name in self.model.functions else OPERATIONS.get(term.name)
        if operation is None or (operation.is_test and term.name.isalpha()):
            function = self.model.function(term.name, self.source)
            return Call(term.name, self._arguments(function, term.terms, scope), function.result)
        self._check_operands(term.name, operation.arity, len(term.terms))
        return Call(term.name, tuple([self._term(inner, scope) for inner in term.terms]))

    def _check_operands(self, name: str, arity: int, found: int) -> None:
        if found != arity:
            cause = f"the built-in {name} takes {arity} argument{'s' * (arity != 1)}, not {found}"
            raise InputError(cause, self.source, f"For a {name} of your own, declare it.")

    def _arguments(
        self, declared: Predicate | Function, terms: Sequence[Term], scope: Mapping[Term, Variable]
    ) -> tuple[Term, ...]:
        check_arity(declared, len(terms), self.source)
        resolved = tuple([self._term(term, scope) for term in terms])
        for term, type_name in zip(resolved, declared.types, strict=True):
            self._learn(term, type_name, declared.name)
        return resolved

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
        if _is_built_in(term):
            self.hints.append((list(_operands([term])), type_name))
        elif isinstance(term, Call) and term.type != type_name:
            cause = f"{term.name} gives a value of type {term.type}, but {use} needs {type_name}"
            raise InputError(cause, self.source, "Correct the formula or a declaration.")
        elif isinstance(term, Variable):
            first, first_use = self.types.setdefault(term, (type_name, use))
            if first != type_name:
                raise InputError(
                    f"the variable {_spelling(term)} has type {first} in {first_use} "
                    f"but type {type_name} in {use}",
                    self.source,
                    "Use a variable for each type, or correct a declaration.",
                )

    def _known_type(self, term: Term) -> str:
        return self.types.get(term, ("",))[0] if isinstance(term, Variable) else term.type

    def _spread(self, terms: tuple[Term, ...]) -> None:
        for term in terms:
            if kind := self._known_type(term):
                for other in terms:
                    self._learn(other, kind, f"a comparison with {_spelling(term)}")
                return

    def _type_of(self, terms: tuple[Term, ...]) -> str:
        """The type that some compared terms share."""
        if known := next(filter(None, map(self._known_type, terms)), ""):
            return known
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

    def _typed(self, term: Term, kind: str = "") -> Term:
        if isinstance(term, Call):
            kinds = self.model.functions[term.name].types if term.type else [""] * len(term.terms)
            return replace(term, terms=tuple(map(self._typed, term.terms, kinds)))
        if isinstance(term, Variable):
            return Variable(term.name, kind or self._type_of((term,)))
        return Constant(term.name, kind)

    def _annotate(self, formula: Formula) -> Formula:
        if isinstance(formula, Atom):
            kinds = self.model.predicates[formula.predicate].types
            return replace(formula, terms=tuple(map(self._typed, formula.terms, kinds)))
        if isinstance(formula, Among):
            if any(map(_is_built_in, formula.terms)):
                return Among(tuple(map(self._typed, formula.terms)))
            kind = self._type_of(formula.terms)
            for term in formula.terms:
                self._learn(term, kind, "a comparison")
            return Among(tuple(self._typed(term, kind) for term in formula.terms))
        formula = rebuild(formula, self._annotate)
        if isinstance(formula, Exists):
            variables = tuple(Variable(v.name, self._type_of((v,))) for v in formula.variables)
            return replace(formula, variables=variables)
        return formula
