"""Sum over the number of objects of each kind, rather than of each cell.

Given those numbers, every object picks its cell within its kind independently, which is a power.
"""

from collections.abc import Hashable, Sequence
from functools import reduce
from operator import add

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.sums.frontier import Frontier, Stage, crowd_stages
from liftwise.lifted.sums.terms import Counts, Crowd, Kinds
from liftwise.limits import Budget


class KindSum:
    def __init__(self, crowds: Sequence[Crowd], kinds: Kinds, numbers: Arithmetic) -> None:
        self._kinds = kinds
        self._numbers = numbers
        self._settled: dict[int, list[Crowd]] = {}  # Crowds that lie in one kind, by that kind.
        self._mixed: dict[int, Crowd] = {}  # The crowd of each other stage.
        stages: list[Stage] = []
        placed = 0
        for crowd in crowds:
            possible = dict.fromkeys((kinds.of_cell[cell] for cell in crowd.weights), 1)
            if len(possible) == 1:
                self._settled.setdefault(next(iter(possible)), []).append(crowd)
                continue
            placed += crowd.size
            for stage in crowd_stages(Crowd(crowd.size, possible), placed, kinds.between, numbers):
                self._mixed[len(stages)] = crowd
                stages.append(stage)
        for kind, members in self._settled.items():
            size = sum(crowd.size for crowd in members)
            placed += size
            stages += crowd_stages(Crowd(size, {kind: 1}), placed, kinds.between, numbers)
        self._frontier = Frontier(stages, kinds.between, lambda stage, kind: stage)
        steps, entries = self._frontier.forecast()
        self.cost = steps + entries * sum(len(crowd.weights) for crowd in crowds)

    def total(self, budget: Budget) -> Number:
        table = self._frontier.table(self._numbers, budget)
        entries = budget.track(list(table.weights.items()), "summing over cell counts")
        return sum(weight * self._choices(table.cells, counts) for counts, weight in entries)

    def _choices(self, kinds: Sequence[int], counts: Counts) -> Number:
        power, toward = self._numbers.power, self._kinds.toward.values
        present = [(kind, count) for kind, count in zip(kinds, counts, strict=True) if count]
        rows: dict[int, Number] = {}

        def choice(crowd: Crowd, kind: int) -> Number:
            cells = [cell for cell in crowd.weights if self._kinds.of_cell[cell] == kind]
            for cell in cells:
                if cell not in rows:
                    others = dict.fromkeys(kinds, 0) | {kind: -1}
                    for other, count in present:
                        others[other] += count
                    rows[cell] = product(power(toward[cell][o], n) for o, n in others.items())
            return reduce(add, [crowd.weights[cell] * rows[cell] for cell in cells])

        factors = []
        stages: Sequence[Hashable] = self._frontier.final_labels
        for stage, kind, count in zip(stages, kinds, counts, strict=True):
            if count and isinstance(stage, int) and stage in self._mixed:
                factors.append(power(choice(self._mixed[stage], kind), count))
            elif count:
                factors += [power(choice(c, kind), c.size) for c in self._settled[kind]]
        return product(factors)
