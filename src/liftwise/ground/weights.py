"""The exact weights behind the logs of a network."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache

import numpy as np

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.ground.grounding.grounder import Grounding
from liftwise.ground.network import TRUE
from liftwise.logic.arrays import Flags, Integers, sums_by
from liftwise.logic.evidence import combine
from liftwise.logic.model import Factor, Rational, Weights
from liftwise.logic.problem import Problem


class ExactWeights:
    def __init__(self, grounding: Grounding) -> None:
        self._grounding = grounding
        self._problem = grounding.numbering.problem
        literals = [terms.literals for terms in grounding.terms]
        literals += [soft for _, soft in grounding.soft_facts.values()]
        self.term_counts = np.bincount(
            np.concatenate([[TRUE], *literals]) >> 1, minlength=len(grounding.network)
        )
        """For each node, how many weights were added up in its logs."""

    @property
    def guard_bits(self) -> int:
        """An error in the last bit of a weight is multiplied by the number of its uses."""
        uses = sum(abs(t.power) * int(t.counts.sum()) for t in self._grounding.terms)
        uses += sum(map(self._problem.atom_count, self._problem.predicates))
        heaviest = max((abs(int(f.exponent)) for f in self._grounding.factors), default=0)
        return (uses * (heaviest + 1)).bit_length()

    def _soft_facts(self, chosen: Flags) -> Iterator[tuple[int, Rational]]:
        for name, (rows, literals) in self._grounding.soft_facts.items():
            wanted = chosen[literals] | chosen[literals ^ 1]
            facts = self._grounding.numbering.columns(name).facts(rows[wanted])
            for literal, (weights, _, _) in zip(literals[wanted], facts.values(), strict=True):
                yield from ((literal ^ s, weights[s]) for s in (0, 1) if chosen[literal ^ s])

    def each(self, literals: Integers, numbers: Arithmetic) -> list[Number]:
        """The weight of each of some literals of the first network, whatever hard rules say."""
        chosen = np.zeros(2 * len(self._grounding.network), bool)
        chosen[literals] = True
        weights: dict[int, Number] = defaultdict(lambda: numbers.rational(1))
        power_of = cache(lambda f, count: factor_power(self._grounding.factors[f], count, numbers))
        for *columns, power in self._grounding.terms:
            rows = chosen[columns[0]]
            for literal, factor, count in zip(*(c[rows].tolist() for c in columns), strict=True):
                weights[literal] *= power_of(factor, count * power)
        for literal, weight in self._soft_facts(chosen):
            weights[literal] *= numbers.rational(weight)
        return [weights[literal] for literal in literals.tolist()]

    def together(self, values: Integers, lazy_counts: Sequence[int], numbers: Arithmetic) -> Number:
        """The weight of the nodes that have a value of 1 or 0, and of true lazy groundings."""
        chosen = np.stack([values == 1, values == 0], axis=1).ravel()
        uses: Counter[Factor] = Counter()
        factors = self._grounding.factors
        for literals, indices, counts, power in self._grounding.terms:
            totals = sums_by(indices, counts * chosen[literals], 1 + indices.max())
            for index in np.flatnonzero(totals).tolist():
                uses[factors[index]] += int(totals[index]) * power
        for (index, power), count in zip(self._grounding.lazy_factors, lazy_counts, strict=False):
            if power:
                uses[factors[index]] += count * power
        uses.update(Factor(weight) for _, weight in self._soft_facts(chosen))
        return numbers.rational(1) * product(factor_power(*use, numbers) for use in uses.items())

    def of_unused(self, maximises: bool, numbers: Arithmetic) -> Number:
        """What the predicates that were not ground contribute."""
        unused = self._problem.predicates.keys() - self._grounding.soft_facts.keys()
        return idle_weight(self._problem, unused, maximises, numbers)


def idle_weight(
    problem: Problem, names: Iterable[str], maximises: bool, numbers: Arithmetic
) -> Number:
    """The total weight of predicates that no rule uses."""
    powers = []
    for name in names:
        table, own = problem.facts.get(name, {}), problem.predicates[name].weights or (1, 1)
        counts: Counter[Weights] = Counter(fact[0] for fact in table.values())
        counts[problem.unlisted(name)] += problem.atom_count(name) - len(table)
        for seen, count in counts.items():
            total = max(combine(seen, own)) if maximises else sum(combine(seen, own))
            powers.append(numbers.power(numbers.rational(total), count))
    return product(powers)


def factor_power(factor: Factor, count: int, numbers: Arithmetic) -> Number:
    base = factor.scale if count >= 0 else 1 / Fraction(factor.scale)
    scale = numbers.power(numbers.rational(base), abs(count))
    return scale * numbers.exp(factor.exponent * count) if factor.exponent else scale
