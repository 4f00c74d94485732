"""Sum every term, one cell at a time, remembering only what later cells can still tell apart.

Objects already placed matter only through their pair weights with the cells to come, so a state
counts them in classes that are alike in that respect. This works in every number system.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from math import comb, prod
from typing import NamedTuple, Protocol

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.sums.pools import PoolStage
from liftwise.lifted.sums.terms import (
    Counts,
    Crowd,
    Limit,
    Options,
    Pairs,
    Table,
    caps,
    total_range,
)
from liftwise.limits import Budget
from liftwise.logic.formulas import Bounds

_TASK = "summing over cell counts"


class Stage(Protocol):
    """A choice of how many objects go to some cells."""

    @property
    def cells(self) -> Sequence[int]: ...

    @property
    def option_count(self) -> int:
        """At most how many options there are."""

    @property
    def span(self) -> int:
        """By how much the count of one of its cells can vary."""

    @property
    def is_last(self) -> bool:
        """Whether it leaves no crowd half placed, so that the total so far is certain."""

    def options(self, state: Counts, charged: Sequence[int], is_barred: bool) -> Options:
        """Counts with their weight, which includes the pairs among these objects.

        `charged` is each limit's total so far. If `is_barred`, the cells can take nobody.
        """


class _Outlook(NamedTuple):
    """A limit as one cell sees it: its charge, and what can still come after it."""

    bounds: Bounds
    charge: int
    later_cells: tuple[int, int]  # The least and the greatest charge.
    later_crowds: tuple[int, int]  # The least and the greatest total.


class CellStage:
    """Some of a crowd's objects that are still unplaced go to one cell; the last takes all."""

    def __init__(
        self,
        cell: int,
        weight: Callable[[int], Number],
        most: int,
        end: int,
        outlooks: list[_Outlook] | None,
        numbers: Arithmetic,
    ) -> None:
        """`end` counts the objects up to the end of this crowd. The last cell has no outlooks."""
        self.cells = (cell,)
        self.span = most
        self.is_last = outlooks is None
        self._weight = cache(weight)
        self._end = end
        self._outlooks = outlooks or []
        self._numbers = numbers
        self.option_count = 1 if self.is_last else most + 1
        for (least, greatest), charge, (low, high), (before, after) in self._outlooks:
            if least is not None and greatest is not None and low == high != charge:
                width = (greatest - least + after - before) // abs(charge - low)
                self.option_count = min(self.option_count, width + 1)

    def options(self, state: Counts, charged: Sequence[int], is_barred: bool) -> Options:
        left = self._end - sum(state)
        first, last = left * self.is_last, 0 if is_barred else min(left, self.span)
        for total, (bounds, charge, cells, crowds) in zip(charged, self._outlooks, strict=False):
            # The upper bound must hold if the rest charge least, and the lower if they charge most.
            for sign, bound, side in (1, bounds.most, 0), (-1, bounds.least, 1):
                if bound is not None:
                    room = sign * (bound - total - left * cells[side] - crowds[side])
                    if (slope := sign * (charge - cells[side])) > 0:
                        last = min(last, room // slope)
                    elif slope < 0:
                        first = max(first, -(room // -slope))
                    elif room < 0:
                        return ()
        counts = range(first, last + 1)
        ways = zip(counts, self._numbers.binomials(left, counts), strict=True)
        return (((count,), way * self._weight(count)) for count, way in ways)


def crowd_stages(
    crowds: Sequence[Crowd], index: int, pairs: Pairs, limits: Sequence[Limit], numbers: Arithmetic
) -> list[Stage]:
    """The stages of one of the crowds, which are summed in this order."""
    size, weights = crowds[index]
    end = sum(crowd.size for crowd in crowds[: index + 1])
    most = {cell: size if may_be_nonzero(pairs.values[cell][cell]) else 1 for cell in weights}
    for limit in limits:
        for cell, cap in caps(limit, weights, *total_range(crowds, limit.charges)):
            most[cell] = max(0, min(most[cell], cap))
    # The last cell costs nothing, so it should be one that can take many objects.
    cells = sorted(weights, key=lambda c: (most[c], [limit.charges[c] for limit in limits]))

    def weight(cell: int, count: int) -> Number:
        own = numbers.power(weights[cell], count)
        return own if own == 0 else own * numbers.power(pairs.values[cell][cell], comb(count, 2))

    def outlook(limit: Limit, position: int) -> _Outlook:
        later = [limit.charges[cell] for cell in cells[position + 1 :]]
        rest = total_range(crowds[index + 1 :], limit.charges)
        return _Outlook(
            limit.bounds, limit.charges[cells[position]], (min(later), max(later)), rest
        )

    stages: list[Stage] = []
    for position, cell in enumerate(cells):
        outlooks = None if cell == cells[-1] else [outlook(limit, position) for limit in limits]
        stages.append(CellStage(cell, partial(weight, cell), most[cell], end, outlooks, numbers))
    return stages


def stages_of(
    crowds: Sequence[Crowd],
    pairs: Pairs,
    limits: Sequence[Limit],
    numbers: Arithmetic,
    budget: Budget,
) -> list[Stage]:
    """Stages for all the crowds, pooling those that share their cells."""
    families: dict[frozenset[int], list[Crowd]] = {}
    for crowd in crowds:
        families.setdefault(frozenset(crowd.weights), []).append(crowd)
    units: list[list[Crowd]] = []
    for family in sorted(families.values(), key=lambda family: len(family[0].weights) > 1):
        # One crowd far larger than the rest may have cells that can take few objects.
        *others, largest = sorted(family, key=lambda crowd: crowd.size)
        is_apart = others and largest.size > 100 * sum(crowd.size for crowd in others)
        units += [others, [largest]] if is_apart else [family]
    wholes = [Crowd(sum(crowd.size for crowd in unit), unit[0].weights) for unit in units]
    stages: list[Stage] = []
    for index, unit in enumerate(units):
        if len(unit) > 1 or len(unit[0].weights) == 1:
            stages.append(PoolStage(unit, pairs, numbers, budget))
        else:
            stages += crowd_stages(wholes, index, pairs, limits, numbers)
    return stages


class _Move(NamedTuple):
    """How one stage turns a state into the next."""

    examples: list[int]  # A cell of each class before the stage.
    merges: list[int]  # The class after the stage, for each class before it.
    slots: list[int]  # The class after the stage, for each of its cells.
    width: int

    def merged(self, counts: Sequence[int]) -> list[int]:
        after = [0] * self.width
        for place, count in zip(self.merges, counts, strict=True):
            after[place] += count
        return after


class Frontier:
    def __init__(
        self,
        stages: Sequence[Stage],
        pairs: Pairs,
        label: Callable[[int], Hashable] = lambda cell: None,
        limits: Sequence[Limit] = (),
    ) -> None:
        """The final table keeps apart the objects whose cells get different labels."""
        self._stages = stages
        self._limits = limits
        self._pairs = pairs
        cells = {cell for stage in stages for cell in stage.cells}
        futures = [dict.fromkeys(cells, 0)]
        for stage in reversed(stages):
            codes: dict[Hashable, int] = {}
            rows = (
                (c, (f, *[pairs.names[c][o] for o in stage.cells])) for c, f in futures[-1].items()
            )
            futures.append({cell: codes.setdefault(row, len(codes)) for cell, row in rows})
        futures.pop()
        self._moves: list[_Move] = []
        classes: list[tuple[int, tuple[Hashable, ...]]] = []
        for stage in stages:
            future = futures.pop()
            members = [
                *classes,
                *((cell, (label(cell), *[c[cell] for c, _ in limits])) for cell in stage.cells),
            ]
            found: dict[tuple[int, tuple[Hashable, ...]], tuple[int, int]] = {}
            places = [found.setdefault((future[c], tag), (len(found), c))[0] for c, tag in members]
            old = len(classes)
            self._moves.append(
                _Move([c for c, _ in classes], places[:old], places[old:], len(found))
            )
            classes = [(cell, key[1]) for key, (_, cell) in found.items()]
        self._final_cells = [cell for cell, _ in classes]

    def forecast(self) -> tuple[int, int]:
        """Upper bounds on the steps of `table`, and on its entries."""
        steps, states, total = 0, 1, 0
        spans: list[int] = []  # By how much the count of each class can vary.
        for stage, move in zip(self._stages, self._moves, strict=True):
            states *= stage.option_count
            steps += states
            spans = move.merged(spans)
            for slot in set(move.slots):
                spans[slot] += stage.span
            total += stage.span * stage.is_last
            free = sorted(span for span in spans if span)
            if stage.is_last:
                free = free[:-1]
            simplex = comb(total + stage.span * (not stage.is_last) + len(free), len(free))
            states = min(states, simplex, prod(span + 1 for span in free))
        return steps, states

    def table(self, numbers: Arithmetic, budget: Budget) -> Table:
        states: dict[Counts, Number] = {(): numbers.rational(1)}
        for stage, move in zip(self._stages, self._moves, strict=True):
            following: dict[Counts, Number] = {}
            for state, value in budget.track(list(states.items()), _TASK):
                budget.reserve(len(following) * numbers.footprint(value), _TASK)
                self._advance(stage, move, state, value, following, numbers, budget)
            states = following
        return Table(self._final_cells, states).within(self._limits)

    def _advance(
        self,
        stage: Stage,
        move: _Move,
        state: Counts,
        value: Number,
        following: dict[Counts, Number],
        numbers: Arithmetic,
        budget: Budget,
    ) -> None:
        merged = move.merged(state)
        present = [(cell, count) for cell, count in zip(move.examples, state, strict=True) if count]
        fields = [
            product(numbers.power(self._pairs.values[cell][other], n) for other, n in present)
            for cell in stage.cells
        ]
        charged = [sum(charges[cell] * n for cell, n in present) for charges, _ in self._limits]
        options = stage.options(state, charged, all(field == 0 for field in fields))
        for done, (counts, weight) in enumerate(options, 1):
            if not done % 16:
                budget.check(_TASK, done, stage.option_count)
            after = merged.copy()
            for slot, field, count in zip(move.slots, fields, counts, strict=True):
                if count:
                    after[slot] += count
                    weight = weight * numbers.power(field, count)
            if may_be_nonzero(weight):
                key, term = tuple(after), value * weight
                following[key] = following[key] + term if key in following else term


def partitions(crowds: Sequence[Crowd], numbers: Arithmetic, budget: Budget) -> Table:
    """The weight of each way to count the crowds' objects into cells, without any pairs."""
    if not all(crowd.weights for crowd in crowds):
        return Table([], {})
    width = 1 + max((cell for crowd in crowds for cell in crowd.weights), default=0)
    pairs = Pairs([[1] * width] * width, [[1] * width] * width)
    frontier = Frontier(stages_of(crowds, pairs, [], numbers, budget), pairs, lambda cell: cell)
    budget.forecast(frontier.forecast()[0], _TASK)
    return frontier.table(numbers, budget)
