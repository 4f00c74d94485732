"""Parse linear expressions in sizes, such as `2 * |Smokes| - |Cancer| <= 10`."""

from fractions import Fraction
from math import lcm

from liftwise.formats.tokens import Tokens
from liftwise.logic.formulas import Counting, Formula, compare, size_of

SIGNS = ("=", "!=", "<", "<=", ">", ">=")
_Terms = list[tuple[Fraction, str | None]]  # None in place of a name makes a plain number.


def at_sizes(tokens: Tokens) -> bool:
    """A number right before a size is a rule's weight, so that does not count."""
    ahead = 0
    while tokens.peek(ahead).kind in ("number", "+", "-", "*", *SIGNS):
        if tokens.peek(ahead).kind == "number" and tokens.peek(ahead + 1).kind in ("number", "|"):
            return False
        ahead += 1
    return tokens.peek(ahead).kind == "|"


def size_constraint(tokens: Tokens) -> Formula:
    left = _expression(tokens)
    if tokens.peek().kind not in SIGNS:
        raise tokens.unexpected("a comparison", "Compare sizes with =, !=, <, <=, > or >=.")
    sign = tokens.take().kind
    terms = left + [(-amount, name) for amount, name in _expression(tokens)]
    scale = lcm(*(amount.denominator for amount, _ in terms))
    parts = [(int(amount * scale), size_of(name)) for amount, name in terms if name]
    if not parts:
        raise tokens.error("this comparison has no size in it", "Write a size as |Smokes|.")
    return compare(parts, sign, -sum(int(amount * scale) for amount, name in terms if not name))


def bare_sizes(tokens: Tokens) -> Counting | None:
    """An expression that is compared with nothing, or None with the tokens as they were."""
    start = tokens.position
    if at_sizes(tokens):
        terms = _expression(tokens)
        if tokens.peek().kind not in SIGNS:
            if any(name is None or amount.denominator != 1 for amount, name in terms):
                raise tokens.error("a distribution is of sizes with whole coefficients")
            parts = tuple(size_of(name) for _, name in terms if name)
            return Counting(parts, tuple(int(amount) for amount, _ in terms), None)
    tokens.position = start
    return None


def _expression(tokens: Tokens) -> _Terms:
    terms: _Terms = []
    while not terms or (tokens.peek().kind in ("+", "-") and not tokens.peek().starts_line):
        sign = -1 if not tokens.skip("+") and tokens.skip("-") else 1
        amount, has_size = Fraction(1), True
        if not tokens.at("|"):
            amount = tokens.number("a number or a size")
            # A lone bar is "or", and a bar on the next line starts another constraint.
            adjoins = tokens.at("|", "name", "|") and not tokens.peek().starts_line
            has_size = tokens.skip("*") or adjoins
        terms.append((sign * amount, _size(tokens) if has_size else None))
    return terms


def _size(tokens: Tokens) -> str:
    fix = "Write a size as |Smokes|, without arguments."
    tokens.expect("|", "a size", fix)
    name = tokens.expect("name", "a predicate or a type", fix).text
    tokens.expect("|", fix=fix)
    return name
