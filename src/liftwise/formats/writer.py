"""Write a model as `.mln` text that reads back to the same model."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal

from liftwise.logic.formulas import (
    TRUE,
    Among,
    And,
    Atom,
    Bounds,
    Call,
    Constant,
    Counting,
    Exists,
    Formula,
    Iff,
    Not,
    Or,
    Term,
    Variable,
    constant_text,
    negate,
)
from liftwise.logic.model import Model, Predicate, Rational, Rule, Type
from liftwise.logic.operations import OPERATIONS

_QUANTIFIER, _IFF, _IMPLIES, _OR, _AND, _OPERAND = range(6)  # How tightly each binds.
_KEYWORDS = {
    "v",
    "in",
    "not",
    "where",
    "exist",
    "exists",
    "forall",
    "open",
    "closed",
    "weight",
    "order",
}
_TESTS = {"<", "<=", ">", ">="}
_OPPOSITES = {"=": "!=", "<=": ">", ">=": "<"}


def number_text(number: Rational) -> str:
    """Numbers in models are decimals, so the division ends."""
    context = Context(prec=20_000)
    return str(context.divide(Decimal(number.numerator), Decimal(number.denominator))).lower()


def declarations(model: Model) -> Iterator[str]:
    yield from (
        _type(kind) for kind in model.types.values() if kind.listed or kind.size is not None
    )
    for name, predicate in model.predicates.items():
        marked = [t + "!" * (i in predicate.exactly_one) for i, t in enumerate(predicate.types)]
        yield f"{name}({', '.join(marked)})" if marked else name
        yield from _properties(predicate)
    yield from (f"{f.result} {f.name}({', '.join(f.types)})" for f in model.functions.values())
    yield from (f"{'closed' if closed else 'open'} {name}" for name, closed in model.closed.items())


def _type(kind: Type) -> str:
    words, numbers = [kind.name, "="], kind.objects.integers
    words += [] if kind.size is None else [str(kind.size)]
    if numbers and not kind.objects.prefix:
        words.append(f"{{{numbers[0]}, ..., {numbers[-1]}}}")
    elif kind.listed:
        words.append(f"{{{', '.join(map(constant_text, kind.objects))}}}")
    return " ".join(words)


def _properties(predicate: Predicate) -> Iterator[str]:
    if predicate.weights:
        yield f"weight {predicate.name} {' '.join(map(number_text, predicate.weights))}"
    if order := predicate.order:
        distance = f" {order.distance}" * (order.kind == "predecessor")
        yield f"order {predicate.name} {order.kind}{distance}"


def rule_text(rule: Rule) -> str:
    """Without its weight or its full stop."""
    writer = _Writer()
    if rule.where is None:
        return writer.formula(rule.formula, _QUANTIFIER)
    return f"{writer.formula(rule.formula, _IFF)} where {writer.formula(rule.where, _IFF)}"


class _Writer:
    def __init__(self) -> None:
        self._names: dict[Variable, str] = {}

    def formula(self, formula: Formula, context: int) -> str:
        text, binding = self._spelt(formula)
        return text if binding >= context else f"({text})"

    def _spelt(self, formula: Formula) -> tuple[str, int]:
        negated = isinstance(formula, Not)
        body = formula.body if isinstance(formula, Not) else formula
        if isinstance(body, Among):
            return self._comparison(body, negated), _AND
        if isinstance(body, Counting):
            return self._counting(body, negated)
        if isinstance(body, Exists) and (not negated or isinstance(body.body, Not)):
            inner = negate(body.body) if negated else body.body
            return self._quantified("FORALL" if negated else "EXIST", body, inner), _QUANTIFIER
        if negated:
            return f"!{self.formula(body, _OPERAND)}", _OPERAND
        if isinstance(body, Atom):
            terms = ", ".join(map(self._term, body.terms))
            return f"{body.predicate}({terms})" if terms else body.predicate, _OPERAND
        assert isinstance(body, And | Or | Iff)
        if len(body.parts) == 1:
            return self._spelt(body.parts[0])
        first, *rest = body.parts
        if isinstance(body, Or) and isinstance(first, Not) and len(rest) == 1:
            return f"{self.formula(first.body, _OR)} => {self.formula(rest[0], _OR)}", _IMPLIES
        sign, binding = {And: (" ^ ", _AND), Or: (" v ", _OR), Iff: (" <=> ", _IFF)}[type(body)]
        return sign.join(self.formula(part, min(binding + 1, _AND)) for part in body.parts), binding

    def _quantified(self, word: str, quantified: Exists, body: Formula) -> str:
        variables = ", ".join(map(self._term, quantified.variables))
        return f"{word} {variables} {self.formula(body, _QUANTIFIER)}"

    def _comparison(self, among: Among, negated: bool) -> str:
        first, *others = among.terms
        if isinstance(first, Call) and first.name in OPERATIONS and OPERATIONS[first.name].is_test:
            text = self._term(first)
            return "!" * negated + text if negated or first.name not in _TESTS else text[1:-1]
        if len(others) == 1:
            return f"{self._term(first)} {'!=' if negated else '='} {self._term(others[0])}"
        options = ", ".join(map(self._term, others))
        return f"{self._term(first)} {'not in' if negated else 'in'} {{{options}}}"

    def _counting(self, counting: Counting, negated: bool) -> tuple[str, int]:
        assert counting.bounds
        least, most = counting.bounds
        if least is not None and most is not None and least != most:
            ends = (
                Counting(counting.parts, counting.coefficients, b)
                for b in (Bounds(least), Bounds(None, most))
            )
            return self._spelt(Not(And(tuple(ends))) if negated else And(tuple(ends)))
        sign, bound = (
            ("=", least) if least == most else ("<=", most) if least is None else (">=", least)
        )
        sign = _OPPOSITES[sign] if negated else sign
        (coefficient, first), *others = counting.terms()
        if coefficient == 1 and not others and first.variables and first.body != TRUE:
            return self._quantified(f"EXIST{sign}{bound}", first, first.body), _QUANTIFIER
        sizes = " ".join(
            f"{'-' if amount < 0 else '+'} {abs(amount)} * "
            f"|{part.body.predicate if isinstance(part.body, Atom) else part.variables[0].type}|"
            for amount, part in counting.terms()
        )
        return f"({sizes.removeprefix('+ ')} {sign} {bound})", _OPERAND

    def _term(self, term: Term) -> str:
        if isinstance(term, Constant):
            return constant_text(term.name)
        if isinstance(term, Variable):
            return self._names.get(term) or self._new_name(term)
        terms = list(map(self._term, term.terms))
        if term.name[0].isalpha():
            return f"{term.name}({', '.join(terms)})"
        return f"({f' {term.name} '.join(terms)})"

    def _new_name(self, variable: Variable) -> str:
        name = re.sub(r"[^\w']", "", variable.name.partition("#")[0])
        name = name[:1].lower() + name[1:]
        name = name if name[:1].islower() else f"x{name}"
        while name.lower() in _KEYWORDS or name in self._names.values():
            name += "'"
        self._names[variable] = name
        return name
