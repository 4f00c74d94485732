"""Sums and products of weights, as logs in arrays, with the moments of the features' counts.

Every array has a first axis for the training worlds, so that one pass serves them all. The pass
up gives each node its log weight and its mean counts. The pass down tells each node how often a
world is expected to use it, and each sum then adds the variance of its choice to the covariance.
"""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from liftwise.logic.arrays import Floats

IMPOSSIBLE = -1e30
"""The log of zero. It is finite, so that its power zero is one."""
_TAIL_TERMS = 30  # Beyond twice the mean, each binomial term is under half the one before.
_NEGLIGIBLE = 1e-18  # Visits that add nothing to a covariance in doubles.
_MOST_AXES = 8  # The compiler branches on each, at a far higher price than an array does.
_MOST_NUMBERS = 3_000_000  # In one node, for one world.

Axes: TypeAlias = dict[int, int]
"""The length of each axis after the worlds', by its number, in increasing order."""


class TooLargeError(Exception):
    """A model's tables would take too long to fill, here and in the compiled circuit."""


def _check_size(axes: Axes, depth: int) -> None:
    if len(axes) > _MOST_AXES or prod(axes.values()) * max(depth, 1) > _MOST_NUMBERS:
        raise TooLargeError


def joined(many: Iterable[Axes]) -> Axes:
    return dict(sorted(item for axes in many for item in axes.items()))


def _placed(axes: Axes, among: Axes) -> tuple[int, ...]:
    return tuple(axes.get(axis, 1) for axis in among)


def _positions(axes: Axes, but: Iterable[int]) -> tuple[int, ...]:
    return tuple(place for place, axis in enumerate(axes, 1) if axis not in but)


class Table(NamedTuple):
    """Numbers that do not depend on the weights. The first axis may have length one."""

    axes: Axes
    values: Floats

    @staticmethod
    def along(axis: int, values: Any) -> "Table":
        rows = np.atleast_2d(np.asarray(values, float))
        return Table({axis: rows.shape[1]}, rows)

    @staticmethod
    def by_world(values: Any) -> "Table":
        return Table({}, np.asarray(values, float))

    def among(self, axes: Axes) -> Floats:
        return self.values.reshape(-1, *_placed(self.axes, axes))

    def times(self, other: "Table") -> "Table":
        _check_size(axes := joined([self.axes, other.axes]), 1)
        return Table(axes, self.among(axes) * other.among(axes))

    def plus(self, other: "Table") -> "Table":
        axes = joined([self.axes, other.axes])
        return Table(axes, self.among(axes) + other.among(axes))


ONE = Table.by_world([1])
ZERO = Table.by_world([0])


class Node:
    log: Floats
    mean: Floats
    """With a last axis for `columns`."""
    visits: Floats

    def __init__(self, axes: Axes, columns: Iterable[int], children: Sequence["Node"]) -> None:
        self.axes, self.children = axes, children
        self.columns = np.array(sorted(set(columns)), np.int64)
        """The features on which it depends."""
        _check_size(axes, len(self.columns))

    def up(self, weights: Floats) -> None:
        """Each world has its own row of weights."""
        raise NotImplementedError

    def down(self, covariance: Floats) -> None:
        """Pass the visits on, and add this node's share to each world's covariance."""

    def _among(self, axes: Axes) -> tuple[Floats, Floats]:
        shape = len(self.log), *_placed(self.axes, axes)
        return self.log.reshape(shape), self.mean.reshape(*shape, len(self.columns))

    def _visit(self, visits: Floats, axes: Axes) -> None:
        self.visits = visits.sum(_positions(axes, but=self.axes))

    def _spread(self, covariance: Floats, shares: Floats, offsets: Floats) -> None:
        if not len(self.columns):
            return
        shares = shares.reshape(len(shares), -1)
        used = np.flatnonzero(shares.max(0) > _NEGLIGIBLE)
        rows = offsets.reshape(len(shares), -1, len(self.columns))[:, used]
        weighted = rows * shares[:, used, None]
        covariance[:, self.columns[:, None], self.columns] += weighted.swapaxes(1, 2) @ rows


class Weight(Node):
    """Features that each hold a known number of times, and the log of a constant factor."""

    def __init__(self, terms: Sequence[tuple[int, Table]], offset: Table = ZERO) -> None:
        tables = [offset, *(table for _, table in terms)]
        super().__init__(joined(t.axes for t in tables), (column for column, _ in terms), ())
        self._terms, self._offset = terms, offset.among(self.axes)

    def up(self, weights: Floats) -> None:
        if self._terms or not hasattr(self, "mean"):
            self.mean = np.zeros((len(weights), *self.axes.values(), len(self.columns)))
            for column, table in self._terms:
                self.mean[..., self.columns.searchsorted(column)] += table.among(self.axes)
            self._terms = ()
        self.log = np.einsum("w...f,wf->w...", self.mean, weights[:, self.columns]) + self._offset


class Product(Node):
    def __init__(self, factors: Sequence[Node]) -> None:
        columns = (column for factor in factors for column in factor.columns.tolist())
        super().__init__(joined(factor.axes for factor in factors), columns, factors)
        self._places = [self.columns.searchsorted(factor.columns) for factor in factors]

    def up(self, weights: Floats) -> None:
        self.log = np.zeros((len(weights), *self.axes.values()))
        self.mean = np.zeros((*self.log.shape, len(self.columns)))
        for factor, places in zip(self.children, self._places, strict=True):
            log, mean = factor._among(self.axes)
            self.log += log
            self.mean[..., places] += mean

    def down(self, covariance: Floats) -> None:
        for factor in self.children:
            factor._visit(self.visits, self.axes)


class Power(Node):
    """Independent copies of a node, multiplied together along the axes `over`."""

    def __init__(self, base: Node, copies: Table, over: Iterable[int] = ()) -> None:
        self._all = joined([base.axes, copies.axes])
        kept = {axis: length for axis, length in self._all.items() if axis not in over}
        super().__init__(kept, base.columns.tolist(), [base])
        self._copies, self._over = copies.among(self._all), _positions(self._all, but=kept)

    def up(self, weights: Floats) -> None:
        log, mean = self.children[0]._among(self._all)
        self.log = (log * self._copies).sum(self._over)
        self.mean = (mean * self._copies[..., None]).sum(self._over)

    def down(self, covariance: Floats) -> None:
        visits = np.expand_dims(self.visits, self._over) * self._copies
        self.children[0]._visit(visits, self._all)


class Choice(Node):
    """The sum along one axis."""

    def __init__(self, options: Node, axis: int) -> None:
        kept = {other: length for other, length in options.axes.items() if other != axis}
        super().__init__(kept, options.columns.tolist(), [options])
        (self._place,) = _positions(options.axes, but=kept)

    def up(self, weights: Floats) -> None:
        self.log, self._chances = _summed(self.children[0].log, self._place)
        self.mean = (self.children[0].mean * self._chances[..., None]).sum(self._place)

    def down(self, covariance: Floats) -> None:
        (options,) = self.children
        options.visits = np.expand_dims(self.visits, self._place) * self._chances
        offsets = options.mean - np.expand_dims(self.mean, self._place)
        self._spread(covariance, options.visits, offsets)


class Degrees(Node):
    """The ways to fill 1, 2, ... and at last `most` or more places, each with a copy of a node.

    The new axis must come after all the others.
    """

    def __init__(self, filling: Node, places: Table, axis: int, most: int) -> None:
        self._outer = joined([filling.axes, places.axes])
        super().__init__({**self._outer, axis: most}, filling.columns.tolist(), [filling])
        self._places, self._most = places.among(self._outer), most
        longest = min(2 * most + _TAIL_TERMS, max(most, int(self._places.max())))
        self._degrees = np.arange(longest + 1.0)
        _check_size(self._outer, longest)
        self._ways = log_binomials(self._places, longest)

    def up(self, weights: Floats) -> None:
        most, places = self._most, self._places
        odds, mean = self.children[0]._among(self._outer)
        terms = self._ways + odds[..., None] * self._degrees
        each = np.logaddexp(0, odds)
        chance, miss = np.exp(odds - each), np.exp(-each)
        # Subtracting the head from the whole loses digits unless the tail holds the mean.
        head = np.exp(terms[..., :most] - (places * each)[..., None]).sum(-1)
        by_difference = places * each + np.log1p(-np.minimum(head, 0.99))
        tail = np.where(places * chance > most, by_difference, _summed(terms[..., most:], -1)[0])
        excess = most * miss * np.exp(np.minimum(terms[..., most] - tail, 0))
        degree = places * chance + excess
        self._variance = np.maximum(places * chance * miss + excess * (most - chance - degree), 0)
        self.log = terms[..., 1 : most + 1]
        self._filled = np.zeros(self.log.shape) + self._degrees[1 : most + 1]
        self.log[..., -1], self._filled[..., -1] = tail, degree
        self.mean = self._filled[..., None] * mean[..., None, :]

    def down(self, covariance: Floats) -> None:
        (filling,) = self.children
        filling._visit(self.visits[..., -1] * self._variance, self._outer)
        self._spread(covariance, filling.visits, filling.mean)
        filling._visit((self.visits * self._filled).sum(-1), self._outer)


def log_binomials(sizes: Floats, most: int) -> Floats:
    """With a new last axis for choosing 0 to `most`."""
    chosen = np.arange(1, most + 1)
    left = sizes[..., None] - chosen + 1
    logs = np.where(left > 0, np.log(np.maximum(left, 1) / chosen).cumsum(-1), IMPOSSIBLE)
    return np.concatenate([np.zeros((*sizes.shape, 1)), logs], -1)


def _summed(logs: Floats, place: int) -> tuple[Floats, Floats]:
    """The log of a sum, and each term's share."""
    top = logs.max(place, keepdims=True)
    terms = np.exp(logs - top)
    total = terms.sum(place, keepdims=True)
    return (top + np.log(total)).squeeze(place), terms / total


def eliminated(factors: Sequence[Node], kept: Sequence[int]) -> Node:
    """The product, summed along all other axes, with the smallest tables first."""
    left = dict.fromkeys(factors)
    holders: dict[int, list[Node]] = {}
    for factor in factors:
        for axis in factor.axes.keys() - set(kept):
            holders.setdefault(axis, []).append(factor)

    def cost(axis: int) -> tuple[int, int]:
        return prod(joined(factor.axes for factor in holders[axis]).values()), axis

    costs = {axis: cost(axis) for axis in holders}
    while costs:
        del costs[axis := min(costs.values())[1]]
        summed = Choice(product_of(holders[axis]), axis)
        for factor in holders[axis]:
            del left[factor]
        left[summed] = None
        for other in summed.axes.keys() & costs.keys():
            holders[other] = [*(factor for factor in holders[other] if factor in left), summed]
            costs[other] = cost(other)
    return product_of(list(left))


def product_of(factors: Sequence[Node]) -> Node:
    return factors[0] if len(factors) == 1 else Product(factors)


class Tree:
    """A root without axes. No node may have two parents."""

    def __init__(self, root: Node, features: int) -> None:
        self._nodes, self._features = [root], features
        for node in self._nodes:
            self._nodes.extend(node.children)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each world, the log of the count and the features' mean counts."""
        for node in reversed(self._nodes):
            node.up(weights)
        root, means = self._nodes[0], np.zeros(weights.shape)
        means[:, root.columns] = root.mean
        return root.log, means

    def covariances(self) -> Floats:
        """For each world, at the weights last given."""
        root = self._nodes[0]
        root.visits = np.ones(len(root.log))
        covariance = np.zeros((len(root.log), self._features, self._features))
        for node in self._nodes:
            node.down(covariance)
        return covariance
