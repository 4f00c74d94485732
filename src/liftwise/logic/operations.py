"""The built-in functions and tests. They work on the names of objects."""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from liftwise.logic.formulas import Among, Call, Constant, Term, constant_text
from liftwise.logic.model import integer_named

_YES, _NO = "yes", "no"


class UndefinedError(Exception):
    """There is no result, so the grounding does not exist."""


class UnknownError(Exception):
    """The input does not say what the result is. The arguments are the cause and a fix."""


class Operation(NamedTuple):
    arity: int
    apply: Callable[..., str]
    is_test: bool = False


@lru_cache(maxsize=1 << 16)
def _integer(name: str) -> int:
    if (number := integer_named(name)) is None:
        raise UnknownError(
            f"arithmetic and comparisons need integers, but {constant_text(name)} is not one",
            "Name the objects by integers of up to 31 digits, without leading zeros.",
        )
    return number


def _quotient(left: int, right: int) -> int:
    """Towards zero, as in Alchemy's C++."""
    if not right:
        raise UndefinedError
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _arithmetic(apply: Callable[[int, int], int]) -> Operation:
    return Operation(2, lambda left, right: str(apply(_integer(left), _integer(right))))


def _ordering(holds: Callable[[int, int], bool]) -> Operation:
    return Operation(2, lambda a, b: _YES if holds(_integer(a), _integer(b)) else _NO, True)


OPERATIONS = {
    "+": _arithmetic(operator.add),
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(_quotient),
    "%": _arithmetic(lambda left, right: left - right * _quotient(left, right)),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "succ": Operation(1, lambda name: str(_integer(name) + 1)),
    "concat": Operation(2, lambda left, right: left + right),
    "substr": Operation(2, lambda part, whole: _YES if part in whole else _NO, True),
}
_SIGNS = {
    "plus": "+",
    "minus": "-",
    "times": "*",
    "dividedBy": "/",
    "mod": "%",
    "lessThan": "<",
    "lessThanEq": "<=",
    "greaterThan": ">",
    "greaterThanEq": ">=",
}
OPERATIONS |= {name: OPERATIONS[sign] for name, sign in _SIGNS.items()}


def passes(test: str, terms: tuple[Term, ...]) -> Among:
    """A test is a comparison of its result, so an atom is always of a declared predicate."""
    return Among((Call(test, terms), Constant(_YES)))
