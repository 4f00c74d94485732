"""The numbers that a circuit is evaluated at: sizes and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from liftwise.lifted.circuit import Builder, Node, Parameter
from liftwise.lifted.translation.encoding import Weight, as_factor
from liftwise.logic.model import Factor


class Probe(NamedTuple):
    """A weight of 1 on some literals. The derivative by it counts how many of them hold."""

    lanes: int


@dataclass
class Instance:
    build: Builder
    group_sizes: dict[int, list[int]] = field(default_factory=dict)
    """For each domain that shattering made."""
    parameters: list[Factor | tuple[Weight, ...] | Probe] = field(default_factory=list)
    """A plain tuple holds a weight for each group."""
    _scalars: dict[Weight, Node] = field(default_factory=dict)

    def scalar(self, weight: Weight) -> Node:
        if weight not in self._scalars:
            factor = as_factor(weight)
            if factor.scale in (0, 1, -1) and not factor.exponent:
                self._scalars[weight] = self.build.constant(int(factor.scale))
            else:
                self._scalars[weight] = self._parameter(factor, varies=False)
        return self._scalars[weight]

    def by_group(self, weights: Sequence[Weight]) -> Node:
        if all(weight == weights[0] for weight in weights):
            return self.scalar(weights[0])
        return self._parameter(tuple(weights), varies=True)

    def probe(self, lanes: int) -> Parameter:
        return self._parameter(Probe(lanes), varies=lanes > 1)

    def _parameter(self, value: Factor | tuple[Weight, ...] | Probe, varies: bool) -> Parameter:
        self.parameters.append(value)
        return self.build.make(Parameter, len(self.parameters) - 1, varies)
