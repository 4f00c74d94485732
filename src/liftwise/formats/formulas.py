"""Parse formulas by recursive descent.

Binding, tightest first: comparisons, then `!`, `^`, `v`, `=>` and `<=>`. Equal operators group
to the left, and a quantifier reaches as far right as it can.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

from liftwise.formats.sizes import SIGNS, at_sizes, size_constraint
from liftwise.formats.tokens import Lexicon, Tokens, unquote
from liftwise.limits import MAX_ARITY, MAX_NESTING, MAX_SOFT_WEIGHT
from liftwise.logic.formulas import (
    Among,
    And,
    Atom,
    Constant,
    Exists,
    Formula,
    Iff,
    Naming,
    Not,
    Or,
    Term,
    Variable,
    children,
    compare,
    forall,
    implies,
    is_variable,
    negate,
)
from liftwise.logic.operations import passes

NAME = r"\w(?:[\w'-]|(?<=_)\{\w*\})*"  # Forclift's names may look like f_{1}.
MLN = Lexicon(
    comment=r"//[^\n]*|/\*[\s\S]*?\*/",
    name=NAME,
    symbols="( ) [ ] { } , . ... ! ? ^ | => <=> = != < <= > >= + - * / % : ~ #include",
    synonyms={"¬": "!", "∧": "^", "⇒": "=>", "⇔": "<=>", "≠": "!=", "\N{LOGICAL OR}": "or"},
)
_CLOSERS = {"(": ")", "[": "]"}

Item = TypeVar("Item")


class FormulaParser:
    """The formulas of `.mln`. Other languages override the spelling of terms and quantifiers."""

    def __init__(self, tokens: Tokens, naming: Naming = "lower") -> None:
        self.tokens = tokens
        self._naming = naming
        self._depth = 0

    def formula(self) -> Formula:
        start = self.tokens.peek()
        self._depth += 1
        if self._depth <= MAX_NESTING:
            formula = self._equivalence()
            self._depth -= 1
            # Chains of => deepen a formula without deepening the parser. Each level that the
            # user writes adds at most two to the tree.
            if self._depth or _height(formula) <= 2 * MAX_NESTING:
                return formula
        cause = f"this formula nests deeper than the limit of {MAX_NESTING}"
        raise self.tokens.error(cause, "Split it into several rules.", start)

    def _equivalence(self) -> Formula:
        formula = self._implication()
        while self.tokens.skip("<=>"):
            formula = Iff((formula, self._implication()))
        return formula

    def _implication(self) -> Formula:
        formula = self._disjunction()
        while self.tokens.skip("=>"):
            formula = implies(formula, self._disjunction())
        return formula

    def _disjunction(self) -> Formula:
        parts = [self._conjunction()]
        while self.at_or():
            self.tokens.take()
            parts.append(self._conjunction())
        return Or(tuple(parts)) if len(parts) > 1 else parts[0]

    def at_or(self) -> bool:
        token, following = self.tokens.peek(), self.tokens.peek(1)
        if token.kind == "name" and token.text in ("v", "V"):
            # At the start of a line, v may begin a statement about something called v.
            is_atom = following.kind == "(" and following.start == token.start + 1
            is_name = is_atom or following.starts_line or following.kind in ("=", "!=", ".")
            return not (token.starts_line and is_name)
        if token.starts_line and self.tokens.at("|", "name", "|"):
            return False
        return token.kind in ("|", "or")

    def _conjunction(self) -> Formula:
        parts = [self.operand()]
        while self.tokens.skip("^"):
            parts.append(self.operand())
        return And(tuple(parts)) if len(parts) > 1 else parts[0]

    def operand(self) -> Formula:
        negated = False
        while self.tokens.skip("!"):
            negated = not negated
        formula = self.special() or self.comparison() or self._group() or self.atom()
        return negate(formula) if negated else formula

    def _group(self) -> Formula | None:
        if self.tokens.peek().kind not in _CLOSERS:
            return None
        closer = _CLOSERS[self.tokens.take().kind]
        formula = self.formula()
        self.tokens.expect(closer, f"a connective or '{closer}'", "Check the brackets.")
        return formula

    def special(self) -> Formula | None:
        """A size constraint or a quantified formula."""
        tokens = self.tokens
        if at_sizes(tokens):
            return size_constraint(tokens)
        universal = tokens.at_word("forall")
        if not (universal or tokens.at_word("exist") or tokens.at_word("exists")):
            return None
        counts = not universal and tokens.peek(1).kind in SIGNS
        if not (counts or tokens.at("name", "name")) or tokens.peek(1).starts_line:
            return None
        tokens.take()
        sign, bound = (tokens.take().kind, tokens.integer("a count")) if counts else ("", 0)
        variables = self.separated(self.variable)
        if len(set(variables)) < len(variables):
            raise tokens.error("this quantifier names a variable twice", "", tokens.peek(-1))
        body = self.formula()
        if counts:
            return compare([(1, Exists(variables, body))], sign, bound)
        return forall(variables, body) if universal else Exists(variables, body)

    def at_comparison(self) -> bool:
        return self.tokens.peek().kind in ("name", "number", "string") and self.at_relation(1)

    def at_relation(self, ahead: int) -> bool:
        """Whether a sign, `in` or `not in` comes this far ahead."""
        tokens = self.tokens
        if tokens.peek(ahead).kind in SIGNS:
            return True
        ahead += tokens.at_word("not", ahead)
        return tokens.at_word("in", ahead) and tokens.peek(ahead + 1).kind == "{"

    def comparison(self) -> Formula | None:
        if not self.at_comparison():
            return None
        tokens, left = self.tokens, self.term()
        sign = tokens.take()
        if sign.kind in SIGNS:
            terms = left, self.term()
            if sign.kind not in ("=", "!="):
                return passes(sign.kind, terms)
            return Among(terms) if sign.kind == "=" else Not(Among(terms))
        excluded = sign.text.lower() == "not"
        tokens.position += 1 + excluded
        membership = Among((left, *self.listed(self.term, "}")))
        return Not(membership) if excluded else membership

    def atom(self) -> Atom:
        tokens = self.tokens
        name = tokens.expect("name", "a formula", "Write an atom here, such as Smokes(x).")
        if tokens.peek().starts_line or not tokens.skip("("):
            return Atom(name.text)
        terms = self.listed(self.term, ")")
        if len(terms) > MAX_ARITY:
            raise tokens.error(f"an atom may have at most {MAX_ARITY} arguments", "", name)
        return Atom(name.text, terms)

    def term(self) -> Term:
        return self.name()

    def name(self) -> Variable | Constant:
        tokens = self.tokens
        if tokens.at("-", "number"):
            return Constant(tokens.take().text + tokens.take().text)
        if tokens.at("string"):
            return Constant(unquote(tokens.take().text))
        if tokens.at("number"):
            return Constant(tokens.take().text)
        name = tokens.expect("name", "a variable or a constant").text
        if name[0] == "_" and name[1:].isdigit():
            fix = "Give it any new name instead, such as Somebody."
            raise tokens.error(
                f"{name} is how replies show an unnamed object", fix, tokens.peek(-1)
            )
        return Variable(name) if is_variable(name, self._naming) else Constant(name)

    def variable(self) -> Variable:
        token, term = self.tokens.peek(), self.name()
        if not isinstance(term, Variable):
            fix = f"Write {token.text.swapcase()} for a variable."
            raise self.tokens.error(f"{token.text} is a constant, not a variable", fix, token)
        return term

    def constant(self) -> str:
        token, term = self.tokens.peek(), self.name()
        if isinstance(term, Variable):
            fix = f'Write {term.name[0].swapcase() + term.name[1:]} or "{term.name}".'
            raise self.tokens.error(f"{term.name} is a variable, not a constant", fix, token)
        return term.name

    def constraints(self) -> Formula | None:
        """After `where`, or after commas as Forclift writes them."""
        tokens, parts = self.tokens, []
        # On a line of its own, `where` could also be the name of something.
        is_name = tokens.peek().starts_line and (
            tokens.peek(1).starts_line or tokens.peek(1).kind == "="
        )
        if tokens.at_word("where") and not is_name:
            tokens.take()
            parts.append(self.formula())
        while tokens.skip(","):
            parts.append(self.formula())
        return And(tuple(parts)) if parts else None

    def soft_weight(self) -> Fraction:
        tokens, start = self.tokens, self.tokens.peek()
        weight = tokens.number("a weight")
        number = tokens.peek(-1)
        if tokens.at(".") and tokens.peek().start == number.start + len(number.text):
            tokens.take()  # "2." is a way to write two.
        if tokens.at(",", "number"):
            raise tokens.error("a weight has a decimal comma", "Write 1.5, not 1,5.")
        if tokens.peek().starts_line:
            raise tokens.unexpected("a formula", "Put the formula on the same line as its weight.")
        if abs(weight) > MAX_SOFT_WEIGHT:
            fix = "Make the rule hard: drop the weight and end it with a full stop."
            raise tokens.error("a weight must be within 10^30 of zero", fix, start)
        return weight

    def separated(self, item: Callable[[], Item]) -> tuple[Item, ...]:
        """One or more items with commas between."""
        items = [item()]
        while self.tokens.skip(","):
            items.append(item())
        return tuple(items)

    def listed(self, item: Callable[[], Item], closer: str) -> tuple[Item, ...]:
        """Any number of items, and then the closing bracket."""
        items = () if self.tokens.at(closer) else self.separated(item)
        fix = "Put a name with spaces or punctuation in double quotes."
        self.tokens.expect(closer, f"',' or '{closer}'", fix)
        return items


def _height(formula: Formula) -> int:
    height, level = 0, [formula]
    while level:
        height, level = height + 1, [part for whole in level for part in children(whole)]
    return height
