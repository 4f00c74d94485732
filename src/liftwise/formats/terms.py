"""Parse formulas whose terms may apply functions and do arithmetic."""

from liftwise.errors import InputError
from liftwise.formats.formulas import FormulaParser
from liftwise.formats.tokens import Tokens
from liftwise.limits import MAX_TERM_NESTING
from liftwise.logic.formulas import Call, Constant, Formula, Naming, Term, Variable, terms_in

_SUMS, _PRODUCTS = ("+", "-"), ("*", "/", "%")
_NAMES = ("name", "number", "string")


class TermParser(FormulaParser):
    def __init__(self, tokens: Tokens, naming: Naming = "lower") -> None:
        super().__init__(tokens, naming)
        self._term_depth = 0

    def at_comparison(self) -> bool:
        """Look past a term, since `f(x)` and `(` may also begin an atom and a formula."""
        ahead, depth, previous = 0, 0, ""
        while True:
            token = self.tokens.peek(ahead)
            if previous not in (*_NAMES, ")"):
                goes_on = token.kind in (*_NAMES, *_SUMS, "(") or (previous, token.kind) == (
                    "(",
                    ")",
                )
            elif token.starts_line and not depth:
                goes_on = False
            elif token.kind in (",", ")"):
                goes_on = depth > 0
            else:
                goes_on = token.kind in _SUMS + _PRODUCTS or (previous, token.kind) == ("name", "(")
            if not goes_on:
                return not depth and previous in (*_NAMES, ")") and self.at_relation(ahead)
            depth += (token.kind == "(") - (token.kind == ")")
            ahead, previous = ahead + 1, token.kind

    def term(self) -> Term:
        term = self._product()
        while self._at_operator(_SUMS):
            term = self._call(self.tokens.take().kind, term, self._product())
        return term

    def _product(self) -> Term:
        term = self._factor()
        while self._at_operator(_PRODUCTS):
            term = self._call(self.tokens.take().kind, term, self._factor())
        return term

    def _at_operator(self, signs: tuple[str, ...]) -> bool:
        """At the start of a line, a sign belongs to the next rule's weight or to its star."""
        return self.tokens.peek().kind in signs and not self.tokens.peek().starts_line

    def _factor(self) -> Term:
        tokens = self.tokens
        self._term_depth += 1
        if self._term_depth > MAX_TERM_NESTING + 1:
            raise self._too_deep()
        if tokens.skip("("):
            term = self.term()
            tokens.expect(")", "an operator or ')'", "Check the brackets.")
        elif tokens.at("name", "(") and not tokens.peek(1).starts_line:
            name, _ = tokens.take().text, tokens.take()
            term = self._call(name, *self.listed(self.term, ")"))
        elif not tokens.at("-", "number") and tokens.skip("-"):
            term = self._call("-", Constant("0"), self._factor())
        else:
            term = self.marked_variable() if tokens.at("+") else self.name()
        self._term_depth -= 1
        return term

    def marked_variable(self) -> Variable:
        raise self.tokens.error("'+' marks a variable only in a model's rule", "Remove it.")

    def _call(self, name: str, *terms: Term) -> Call:
        call = Call(name, terms)
        if _height(call) > MAX_TERM_NESTING:
            raise self._too_deep()
        return call

    def _too_deep(self) -> InputError:
        cause = f"this term nests deeper than the limit of {MAX_TERM_NESTING}"
        return self.tokens.error(cause, "", self.tokens.peek(-1))

    def whole_formula(self) -> Formula:
        """Names may hold hyphens, so `i-1` beside `i` would silently be another variable."""
        start, formula = self.tokens.peek(), self.formula()
        terms = list(terms_in(formula))
        variables = {term.name for term in terms if isinstance(term, Variable)}
        for term in terms:
            pieces = term.name.split("-")
            is_difference = all(piece in variables or piece.isdigit() for piece in pieces)
            if len(pieces) > 1 and is_difference and variables.intersection(pieces):
                fix = f"Write {' - '.join(pieces)} to subtract, or choose another name."
                raise self.tokens.error(f"{term.name} is one name, not a difference", fix, start)
        return formula


def _height(term: Term) -> int:
    return 1 + max(map(_height, term.terms), default=0) if isinstance(term, Call) else 0
