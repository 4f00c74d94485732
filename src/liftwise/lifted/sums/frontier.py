"""Sum every term, one cell at a time, remembering only what later cells can still tell apart.

Objects already placed matter only through their pair weights with the cells to come, so a state
counts them in classes that are alike in that respect. This works in every number system.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from math import comb, prod
from typing import NamedTuple, Protocol

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.sums.terms import Counts, Crowd, Pairs, Table
from liftwise.limits import Budget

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

    def options(self, placed: int, most: int | None) -> Iterable[tuple[Counts, Number]]:
        """Counts with their weight, which includes the pairs among these objects."""


class CellStage:
    """Some of a crowd's objects that are still unplaced go to one cell; the last takes all."""

    def __init__(
        self, cell: int, crowd: Crowd, end: int, is_last: bool, pair: Number, numbers: Arithmetic
    ) -> None:
        self.cells = (cell,)
        self._end = end
        self._most = min(crowd.size, 1) if pair == 0 else crowd.size
        self._numbers = numbers
        self.option_count = 1 if is_last else self._most + 1
        self.span = self._most if len(crowd.weights) > 1 else 0
        self.is_last = is_last

        @cache
        def weight(count: int) -> Number:
            own = numbers.power(crowd.weights[cell], count)
            return own if own == 0 else own * numbers.power(pair, comb(count, 2))

        self._weight = weight

    def options(self, placed: int, most: int | None) -> Iterable[tuple[Counts, Number]]:
        left = self._end - placed
        most = min(left, self._most, left if most is None else most)
        if self.is_last:
            return [((left,), self._weight(left))] if left <= most else []
        ways = enumerate(self._numbers.binomials(left, most))
        return (((count,), way * self._weight(count)) for count, way in ways)


def crowd_stages(crowd: Crowd, end: int, pairs: Pairs, numbers: Arithmetic) -> list[Stage]:
    """`end` counts this crowd's objects together with those of earlier stages."""
    # The last cell costs nothing, so it should be one that can take many objects.
    cells = sorted(crowd.weights, key=lambda cell: may_be_nonzero(pairs.values[cell][cell]))
    return [
        CellStage(cell, crowd, end, cell == cells[-1], pairs.values[cell][cell], numbers)
        for cell in cells
    ]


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
        label: Callable[[int, int], Hashable] = lambda stage, cell: None,
    ) -> None:
        """The final table keeps apart the objects whose stage and cell get different labels."""
        self._stages = stages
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
        classes: list[tuple[int, Hashable]] = []
        for index, stage in enumerate(stages):
            future = futures.pop()
            members = [*classes, *((cell, label(index, cell)) for cell in stage.cells)]
            found: dict[tuple[int, Hashable], tuple[int, int]] = {}
            places = [found.setdefault((future[c], tag), (len(found), c))[0] for c, tag in members]
            old = len(classes)
            self._moves.append(
                _Move([c for c, _ in classes], places[:old], places[old:], len(found))
            )
            classes = [(cell, key[1]) for key, (_, cell) in found.items()]
        self._final_cells = [cell for cell, _ in classes]
        self.final_labels = [tag for _, tag in classes]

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
        states: dict[Counts, Number] = {(): 1}
        for stage, move in zip(self._stages, self._moves, strict=True):
            following: dict[Counts, Number] = {}
            for state, value in budget.track(list(states.items()), _TASK):
                budget.reserve(len(following) * numbers.footprint(value), _TASK)
                self._advance(stage, move, state, value, following, numbers, budget)
            states = following
        return Table(self._final_cells, states)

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
        most = 0 if all(field == 0 for field in fields) else None
        for done, (counts, weight) in enumerate(stage.options(sum(state), most), 1):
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
