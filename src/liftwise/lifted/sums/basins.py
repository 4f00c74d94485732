"""Sum a whole face of the counts at once, where the log of the terms is concave on it.

Repelling weights can pin one mix of cells while others vary by sqrt(n). Such a peak is a thin,
tilted sheet that no few boxes cover. A concave log lies under a quadratic, so the terms that
matter lie in an ellipsoid, and a reduced lattice basis lines up with its long and short axes.
"""

from collections.abc import Iterator, Sequence
from math import ceil, floor, isqrt, log, prod, sqrt
from operator import mul
from typing import NamedTuple

from flint import fmpq, fmpq_mat, fmpz_mat

from liftwise.lifted.sums.landscape import DEEP, Landscape
from liftwise.lifted.sums.terms import Counts

_NEWTON_STEPS = 40


class Face(NamedTuple):
    """The count vectors that agree with `rest` outside some free axes."""

    axes: frozenset[int]
    rest: Counts
    """Zero on the free axes, and below DEEP on the other axes of crowds."""

    def holds(self, point: Counts) -> bool:
        return all(v in self.axes or count == self.rest[v] for v, count in enumerate(point))


class _Envelope(NamedTuple):
    """Within `high`, a term's log is at most `peak - (x - middle)' form (x - middle) / 2`."""

    form: fmpz_mat
    middle: fmpq_mat
    peak: int
    mass: int
    """The peak, times the number of terms."""


class Basin:
    """Coordinates x on a face: the point is `top + x @ directions`."""

    def __init__(self, landscape: Landscape, face: Face) -> None:
        self._landscape = landscape
        self._top = list(face.rest)
        self._sizes = self._top.copy()
        self._axes = sorted(face.axes)
        rows = []
        for size, axes in landscape.crowds:
            size -= sum(face.rest[axes.start : axes.stop])
            if face.axes.isdisjoint(axes):
                continue
            first, *others = (v for v in axes if v in face.axes)
            for v in first, *others:
                self._top[v], self._sizes[v] = size // (len(others) + 1), size
            self._top[first] += size % (len(others) + 1)
            rows += [[(u == v) - (u == first) for u in landscape.axes] for v in others]
        self._directions = fmpz_mat(rows)
        self._coupling = self._along(fmpz_mat(landscape.coupling))

    def _along(self, matrix: fmpz_mat) -> fmpz_mat:
        return self._directions * matrix * self._directions.transpose()

    def _form(self, high: Sequence[int]) -> fmpz_mat:
        """Minus the second derivative of the log is at least this, up to these counts."""
        entropy = fmpz_mat(len(high), len(high))
        for v in self._axes:
            entropy[v, v] = self._landscape.unit // (high[v] + 1)
        return self._along(entropy) - self._coupling

    def _slope(self) -> fmpz_mat:
        gradient = self._landscape.gradient(self._top)
        for v in self._axes:
            gradient[v] -= self._landscape.digamma(self._top[v])
        return self._directions * fmpz_mat(len(gradient), 1, gradient)

    def climb(self) -> int | None:
        """Find the peak, and estimate the log of its mass. None if the face has no deep one."""
        if _factored(self._form(self._sizes), self._landscape.unit) is None:
            return None
        for _ in range(_NEWTON_STEPS):
            if min(self._top[v] for v in self._axes) < DEEP:
                return None
            form = self._form(self._top)
            step = fmpq_mat(form).solve(fmpq_mat(self._slope())).transpose()
            moves = (step * self._directions).entries()
            # No count loses more than three quarters in one step.
            shrink = max(fmpq(1), *(-4 * moves[v] / (3 * self._top[v]) for v in self._axes))
            whole = [(x / shrink + fmpq(1, 2)).floor() for x in step.entries()]
            shift = (fmpz_mat([whole]) * self._directions).entries()
            self._top = [
                count + int(change) for count, change in zip(self._top, shift, strict=True)
            ]
            if max(map(abs, whole)) <= 1:
                width = len(whole) * log(self._landscape.unit) - log(int(form.det()))
                return self._landscape.height(self._top) + self._landscape.nats(max(width / 2, 0))
        return None

    def _envelope(self, low: Sequence[int], high: Sequence[int]) -> _Envelope:
        form, slope = self._form(high), fmpq_mat(self._slope())
        middle = fmpq_mat(form).solve(slope)
        rise = int(((slope.transpose() * middle)[0, 0] / 2).ceil())
        peak = self._landscape.height(self._top) + rise + self._landscape.nats(1)
        sides = sorted(high[v] - low[v] + 1 + isqrt(high[v] + 1) for v in self._axes)
        volume = prod(sides[1:])
        return _Envelope(form, middle, peak, peak + self._landscape.nats(log(volume)))

    def _radius(self, envelope: _Envelope, cutoff: int) -> float:
        return sqrt(2 * max(envelope.mass - cutoff, 0) / self._landscape.unit)

    def enclose(self, cutoff: int) -> bool:
        """Prepare to sum all but a mass of twice exp(cutoff). False if it reaches an edge."""
        landscape = self._landscape
        low, high = [0] * len(self._top), self._sizes
        # The first envelope holds on the whole face. The second is tighter, and holds on the
        # box around the first one's ellipsoid.
        for _ in range(2):
            envelope = self._envelope(low, high)
            radius = self._radius(envelope, cutoff)
            reach = self._directions.transpose()
            spread = reach * fmpq_mat(envelope.form).inv() * self._directions * landscape.unit
            offsets = (reach * envelope.middle).entries()
            margins = [
                ceil(abs(float(offset)) + radius * sqrt(spread[v, v])) + 2
                for v, offset in enumerate(offsets)
            ]
            low = [
                max(a, top - margin) for a, top, margin in zip(low, self._top, margins, strict=True)
            ]
            high = [
                min(b, top + margin)
                for b, top, margin in zip(high, self._top, margins, strict=True)
            ]
        self._inner, self._low, self._high = envelope, low, high
        return min(low[v] for v in self._axes) >= DEEP

    def windows(self, cutoff: int) -> tuple[int, float, Iterator[list[Counts]]]:
        """The weight of each sampled point, about how many there are, and rows of them."""
        landscape, envelope = self._landscape, self._inner
        _, change = envelope.form.lll(True, 0.99, 0.51, "gram", "exact")
        basis = [[int(x) for x in row] for row in (change * self._directions).tolist()]
        steps = [landscape.stride(direction, self._low) for direction in basis]
        for i, step in enumerate(steps):
            for j in range(len(steps)):
                change[i, j] *= step
        basis = [[step * x for x in row] for step, row in zip(steps, basis, strict=True)]
        factors = _factored(change * envelope.form * change.transpose(), landscape.unit)
        assert factors is not None
        middle = [float(x) for x in fmpq_mat(change).transpose().solve(envelope.middle).entries()]
        radius = self._radius(envelope, cutoff)
        size = prod(1 + radius / sqrt(row[i]) for i, row in enumerate(factors))

        def rows(
            level: int, point: list[int], errors: list[float], room: float
        ) -> Iterator[list[Counts]]:
            row = factors[level]
            centre = middle[level] - sum(map(mul, row[level + 1 :], errors))
            half = sqrt(max(room, 0) / row[level])
            values = range(ceil(centre - half), floor(centre + half) + 1)
            points = [[a + z * b for a, b in zip(point, basis[level], strict=True)] for z in values]
            if level == 0:
                yield [tuple(p) for p in points if self._contains(p)]
                return
            for z, moved in zip(values, points, strict=True):
                left = room - row[level] * (z - centre) ** 2
                yield from rows(level - 1, moved, [z - middle[level], *errors], left)

        return prod(steps), size, rows(len(steps) - 1, self._top, [], radius**2)

    def _contains(self, point: Sequence[int]) -> bool:
        return all(self._low[v] <= point[v] <= self._high[v] for v in self._axes)


def _factored(form: fmpz_mat, unit: int) -> list[list[float]] | None:
    """Rows f with x' form x / unit = sum of f[i][i] (x[i] + f[i][i+1:] . x[i+1:])^2.

    None unless the form is positive definite. The elimination is exact.
    """
    rest, rows = fmpq_mat(form).tolist(), []
    for i, row in enumerate(rest):
        if row[i] <= 0:
            return None
        for j in range(i + 1, len(rest)):
            scale = rest[j][i] / row[i]
            rest[j][:] = [a - scale * b for a, b in zip(rest[j], row, strict=True)]
        rows.append([float(x / (unit if j == i else row[i])) for j, x in enumerate(row)])
    return rows
