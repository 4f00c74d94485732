"""Exact sums over cells that look alike to all other cells, such as the colours of a graph.

Two such cells act as one, whose weight for m objects is a sum over how they divide. Those sums
are added up in a balanced tree with common powers taken out, which keeps most operands short.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import combinations
from math import comb
from operator import add
from typing import NamedTuple

from flint import fmpz

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.sums.terms import Crowd, Pairs
from liftwise.limits import Budget

_Power = tuple[Number, Callable[[int], int]]
"""A base, and its exponent for a number of objects."""


class _Clique(NamedTuple):
    """Cells taken as one. Its weight for some objects is `factor` times the `powers`."""

    cell: int
    name: Hashable
    factor: Callable[[int], Number] | None
    powers: Sequence[_Power]


class TwinSum:
    """Applies if one crowd has a choice of cells, and they merge pair by pair into one."""

    def __init__(
        self, crowds: Sequence[Crowd], pairs: Pairs, numbers: Arithmetic, budget: Budget
    ) -> None:
        self._pairs = pairs
        self._numbers = numbers
        self._budget = budget
        *fixed, crowd = sorted(crowds, key=lambda crowd: len(crowd.weights))
        self._size = crowd.size
        self._fixed = [(size, *next(iter(weights.items()))) for size, weights in fixed]
        self._crowd = crowd
        self.cost: int | None = None
        if all(len(weights) == 1 for _, weights in fixed) and len(fixed) < 100:
            self._merges = self._plan()
            if 0 < len(self._merges) == len(crowd.weights) - 1:
                # A step here is far cheaper than one of a plain sum, whose operands are all long.
                self.cost = (crowd.size + (len(self._merges) - 1) * crowd.size**2 // 10) // 2

    def _plan(self) -> list[tuple[int, int]]:
        names, sizes, merges = self._pairs.names, dict.fromkeys(self._crowd.weights, 1), []
        while twins := [
            (i, j)
            for i, j in combinations(sizes, 2)
            if all(names[i][other] == names[j][other] for other in sizes if other not in (i, j))
        ]:
            self._budget.check("merging cells")
            merges.append(pair := min(twins, key=lambda pair: sizes[pair[0]] + sizes[pair[1]]))
            sizes[pair[0]] += sizes.pop(pair[1])
        return merges

    def total(self) -> Number:
        power, values = self._numbers.power, self._pairs.values
        cliques = {}
        for cell in self._crowd.weights:
            power(values[cell][cell], comb(self._size, 2))  # Refuses at once what is too large.
        for cell, own in self._crowd.weights.items():
            weight = own * product(power(values[cell][other], n) for n, other, _ in self._fixed)
            powers: list[_Power] = [
                (weight, int),
                (values[cell][cell], lambda count: comb(count, 2)),
            ]
            name = weight, self._pairs.names[cell][cell]  # Only rationals compare by value.
            cliques[cell] = _Clique(cell, name, None, powers)
        known: dict[Hashable, _Clique] = {}
        for kept, other in self._merges:
            merged = self._merged(cliques[kept], cliques.pop(other))
            cliques[kept] = known.setdefault(merged.name, merged)._replace(cell=kept)
        (whole,) = cliques.values()
        assert whole.factor
        factors = [whole.factor(self._size)]
        for index, (size, cell, weight) in enumerate(self._fixed):
            factors += [power(weight, size), power(values[cell][cell], comb(size, 2))]
            factors += [power(values[cell][other], size * n) for n, other, _ in self._fixed[:index]]
        return product(factors)

    def _merged(self, left: _Clique, right: _Clique) -> _Clique:
        across = self._pairs.values[left.cell][right.cell]

        @cache
        def factor(size: int) -> Number:
            self._budget.check("summing over cell counts", size, self._size)
            is_symmetric = left.name == right.name
            counts = range((size // 2 if is_symmetric else size) + 1)
            coefficients = [fmpz(1)]
            for k in counts[:-1]:
                coefficients.append(coefficients[-1] * (size - k) // (k + 1))
            if is_symmetric:
                coefficients = [ways * (1 + (2 * k < size)) for k, ways in enumerate(coefficients)]
            powers = [(across, [k * (size - k) for k in counts])] if across != 1 else []
            for clique, shares in (left, counts), (right, range(size, size - len(counts), -1)):
                powers += [
                    (b, list(map(exponent, shares))) for b, exponent in clique.powers if b != 1
                ]
                if clique.factor:
                    coefficients = [
                        c * clique.factor(k) for c, k in zip(coefficients, shares, strict=True)
                    ]
            return self._sum_of_powers(coefficients, powers)

        name = left.name, right.name, self._pairs.names[left.cell][right.cell]
        return _Clique(left.cell, name, factor, ())

    def _sum_of_powers(self, terms: list[Number], powers: list[tuple[Number, list[int]]]) -> Number:
        """The sum over k of terms[k] times each base to its k-th exponent."""
        power = self._numbers.power
        while len(terms) > 1:
            self._budget.check("summing over cell counts")
            for base, exponents in powers:
                shared = [*map(min, exponents[::2], exponents[1::2]), *exponents[len(terms) & ~1 :]]
                for k, exponent in enumerate(exponents):
                    if extra := exponent - shared[k >> 1]:
                        terms[k] = terms[k] * power(base, extra)
                exponents[:] = shared
            terms = [*map(add, terms[::2], terms[1::2]), *terms[len(terms) & ~1 :]]
        return product([terms[0], *(power(base, exponents[0]) for base, exponents in powers)])
