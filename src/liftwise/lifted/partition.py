"""The log of the count as a function of some rules' weights, with its gradient.

The circuit is compiled once, with a symbol for each weight. The derivative by a weight is the
expected number of its rule's true groundings, and one backward pass gives them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from flint import arb, ctx

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Balls
from liftwise.arithmetic.tape import Traced, plain
from liftwise.errors import UnansweredError
from liftwise.lifted.counting import FIRST_ACCURACY, CompiledProblem, Setting
from liftwise.lifted.evaluation import Evaluation
from liftwise.lifted.translation.encoding import Weight, as_factor
from liftwise.lifted.translation.instance import Instance
from liftwise.limits import Budget
from liftwise.logic.model import Factor
from liftwise.logic.problem import Problem

_MOST_ACCURACY = 1 << 14
_WORST_RADIUS = 1e-9
"""Of the log and of an expected count, relative to one or to the square root of the count."""


@dataclass(frozen=True)
class _Exponent:
    """A sum of unknown weights, by their numbers."""

    terms: tuple[int, ...]

    def __add__(self, other: Any) -> "_Exponent":
        return _Exponent(tuple(sorted(self.terms + other.terms))) if other else self

    __radd__ = __add__

    def __int__(self) -> int:
        return 1000  # Precision is chosen for weights of up to this size.


class _Differentiation(Evaluation):
    def __init__(
        self, instance: Instance, numbers: Balls, budget: Budget, weights: Sequence[float]
    ) -> None:
        super().__init__(instance, numbers, budget)
        self._weights = weights
        self.inputs: dict[_Exponent, Traced] = {}

    def _weight(self, weight: Weight) -> Number:
        scale, exponent = cast(Any, as_factor(weight))
        if not isinstance(exponent, _Exponent):
            return super()._weight(weight)
        if exponent not in self.inputs:
            total = sum(arb(self._weights[number]) for number in exponent.terms)
            self.inputs[exponent] = Traced(self.tape, arb(total).exp())
        return self.inputs[exponent] * self._numbers.rational(scale)


class Partition:
    def __init__(self, problem: Problem, count: int, budget: Budget) -> None:
        """The first `count` rules have the unknown weights, and any others must be hard."""
        unknown = (
            replace(rule, factor=Factor(1, cast(Any, _Exponent((number,)))))
            for number, rule in enumerate(problem.rules[:count])
        )
        problem = replace(problem, rules=(*unknown, *problem.rules[count:]))
        self._compiled = CompiledProblem(problem, Setting(False, budget))
        self._accuracy = FIRST_ACCURACY

    def at(self, weights: Sequence[float], budget: Budget) -> tuple[arb, list[arb]]:
        """The log of the count, and each rule's expected number of true groundings."""
        while self._accuracy <= _MOST_ACCURACY:
            with self._compiled.precision(self._accuracy):
                instance, numbers = self._compiled.shattering.instance, Balls(self._accuracy)
                evaluation = _Differentiation(instance, numbers, budget, weights)
                total = evaluation.value(self._compiled.root)
                evaluation.tape.differentiate(total)
                total, means = arb(plain(total)), [arb(0)] * len(weights)
                for exponent, source in evaluation.inputs.items():
                    for number in exponent.terms if source.adjoint is not None else ():
                        means[number] += source.adjoint * source.value / total
                log = total.log()
            with ctx.workprec(53):
                bounds = [(log, arb(1)), *((mean, (abs(mean.mid()) + 1).sqrt()) for mean in means)]
                if all(ball.rad() < _WORST_RADIUS * scale for ball, scale in bounds):
                    return log, means
            self._accuracy += self._accuracy // 2
        raise UnansweredError("positive and negative terms cancel too far to learn from")
