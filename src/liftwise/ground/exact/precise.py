"""Elimination in balls or fractions, for what doubles cannot promise.

Those are counts, fractions, negative weights, and weights so large that logs lose their digits.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwise.arithmetic import Number
from liftwise.ground.exact.ordering import Plan, bucket_size, find_places
from liftwise.limits import Budget
from liftwise.logic.arrays import Integers

Numbers: TypeAlias = NDArray[Any]
_TASK = "summing out variables at high precision"


def seconds_for(plan: Plan) -> float:
    """A forecast of one pass upwards."""
    sizes = plan.sizes[plan.order] * np.diff(plan.offsets)[plan.given :]
    return float((np.diff(plan.bucket_starts)[:-1] + 1) @ (sizes * 4e-7 + 2e-5))


class PreciseElimination:
    def __init__(self, plan: Plan, tables: Numbers, budget: Budget) -> None:
        budget.forecast(5e5 * seconds_for(plan), _TASK)
        budget.reserve(150 * plan.offsets[-1], _TASK)
        self._plan, self._budget = plan, budget
        self._tables = np.concatenate([tables, np.zeros(plan.offsets[-1] - len(tables), object)])
        for bucket in budget.track(range(len(plan.order)), _TASK):
            joint = np.ones(bucket_size(plan, bucket), object)
            for _, places in self._members(bucket):
                joint *= self._tables[places]
            self._tables[self._message(bucket)] = self._by_value(bucket, joint).sum(axis=1)
        roots = plan.bucket_tables[plan.bucket_starts[-2] :]
        self.totals = self._tables[plan.offsets[roots]]
        """The count of each component."""

    def _message(self, bucket: int) -> slice:
        return slice(*self._plan.offsets[self._plan.given + bucket :][:2])

    def _by_value(self, bucket: int, joint: Numbers) -> Numbers:
        return joint.reshape(-1, self._plan.sizes[self._plan.order[bucket]])

    def _members(self, bucket: int) -> list[tuple[int, Integers]]:
        plan, members = self._plan, list[tuple[int, Integers]]()
        for table in plan.bucket_tables[slice(*plan.bucket_starts[bucket:][:2])].tolist():
            places = np.empty(bucket_size(plan, bucket), np.int64)
            find_places(plan, bucket, table, places)
            members.append((table, places))
        return members

    def _passed_down(self, derivatives: Numbers, bucket: int, table: int) -> Numbers:
        return derivatives

    def weights(self, roots: Numbers | int = 1) -> list[Numbers]:
        """The weight of each value of each variable, by the chain rule: nothing is divided.

        `roots` is the derivative of the whole by the count of each component.
        """
        plan = self._plan
        outside = np.zeros(len(self._tables), object)
        outside[plan.offsets[plan.bucket_tables[plan.bucket_starts[-2] :]]] = roots
        weights = [outside] * len(plan.sizes)
        for bucket in self._budget.track(range(len(plan.order))[::-1], _TASK):
            members, variable = self._members(bucket), plan.order[bucket]
            before = [np.repeat(outside[self._message(bucket)], plan.sizes[variable])]
            for _, places in members:
                before.append(before[-1] * self._tables[places])
            weights[variable] = self._by_value(bucket, before.pop()).sum(axis=0)
            after: Number = 1
            for table, places in reversed(members):
                if table < plan.given:
                    break  # Messages come last.
                np.add.at(outside, places, self._passed_down(before.pop() * after, bucket, table))
                after = after * self._tables[places]
        return weights
