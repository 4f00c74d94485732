"""Read Forclift's weighted clauses (`.wmc`) and parfactor graphs (`.fg`).

Both declare domains and predicates, and then have a factor on each line. A `.wmc` file has only
the hard ones.
"""

from dataclasses import replace
from fractions import Fraction

from liftwise.errors import InputError, Source, suggest
from liftwise.formats.files import Document
from liftwise.formats.formulas import FormulaParser
from liftwise.formats.tokens import Lexicon, Tokens
from liftwise.limits import MAX_OBJECTS
from liftwise.logic.formulas import Among, And, Formula, Not, Or, children, free_variables, negate
from liftwise.logic.model import Factor, Model, Objects, Predicate, Rational, Rule, Type, Weights
from liftwise.logic.typecheck import typecheck_rule

_LEXICON = Lexicon(
    comment=r"//[^\n]*|/\*[\s\S]*?\*/",
    name=r"\w(?:\w|(?<=_)\{\w*\})*",
    symbols="( ) { } , ! | = != + - ^",
    synonyms={"¬": "!", "≠": "!=", "\N{LOGICAL OR}": "|", "∧": "^"},
)
_HALF = Fraction(1, 2)


def read_parfactors(document: Document) -> Model:
    return _Reader(Tokens(document.text, document.name, _LEXICON)).model()


class _Reader(FormulaParser):
    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens, naming="capital")
        self._types: dict[str, Type] = {}
        self._predicates: dict[str, Predicate] = {}
        self._model = Model(self._types, self._predicates, naming="capital")

    def model(self) -> Model:
        tokens, rules = self.tokens, []
        while not tokens.at("end"):
            declares = tokens.at("name", "name") and not tokens.peek(1).starts_line
            if declares and tokens.at_word("domain"):
                self._domain()
            elif declares and tokens.at_word("predicate"):
                self._predicate()
            else:
                rules += self._factor()
            if not tokens.peek().starts_line:
                raise tokens.unexpected("the end of the line", "Put each factor on its own line.")
        if not self._predicates:
            fix = "Declare one, as in: predicate smokes(Person)"
            raise InputError("the model has no predicates", Source(tokens.name), fix)
        return replace(self._model, rules=tuple(rules))

    def _new_name(self, known: dict[str, Type] | dict[str, Predicate]) -> tuple[str, Source]:
        self.tokens.take()
        name = self.tokens.take()
        if name.text in known:
            fix = f"Merge this with the declaration at {known[name.text].source.place}."
            raise self.tokens.error(f"{name.text} is declared twice", fix, name)
        return name.text, self.tokens.source(name)

    def _domain(self) -> None:
        tokens, (name, source) = self.tokens, self._new_name(self._types)
        size, names = tokens.integer("a size"), tuple[str, ...]()
        if not 0 <= size <= MAX_OBJECTS:
            raise InputError("a size must be from 0 to 10^18", source)
        if tokens.skip("{"):
            names = () if tokens.at("}") else self.separated(self.constant)
            tokens.expect("}", "',' or '}'")
        self._types[name] = Type(name, source, Objects(names), size, listed=True)

    def _predicate(self) -> None:
        tokens, (name, source) = self.tokens, self._new_name(self._predicates)
        types: tuple[str, ...] = ()
        if tokens.skip("("):
            types = (
                ()
                if tokens.at(")")
                else self.separated(lambda: tokens.expect("name", "a domain").text)
            )
            tokens.expect(")", "',' or ')'")
        for type_name in types:
            if type_name not in self._types:
                fix = suggest(
                    type_name, self._types, f"Declare it first, as in: domain {type_name} 10"
                )
                raise InputError(f"unknown domain {type_name}", source, fix)
        self._predicates[name] = Predicate(name, types, source, weights=self._potentials())

    def _potentials(self) -> Weights | None:
        if self.tokens.peek().starts_line or self.tokens.at(","):
            return None
        first = self.tokens.number("a connective or a weight")
        if self.tokens.peek().starts_line:
            raise self.tokens.unexpected("a second weight", "Give one for true and one for false.")
        return first, self.tokens.number("a second weight")

    def _on_line(self, *words: str) -> bool:
        """Take the next token if it is one of these words, on the same line."""
        token = self.tokens.peek()
        return not token.starts_line and token.text in words and bool(self.tokens.take())

    def _literal(self) -> Formula:
        return negate(self.atom()) if self.tokens.skip("!") else self.atom()

    def _factor(self) -> list[Rule]:
        tokens, start = self.tokens, self.tokens.position
        if (
            tokens.at_word("if")
            and not tokens.peek(1).starts_line
            and tokens.peek(1).kind in ("name", "!")
        ):
            return self._conditional(start)
        literals, is_conjunction = [self._literal()], False
        while self._on_line("and", "^", "∧"):
            literals, is_conjunction = [*literals, self._literal()], True
        while not is_conjunction and self._on_line("v", "V", "|", "or", "\N{LOGICAL OR}"):
            literals.append(self._literal())
        where, potentials = self._constraints(), self._potentials()
        formula = (And if is_conjunction else Or)(tuple(literals))
        rule = self._checked(formula, where or self._constraints(), start)
        if potentials is None:
            return [rule]
        return _weighted(rule, [(rule.formula, potentials[0]), (Not(rule.formula), potentials[1])])

    def _conditional(self, start: int) -> list[Rule]:
        """Where its condition fails, each half of a conditional weighs one half."""
        tokens = self.tokens
        tokens.take()
        condition = self._literal()
        if not self._on_line("then"):
            raise tokens.unexpected("'then'", "Write: if a then b 0.7 else 0.1")
        effect, where = self._literal(), self._constraints()
        chances = [tokens.number("a probability")]
        chances += [tokens.number("a probability")] if self._on_line("else") else []
        rule = self._checked(And((condition, effect)), where or self._constraints(), start)
        if not all(0 <= chance <= 1 for chance in chances):
            raise InputError("a probability must be from 0 to 1", rule.source)
        condition, effect = children(rule.formula)
        cases: list[tuple[Formula, Rational]] = []
        for holds, chance in zip((condition, negate(condition)), chances, strict=False):
            cases += [(And((holds, effect)), chance), (And((holds, negate(effect))), 1 - chance)]
            cases.append((negate(holds), _HALF))
        return _weighted(rule, cases)

    def _constraints(self) -> Formula | None:
        parts = []
        while self._on_line(","):
            if (part := self.comparison()) is None:
                raise self.tokens.unexpected("a constraint", "Write one such as X != Y.")
            parts.append(part)
        return And(tuple(parts)) if parts else None

    def _checked(self, formula: Formula, where: Formula | None, start: int) -> Rule:
        return typecheck_rule(
            Rule(formula, self.tokens.source_since(start), None, where), self._model
        )


def _weighted(rule: Rule, cases: list[tuple[Formula, Rational]]) -> list[Rule]:
    """A rule for each case. Each has a grounding for every grounding of the whole factor."""
    everybody = [Among((variable, variable)) for variable in free_variables(rule.formula)]
    return [
        replace(rule, formula=And((case, *everybody)), factor=Factor(weight))
        for case, weight in cases
        if weight != 1
    ]
