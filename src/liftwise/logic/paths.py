"""Write a formula as conjunctions of which at most one holds, so that their counts add up."""

from itertools import product
from typing import TypeAlias

from liftwise.logic.formulas import And, Exists, Formula, Iff, Not, Or, rebuild

Path: TypeAlias = dict[Formula, bool]
"""Signs of atoms, comparisons and quantified formulas."""

MOST_PATHS = 32


def path_count(formula: Formula, sign: bool) -> int:
    return _counts(formula)[sign]


def _counts(formula: Formula) -> tuple[int, int]:
    """Upper bounds on the paths on which it is false, and true."""
    if isinstance(formula, Not):
        return _counts(formula.body)[::-1]
    if isinstance(formula, Iff):
        (a, b), (c, d) = map(_counts, formula.parts)
        return a * d + b * c, a * c + b * d
    if isinstance(formula, And | Or):
        step = 1 if isinstance(formula, And) else -1
        parts = [_counts(part)[::step] for part in formula.parts]
        broken, whole = 0, 1
        for fails, holds in parts:
            broken, whole = broken + whole * fails, whole * holds
        return (broken, whole) if isinstance(formula, And) else (whole, broken)
    return 1, 1


def shallow(formula: Formula) -> Formula:
    """Wrap parts as quantified formulas, which become gates, until some sign has few paths."""
    if min(_counts(formula)) <= MOST_PATHS:
        return formula
    if isinstance(formula, Not):
        return Not(shallow(formula.body))
    return rebuild(formula, lambda part: part if _counts(part) == (1, 1) else Exists((), part))


def paths(formula: Formula, sign: bool) -> list[Path]:
    if isinstance(formula, Not):
        return paths(formula.body, not sign)
    if isinstance(formula, Iff):
        left, right = formula.parts
        sides = (_both(paths(left, side), paths(right, side == sign)) for side in (True, False))
        return [path for side in sides for path in side]
    if not isinstance(formula, And | Or):
        return [{formula: sign}]
    neutral = isinstance(formula, And)
    undecided: list[Path] = [{}]
    decided: list[Path] = []
    for number, part in enumerate(formula.parts, 1):
        if sign != neutral:
            decided += _both(undecided, paths(part, sign))
        if sign == neutral or number < len(formula.parts):
            undecided = _both(undecided, paths(part, neutral))
    return undecided if sign == neutral else decided


def _both(first: list[Path], second: list[Path]) -> list[Path]:
    return [
        one | other
        for one, other in product(first, second)
        if all(one.get(leaf, sign) == sign for leaf, sign in other.items())
    ]
