"""Pool crowds that share their cells, such as people who each have their own soft evidence.

The ways to fill the cells are the coefficients of a product of one polynomial for each crowd.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import combinations
from math import comb
from operator import add, mul

from liftwise.arithmetic import Layer, Number
from liftwise.arithmetic.convolution import convolve
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.sums.terms import Counts, Crowd, Options, Pairs
from liftwise.limits import Budget

_TASK = "pooling the evidence"
Filling = dict[Counts, Number]


class PoolStage:
    is_last = True

    def __init__(
        self, crowds: Sequence[Crowd], pairs: Pairs, numbers: Arithmetic, budget: Budget
    ) -> None:
        self.cells = sorted(crowds[0].weights)
        self.size = size = sum(crowd.size for crowd in crowds)
        self.option_count = comb(size + len(self.cells) - 1, size)
        self.span = size if len(self.cells) > 1 else 0
        self._crowds = crowds
        self._pairs = pairs
        self._numbers = numbers
        self._budget = budget

    def options(self, state: Counts, charged: Sequence[int], is_barred: bool) -> Options:
        return self._options

    @cached_property
    def _options(self) -> list[tuple[Counts, Number]]:
        self._budget.reserve(3000 * self.option_count, _TASK)
        parts = [self._expand(crowd) for crowd in self._budget.track(self._crowds, _TASK)]
        is_dense = len(parts) > 1 and 1 < len(self.cells) <= 4 and self.option_count > 50
        is_dense = (
            is_dense
            and not self._numbers.keeps_worlds
            and not any(isinstance(weight, Layer) for part in parts for weight in part.values())
        )
        filling = self._multiply_packed(parts) if is_dense else reduce(self._multiply, parts)
        fillings = self._budget.track(list(filling.items()), _TASK)
        return [(counts, weight * self._pairs_within(counts)) for counts, weight in fillings]

    def _pairs_within(self, counts: Counts) -> Number:
        power, values = self._numbers.power, self._pairs.values
        filled = list(zip(self.cells, counts, strict=True))
        same = [power(values[cell][cell], comb(count, 2)) for cell, count in filled]
        mixed = [power(values[i][j], m * n) for (i, m), (j, n) in combinations(filled, 2)]
        return product(same + mixed)

    def _expand(self, crowd: Crowd) -> Filling:
        power = self._numbers.power
        filling: Filling = {(): 1}
        for cell in self.cells[:-1]:
            filling = {
                (*counts, count): weight * ways * power(crowd.weights[cell], count)
                for counts, weight in filling.items()
                for left in [crowd.size - sum(counts)]
                for count, ways in enumerate(self._numbers.binomials(left, range(left + 1)))
            }
        last = crowd.weights[self.cells[-1]]
        return {
            (*counts, left): weight * power(last, left)
            for counts, weight in filling.items()
            for left in [crowd.size - sum(counts)]
        }

    def _multiply(self, left: Filling, right: Filling) -> Filling:
        result: Filling = {}
        for ours, first in left.items():
            self._budget.check(_TASK)
            for theirs, second in right.items():
                key, term = tuple(map(add, ours, theirs)), first * second
                result[key] = result[key] + term if key in result else term
        return result

    def _multiply_packed(self, parts: Sequence[Filling]) -> Filling:
        """Counts become the digits of one exponent, in a base that no sum of them reaches."""
        size = self.size
        places = [(size + 1) ** position for position in range(len(self.cells) - 1)]
        self._budget.reserve(100 * size.bit_length() * size * places[-1], _TASK)
        factors = []
        for part in parts:
            sparse = {sum(map(mul, places, counts)): weight for counts, weight in part.items()}
            factors.append([sparse.get(exponent, 0) for exponent in range(max(sparse) + 1)])
        result: Filling = {}
        for exponent, weight in enumerate(convolve(factors, self._numbers, self._budget)):
            counts = [exponent // place % (size + 1) for place in places]
            if sum(counts) <= size:
                result[(*counts, size - sum(counts))] = weight
        return result
