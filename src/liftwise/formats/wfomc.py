"""Read WFOMC's `.wfomcs` and its own `.mln`.

Both list rules, then one domain, then weights, size constraints and open-world evidence.
A predicate is declared by its first use.
"""

import re
from dataclasses import replace
from itertools import combinations

from liftwise.errors import InputError, Source
from liftwise.formats.files import Document
from liftwise.formats.formulas import FormulaParser
from liftwise.formats.sizes import SIGNS, size_constraint
from liftwise.formats.tokens import Lexicon, Tokens
from liftwise.limits import MAX_OBJECTS
from liftwise.logic.evidence import IS_FALSE, IS_TRUE, Evidence
from liftwise.logic.formulas import (
    And,
    Atom,
    Exists,
    Formula,
    Not,
    Or,
    Variable,
    compare,
    forall,
    free_variables,
    subformulas,
)
from liftwise.logic.model import Factor, Model, Objects, Order, Predicate, Rule, Type, check_arity
from liftwise.logic.typecheck import typecheck_rule

_LEXICON = Lexicon(
    comment=r"#[^\n]*",
    name=r"\w+",
    symbols=r"( ) [ ] { } , . : | = != < <= > >= + - * \forall \exists \exists_{",
    synonyms={"~": "!", "&": "^", "->": "=>", "<->": "<=>"},
)
_PREDECESSOR = re.compile(r"PRED([1-9][0-9]{0,17})?")


def read_wfomc(document: Document) -> Model:
    return _Reader(Tokens(document.text, document.name, _LEXICON), naming="letter").model()


def _order(name: str) -> Order | None:
    if match := _PREDECESSOR.fullmatch(name):
        return Order("predecessor", int(match[1] or 1))
    return {"LEQ": Order("linear"), "CIRCULAR_PRED": Order("circular")}.get(name)


class _Reader(FormulaParser):
    def model(self) -> Model:
        tokens, rules = self.tokens, []
        while not (tokens.at("name", "=") or tokens.at("end")):
            rules.append(self._rule())
        domain = self._domain()
        predicates: dict[str, Predicate] = {}
        for rule in rules:
            for atom in subformulas(rule.formula):
                if isinstance(atom, Atom) and atom.predicate not in predicates:
                    predicates[atom.predicate] = _declare(atom, domain.name, rule.source)
        model = Model({domain.name: domain}, predicates, naming="letter")
        evidence = Evidence({})
        while not tokens.at("end"):
            start = tokens.position
            if self._at_weights():
                weights = tokens.number(), tokens.number()
                name = tokens.expect("name", "a predicate").text
                predicate = model.predicate(name, tokens.source_since(start))
                if predicate.weights:
                    raise InputError(f"{name} already has weights", tokens.source_since(start))
                predicates[predicate.name] = replace(predicate, weights=weights)
                continue
            if tokens.peek().kind in ("name", "!"):
                self._fact(model, evidence)
            else:
                rules.append(Rule(size_constraint(tokens), tokens.source_since(start)))
            tokens.skip(",")
        checked = tuple(typecheck_rule(rule, model) for rule in rules)
        facts = evidence.facts
        return replace(model, rules=checked, facts=facts, closed=dict.fromkeys(facts, False))

    def _fact(self, model: Model, evidence: Evidence) -> None:
        start, is_false = self.tokens.position, self.tokens.skip("!")
        atom = self.atom()
        source = self.tokens.source_since(start)
        predicate = model.predicate(atom.predicate, source)
        check_arity(predicate, len(atom.terms), source)
        if free_variables(atom):
            raise InputError(
                "evidence cannot have a variable", source, "Name an object, as in P(a)."
            )
        fact = IS_FALSE if is_false else IS_TRUE, source.name, source.line
        evidence.add(predicate.name, tuple(term.name for term in atom.terms), fact)

    def _rule(self) -> Rule:
        tokens = self.tokens
        start = tokens.position
        weight = self.soft_weight() if tokens.peek().kind in ("number", "+", "-") else None
        formula = self.formula()
        # The one sentence of a .wfomcs file has no full stop.
        if weight is None and not tokens.skip(".") and (start or not tokens.at("name", "=")):
            fix = "End a hard rule with a full stop. Join the parts of one sentence with &."
            raise tokens.unexpected("a connective, a full stop or the domain", fix)
        return Rule(
            formula, tokens.source_since(start), None if weight is None else Factor(1, weight)
        )

    def _domain(self) -> Type:
        tokens = self.tokens
        name = tokens.expect("name", "the domain", "State it after the rules, as in: V = 10")
        tokens.take()
        if tokens.skip("{"):
            objects = Objects(self.separated(lambda: tokens.expect("name", "an object").text))
            tokens.expect("}", "',' or '}'")
        elif 0 <= (size := tokens.integer("a size")) <= MAX_OBJECTS:
            objects = Objects((), range(size), prefix=name.text)
        else:
            raise tokens.error("a size must be from 0 to 10^18", "", name)
        return Type(name.text, tokens.source(name), objects, len(objects))

    def _at_weights(self) -> bool:
        first = self.tokens.peek().kind in ("+", "-")
        second = first + 1 + (self.tokens.peek(first + 1).kind in ("+", "-"))
        kinds = [self.tokens.peek(ahead).kind for ahead in (first, second, second + 1)]
        return kinds == ["number", "number", "name"]

    def at_or(self) -> bool:
        return self.tokens.at("|")

    def special(self) -> Formula | None:
        tokens = self.tokens
        if tokens.at("name", "[") and tokens.at_word("exactlyone"):
            return self._exactly_one()
        if not tokens.peek().kind.startswith("\\"):
            return None
        quantifier, sign, bound = tokens.take().kind, "", 0
        if quantifier.endswith("{"):
            if tokens.peek().kind not in SIGNS:
                fix = "Counting modulo a number is not supported."
                raise tokens.unexpected("one of = != < <= > >=", fix)
            sign, bound = tokens.take().kind, tokens.integer("a count")
            tokens.expect("}")
        variable = self.variable()
        tokens.expect(":")
        tokens.expect("(", fix="Put the body of a quantifier in brackets.")
        body = self.formula()
        tokens.expect(")", "a connective or ')'", "Check the brackets.")
        if sign:
            return compare([(1, Exists((variable,), body))], sign, bound)
        return forall([variable], body) if quantifier == r"\forall" else Exists((variable,), body)

    def _exactly_one(self) -> Formula:
        tokens, variable = self.tokens, Variable("X")
        tokens.position += 2
        atoms = self.separated(lambda: Atom(tokens.expect("name", "a predicate").text, (variable,)))
        tokens.expect("]", "',' or ']'")
        exclusions = (Or((Not(one), Not(other))) for one, other in combinations(atoms, 2))
        return forall([variable], And((Or(atoms), *exclusions)))


def _declare(atom: Atom, domain: str, source: Source) -> Predicate:
    order = _order(atom.predicate)
    if order and len(atom.terms) != 2:
        fix = "Give it two arguments, or another name."
        raise InputError(f"{atom.predicate} is the name of an order", source, fix)
    return Predicate(atom.predicate, (domain,) * len(atom.terms), source, order=order)
