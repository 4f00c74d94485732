"""The distribution of a count such as `|Smokes|`, from one circuit."""

from math import prod

from flint import arb, ctx

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.rounding import ratio
from liftwise.errors import UnansweredError
from liftwise.lifted.counting import CompiledProblem, Setting
from liftwise.lifted.marginals import Marginals
from liftwise.limits import MAX_ANSWERS
from liftwise.logic.formulas import Atom, Counting, sum_range
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query

MOST_LISTED = 2500
"""Over a wider range than this, only the values that hold the mass are listed."""
_LEFT_OUT = 1e-12


def distribution(
    problem: Problem, query: Query, total: Number, setting: Setting
) -> tuple[dict[int, Number], Number]:
    """The probability of each possible value, and the mean."""
    count = query.formula
    assert isinstance(count, Counting)
    ends = [c * prod(problem.size(v.type) for v in part.variables) for c, part in count.terms()]
    low, high = sum_range(ends)
    compiled = CompiledProblem(problem.given(count, query.source), setting)
    chances: dict[int, Number] = {}

    def ask(values: range) -> None:
        weights = next(compiled.refinements(values))[0]
        chances.update(zip(values, (ratio(weight, total) for weight in weights), strict=True))

    # With negative weights, a sum of one does not show that nothing is missing.
    is_signed = next(problem.negative_weights(), None) is not None
    if high - low <= MOST_LISTED or setting.exact or is_signed:
        setting.budget.reserve(1000 * (high - low), "listing every value of the count")
        ask(range(low, high + 1))
        with ctx.workprec(128):
            mean = sum(value * chance for value, chance in chances.items())
    else:
        mean = _mean(problem, count, ends, setting)
        # Peaks lie around the mean or, where there are two phases, near the ends.
        middle, width = min(max(int(float(mean)), low), high), 32
        fronts = [(middle, 1), (middle - 1, -1), (low, 1), (high, -1)]
        while _missing(chances):
            if len(chances) > MAX_ANSWERS or not fronts:
                raise UnansweredError("this count has too many likely values to list", query.source)
            start, step = fronts.pop(0)
            stop = start
            while low <= stop <= high and stop not in chances and abs(stop - start) < width:
                stop += step
            if stop != start:
                ask(range(start, stop) if step > 0 else range(stop + 1, start + 1))
                fronts.append((stop, step))
                width += width // 4
        negligible = _LEFT_OUT / 2 / len(chances)
        chances = {v: chance for v, chance in chances.items() if not abs(chance) < negligible}
    return {
        value: chances[value] for value in sorted(chances) if may_be_nonzero(chances[value])
    }, mean


def _missing(chances: dict[int, Number]) -> bool:
    with ctx.workprec(128):
        return not 1 - sum(chances.values(), arb(0)) < _LEFT_OUT / 2


def _mean(problem: Problem, count: Counting, ends: list[int], setting: Setting) -> Number:
    """A part whose body is no atom is the size of a type, which is certain."""
    names = [
        part.body.predicate if isinstance(part.body, Atom) else "" for _, part in count.terms()
    ]
    marginals = Marginals(problem, {(name, True) for name in names if name}, setting)
    with ctx.workprec(128):
        parts = zip(names, count.coefficients, ends, strict=True)
        return sum(c * marginals.expected_count(name) if name else end for name, c, end in parts)
