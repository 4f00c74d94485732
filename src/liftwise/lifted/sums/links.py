"""How one object can link to a batch of like objects, within everybody's quotas."""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Arithmetic
from liftwise.lifted.circuit import Amounts, Link, Node
from liftwise.lifted.labels import Meeting, Need
from liftwise.limits import Budget
from liftwise.logic.formulas import Bounds

Quotas: TypeAlias = tuple[Bounds, ...]


class Option(NamedTuple):
    cost: Amounts
    """What it takes from those quotas of the object that still matter."""
    after: int
    """The state in which it leaves the other object."""
    weight: Number


class Outcome(NamedTuple):
    quotas: Quotas
    batch: tuple[tuple[int, int], ...]
    """How many of the batch are now in each state."""
    weight: Number


def spend(quotas: Quotas, amounts: Amounts, times: int = 1) -> Quotas | None:
    left = []
    for (least, most), amount in zip(quotas, amounts, strict=True):
        if most is not None and (most := most - amount * times) < 0:
            return None
        left.append(Bounds(max(0, (least or 0) - amount * times), most))
    return tuple(left)


def is_met(quotas: Quotas, chances: int = 0) -> bool:
    """Whether the quotas are met, or could be after links with this many more objects."""
    return all((least or 0) <= chances for least, _ in quotas)


class Exchange:
    """States are numbered `Need`s."""

    def __init__(self, values: Mapping[Node, Number], numbers: Arithmetic, budget: Budget) -> None:
        self.values = values
        self.numbers = numbers
        self.budget = budget
        self.needs: list[Need] = []
        self.state = cache(self._new_state)
        self.options = cache(self._options)
        self.outcomes = lru_cache(maxsize=4096)(self._outcomes)

    def _new_state(self, need: Need) -> int:
        self.needs.append(need)
        return len(self.needs) - 1

    def _options(self, links: tuple[Link, ...], quotas: Quotas, other: int) -> list[Option]:
        """The links that are still possible, merged by their effect. The cheapest is last."""
        need = self.needs[other]
        merged: dict[tuple[Amounts, int], Number] = {}
        for ours, theirs, node in links:
            left = spend(need.quotas, theirs)
            if left is not None and spend(quotas, ours) is not None:
                cost = tuple(a * (q != (0, None)) for a, q in zip(ours, quotas, strict=True))
                key, weight = (cost, self.state(Need(need.cell, left))), self.values[node]
                merged[key] = merged[key] + weight if key in merged else weight
        options = [
            Option(
                cost,
                after,
                self.numbers.tagged(Meeting(need, self.needs[after]), weight, after != other),
            )
            for (cost, after), weight in merged.items()
            if may_be_nonzero(weight)
        ]
        return sorted(options, key=lambda option: -sum(option.cost))

    def _outcomes(
        self, links: tuple[Link, ...], quotas: Quotas, other: int, size: int, later: int
    ) -> list[Outcome]:
        """Links run from an object with these quotas to `size` objects in the state `other`.

        The object will meet `later` more objects, which must be enough for its quotas.
        """
        options = self.options(links, quotas, other)
        shares = self._share(options, Outcome(quotas, (), 1), size) if options else ()
        return [outcome for outcome in shares if is_met(outcome.quotas, later)]

    def _share(self, options: list[Option], sofar: Outcome, size: int) -> Iterator[Outcome]:
        (cost, after, weight), later = options[0], options[1:]
        caps = (
            most // a
            for (_, most), a in zip(sofar.quotas, cost, strict=True)
            if a and most is not None
        )
        counts = range(0 if later else size, min(size, *caps, size) + 1)
        if len(counts) > 64:
            self.budget.check("distributing links")
        for count, ways in zip(counts, self.numbers.binomials(size, counts), strict=True):
            outcome = sofar
            if count:
                quotas = spend(sofar.quotas, cost, count) or ()
                factor = ways * self.numbers.power(weight, count)
                outcome = Outcome(quotas, (*sofar.batch, (after, count)), sofar.weight * factor)
            if count == size:
                yield outcome
            else:
                yield from self._share(later, outcome, size - count)
