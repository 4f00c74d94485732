"""A ground model: a circuit over atoms, in which any literal may carry a weight.

Node 0 is the constant true, then come the atoms, then the gates, each after its inputs. Literal
`2 * node` says that the node is true, and `2 * node + 1` that it is false. A gate is true when a
weighted sum of literals lies within its bounds, which covers and, or, and counting alike.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liftwise.errors import UnansweredError
from liftwise.logic.arrays import Flags, Floats, Integers, owners, starts_of, sums_by

TRUE, FALSE = 0, 1
"""The two literals of node 0."""
UNKNOWN = -1


def check_weight(log: float) -> None:
    """For the methods that have only doubles, in which a huge weight would erase small ones."""
    if log > 1e8:
        raise UnansweredError(
            "beside a weight of over 10^8, this method would lose the small ones",
            fix="Make the heavy rule hard: drop its weight, and end it with a full stop.",
        )


def both_literals(nodes: Integers) -> Integers:
    """A row for each node."""
    return np.stack([2 * nodes, 2 * nodes + 1], axis=1)


class LazyRule(NamedTuple):
    """A conjunction with too many groundings to list. Each that holds adds `log` to a world."""

    sizes: Integers
    """Of its variables."""
    strides: Integers
    """By literal and variable. A grounding's place in a table is its product with a row."""
    tables: tuple[Integers, ...]
    """For each literal, the ground literal at each place."""
    log: float
    """Minus infinity for a hard rule."""
    origin: int = 0
    """Its number in the network that was first built."""

    def nodes(self) -> Integers:
        literals = np.concatenate(self.tables)
        return literals[literals > FALSE] >> 1


@dataclass(frozen=True)
class Network:
    variables: Integers
    """The first atom of each variable, then the first gate. Where a variable has several atoms,
    exactly one of them is true."""
    starts: Integers
    """For each node and one more, where its inputs start."""
    inputs: Integers
    coefficients: Integers
    """Positive, one for each input."""
    low: Integers
    high: Integers
    logs: Floats
    """The log weight of each literal: at most zero, and minus infinity where it is forbidden."""
    asked: Flags
    """The nodes whose probabilities are wanted."""
    tallied: Flags
    """Gates that are always true, and of which the distribution of `sum - low` is wanted."""
    origin: Integers
    """Each node's number in the network that was first built."""
    lazy: tuple[LazyRule, ...] = ()
    families: tuple[int, ...] = ()
    """The first atom of each predicate, numbered as in `origin`."""
    squares: tuple[Integers, ...] = ()
    """The literals of each relation on one type that a rule may make transitive."""

    def __len__(self) -> int:
        return len(self.low)

    @property
    def first_gate(self) -> int:
        return int(self.variables[-1])

    @cached_property
    def readers(self) -> Integers:
        """The gate of each input."""
        return owners(self.starts)

    @cached_property
    def totals(self) -> Integers:
        """The greatest sum of each node."""
        return np.diff(starts_of(self.coefficients)[self.starts])

    @property
    def gains(self) -> Floats:
        """For each node, the log of what being true multiplies a world by. Infinite if hard."""
        with np.errstate(invalid="ignore"):
            return self.logs[::2] - self.logs[1::2]

    @property
    def is_conjunction(self) -> Flags:
        """The gates that are true just when all their inputs are."""
        needs_all: Flags = self.low == self.totals
        return needs_all & (self.high >= self.totals)

    def sums(self, truths: Integers) -> Integers:
        """Of each node, given 1 or 0 for each literal."""
        return sums_by(self.readers, self.coefficients * truths[self.inputs], len(self))

    @property
    def hard(self) -> Flags:
        """The nodes that must have one value."""
        hard: Flags = np.isinf(self.logs[::2] + self.logs[1::2])
        hard[0] = False
        return hard

    @cached_property
    def slots(self) -> Integers:
        """Where each tally's sums start among the *outcomes*, which begin with the literals."""
        return 2 * len(self) + starts_of(self.totals[self.tallied] + 1)

    def check_weights(self) -> None:
        check_weight(-self.logs[np.isfinite(self.logs)].min())

    def part(self, chosen: Flags) -> "Network":
        """Some whole components."""
        kept = chosen.copy()
        kept[0] = True
        firsts = self.variables[:-1]
        counts = np.diff(self.variables)[kept[firsts]]
        return self.renumbered(np.flatnonzero(kept), counts, np.full(len(self), UNKNOWN))

    def renumbered(self, order: Integers, atom_counts: Integers, known: Integers) -> "Network":
        """Only the nodes in `order`, with the known values of any node put into its readers."""
        literals = np.full((len(self), 2), FALSE)
        literals[order] = np.arange(2 * len(order)).reshape(-1, 2)
        literals[known == 1], literals[known == 0] = (TRUE, FALSE), (FALSE, TRUE)
        is_read = np.zeros(len(self), bool)
        is_read[order] = True
        inputs = literals.ravel()[self.inputs]
        certain = np.diff(starts_of(self.coefficients * (inputs == TRUE))[self.starts])
        live = is_read[self.readers] & (inputs > FALSE)
        lazy = (
            rule._replace(tables=tuple(literals.ravel()[table] for table in rule.tables))
            for rule in self.lazy
            if is_read[rule.nodes()].any()
        )
        squares = (literals.ravel()[square] for square in self.squares)
        return replace(
            self,
            variables=1 + starts_of(atom_counts),
            starts=starts_of(np.bincount(self.readers[live], minlength=len(self))[order]),
            inputs=inputs[live],
            coefficients=self.coefficients[live],
            low=(self.low - certain)[order],
            high=(self.high - certain)[order],
            logs=self.logs.reshape(-1, 2)[order].ravel(),
            asked=self.asked[order],
            tallied=self.tallied[order],
            origin=self.origin[order],
            lazy=tuple(lazy),
            squares=tuple(square for square in squares if (square > FALSE).any()),
        )
