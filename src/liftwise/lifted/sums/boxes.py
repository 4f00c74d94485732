"""Boxes of count vectors, and a proved upper bound on the terms in one."""

from collections.abc import Sequence
from math import isqrt, log, prod
from operator import mul
from typing import NamedTuple

from liftwise.lifted.sums.landscape import Landscape
from liftwise.lifted.sums.terms import Counts, Limit, caps


class Box(NamedTuple):
    low: list[int]
    high: list[int]
    entries: list[Counts]
    """The entries of the table that lie in the box."""


def charge_range(
    landscape: Landscape, low: list[int], high: list[int], limit: Limit
) -> tuple[int, int]:
    """Bounds on a limit's total, if each group's spare objects could all go to any free axis."""
    least = most = sum(map(mul, limit.charges, low))
    for size, axes in landscape.groups:
        if free := [limit.charges[v] for v in axes if high[v] > low[v]]:
            spare = size - sum(low[axes.start : axes.stop])
            least, most = least + spare * min(free), most + spare * max(free)
    return least, most


def binding_limits(
    landscape: Landscape, low: list[int], high: list[int], steps: int = 0
) -> list[Limit]:
    """The limits that may fail in a box, or within some steps of it."""
    binding = []
    for limit in landscape.limits:
        least, most = charge_range(landscape, low, high, limit)
        reach = steps * (max(limit.charges) - min(limit.charges))
        if not (limit.bounds.holds(least - reach) and limit.bounds.holds(most + reach)):
            binding.append(limit)
    return binding


def tightened(landscape: Landscape, box: Box) -> Box | None:
    """Shrink a box to the counts that its sizes and forbidden pairs allow; None if none do."""
    low, high, entries = list(box.low), list(box.high), box.entries
    columns = landscape.columns
    while True:
        before = low + high
        for u, v in landscape.forbidden:
            if u == v:
                high[u] = min(high[u], 1)
            elif low[u] or low[v]:
                high[v if low[u] else u] = 0
        for size, axes in landscape.crowds:
            spare = size - sum(low[axes.start : axes.stop])
            excess = sum(high[axes.start : axes.stop]) - size
            if spare < 0 or excess < 0:
                return None
            for v in axes:
                low[v], high[v] = max(low[v], high[v] - excess), min(high[v], low[v] + spare)
        for limit in landscape.limits:
            ends = charge_range(landscape, low, high, limit)
            if not limit.bounds.clipped(*ends):
                return None
            for _, axes in landscape.groups:
                for v, cap in caps(limit, [v for v in axes if high[v] > low[v]], *ends):
                    high[v] = min(high[v], low[v] + cap)
        for column, v in enumerate(columns):
            entries = [entry for entry in entries if low[v] <= entry[column] <= high[v]]
        if not entries or any(map(int.__gt__, low, high)):
            return None
        for v, values in zip(columns, zip(*entries, strict=True), strict=True):
            low[v], high[v] = min(values), max(values)
        if not (landscape.forbidden or landscape.limits) or before == low + high:
            return Box(low, high, entries)


def halves(box: Box, axis: int, last: int) -> tuple[Box, Box]:
    """The part up to `last` on an axis, and the rest."""
    low, high = box.low.copy(), box.high.copy()
    low[axis], high[axis] = last + 1, last
    return box._replace(high=high), box._replace(low=low)


def clashing_axis(landscape: Landscape, box: Box) -> int | None:
    """An axis that may be occupied together with one that it forbids."""
    return next((u for u, v in landscape.forbidden if u != v and box.high[u] and box.high[v]), None)


def log_volume(landscape: Landscape, box: Box) -> float:
    """Bounds the number of terms in a box, even when a stride weighs each sampled one more."""
    volume = len(box.entries)
    for _, axes in landscape.crowds:
        sides = [box.high[v] - box.low[v] + 1 + isqrt(box.high[v] + 1) // 2 * 2 for v in axes]
        volume *= prod(sides) // min(sides)
    return log(volume)


def ceiling(landscape: Landscape, box: Box) -> tuple[int, list[int]]:
    """A bound on the log of every term in a tightened box, and the point that is likeliest to
    come near it.

    The entropy lies under its tangent at the centre. The quadratic is expanded at a corner where
    each crowd's most promising axis, its pivot, holds all spare objects. Objects only leave the
    pivots, so each second-order term is at most a count times a constant. What is left is linear,
    and is maximised greedily. Along a face where the quadratic is flat, nothing is lost.
    """
    low, high = box.low, box.high
    widths = [top - bottom for bottom, top in zip(low, high, strict=True)]
    groups = landscape.groups
    spares = [size - sum(low[axes.start : axes.stop]) for size, axes in groups]
    centre = low.copy()
    for spare, (_, axes) in zip(spares, groups, strict=True):
        if spare:
            room = sum(widths[axes.start : axes.stop])
            for v in axes:
                centre[v] += widths[v] * spare // room
    tangents = [landscape.tangent(count) for count in centre[: landscape.columns.start]]
    tangents += [0] * len(landscape.columns)

    promise = list(map(int.__sub__, landscape.gradient(centre), tangents))
    corner = low.copy()
    movers: list[tuple[int, int, int]] = []  # An axis, its pivot and its group.
    for group, (_, axes) in enumerate(groups):
        if free := [v for v in axes if widths[v]]:
            pivot = max(free, key=promise.__getitem__)
            corner[pivot] += spares[group]
            movers += [(v, pivot, group) for v in free if v != pivot]
    gradient = landscape.gradient(corner)
    bound = landscape.constant + landscape.quadratic(corner, gradient)
    for v in range(landscape.columns.start):
        bound -= landscape.log_factorial(centre[v]) + (corner[v] - centre[v]) * tangents[v]

    # A cross term is charged to the less promising of its axes, which will stay at the corner.
    movers.sort(key=lambda m: (m[2] == len(groups) - 1, promise[m[0]] - promise[m[1]]))
    slopes = [0] * len(low)
    for index, (v, pivot, own_group) in enumerate(movers):
        slope = gradient[v] - tangents[v] - gradient[pivot] + tangents[pivot]
        own = landscape.curvature(v, pivot, v, pivot)
        if own < 0:
            offset = centre[v] - low[v]
            bound -= own * offset * offset // 2
            slope += own * offset
        totals, peaks = [0] * len(groups), [0] * len(groups)
        peaks[own_group] = max(own, 0) // 2
        totals[own_group] = peaks[own_group] * widths[v]
        for other, other_pivot, group in movers[index + 1 :]:
            if (cross := landscape.curvature(v, pivot, other, other_pivot)) > 0:
                totals[group] += cross * widths[other]
                peaks[group] = max(peaks[group], cross)
        slopes[v] = slope + sum(map(min, totals, map(mul, peaks, spares)))
    gain, point = _best_linear(landscape, box, slopes, spares)
    return bound + gain, point


def _best_linear(
    landscape: Landscape, box: Box, slopes: Sequence[int], spares: Sequence[int]
) -> tuple[int, list[int]]:
    """Maximise `slopes . (point - low)` plus the table's own log weight."""
    point = box.low.copy()
    for spare, (_, axes) in zip(spares, landscape.crowds, strict=False):
        for v in sorted(axes, key=slopes.__getitem__, reverse=True):
            point[v] += (taken := min(spare, box.high[v] - box.low[v]))
            spare -= taken
    split, own = landscape.columns.start, landscape.entries
    tail = slopes[split:]
    best = max(box.entries, key=lambda entry: own[entry] + sum(map(mul, tail, entry)))
    point[split:] = best
    return own[best] + sum(map(mul, slopes, map(int.__sub__, point, box.low))), point


def strides(landscape: Landscape, box: Box) -> dict[int, int]:
    """The step for each axis to loop over. Each crowd's fullest free axis takes what is left."""
    steps: dict[int, int] = {}
    # Terms that a limit cuts off are not smooth, so they cannot be sampled across it.
    cutting = binding_limits(landscape, box.low, box.high, steps=1)
    for _, axes in landscape.crowds:
        pivot = max(axes, key=lambda v: (box.high[v] > box.low[v], box.low[v], box.high[v]))
        for v in axes:
            if v != pivot:
                direction = [(u == v) - (u == pivot) for u in landscape.axes]
                is_cut = any(charges[v] != charges[pivot] for charges, _ in cutting)
                steps[v] = 1 if is_cut else landscape.stride(direction, box.low)
    return steps


def undominated(landscape: Landscape, box: Box, floors: Sequence[int], margin: int) -> Box:
    """Empty each axis from which a move always multiplies the term by more than exp(margin).

    Each term dropped is that much smaller than a term of its own. Counts stay above `floors`.
    """
    low, high = box.low, box.high.copy()
    widths = list(map(int.__sub__, high, low))
    groups = landscape.groups
    spares = [(size - sum(low[axes.start : axes.stop]), axes) for size, axes in groups]
    gradient = landscape.gradient(low)
    for _, axes in landscape.crowds:
        takers = sorted(
            (v for v in axes if v not in landscape.restricted), key=lambda v: -gradient[v]
        )
        for giver in axes:
            for taker in takers[:3] if high[giver] > floors[giver] else ():
                if not all(_allows(limit, giver, taker) for limit in landscape.limits):
                    continue
                gain = (
                    gradient[taker]
                    - gradient[giver]
                    - margin
                    - landscape.tangent(box.high[taker] + 1)
                )
                gain += landscape.curvature(giver, taker, giver, taker) // 2
                changes = list(
                    map(int.__sub__, landscape.coupling[taker], landscape.coupling[giver])
                )
                for spare, others in spares:
                    for v in sorted(others, key=changes.__getitem__) if spare else ():
                        gain += changes[v] * (taken := min(spare, widths[v]))
                        spare -= taken
                if gain > 0:
                    high[giver] = floors[giver]
                    break
    return box._replace(high=high)


def _allows(limit: Limit, giver: int, taker: int) -> bool:
    """Whether such a move can never break the limit."""
    change = limit.charges[taker] - limit.charges[giver]
    return not change or limit.bounds[change > 0] is None
