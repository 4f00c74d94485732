"""Gibbs sampling of each object's cell. A sweep costs the objects plus the links."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from liftwise.errors import UnansweredError
from liftwise.ground.cells.questions import Target, own_kinds
from liftwise.ground.cells.tables import LOGS, Cells
from liftwise.ground.kernels import inlined, inner_kernel, kernel
from liftwise.ground.network import check_weight
from liftwise.ground.sampling.convergence import Runner, group_count
from liftwise.ground.sampling.draws import Streams, draw, streams
from liftwise.ground.sampling.vectors import LANES, add_to, load, prefetch, spread, store, where
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, starts_of


class _Field(NamedTuple):
    """Objects are numbered across types. Couplings are relative to cell 0, which they leave out."""

    free: Integers
    """The objects that have more than one possible cell."""
    types: Integers
    own: Floats
    """By object and cell."""
    shared: Floats
    """By two types and two cells: the coupling of every pair."""
    starts: Integers
    neighbours: Integers
    kinds: Integers
    corrections: Floats
    """By kind of link and two cells."""
    rows: Integers
    """For each outcome, its object's place in `free`, or -1."""
    mixes: Floats
    """By outcome and cell, its probability given that cell."""


class _Group:
    def __init__(self, field: _Field, random: np.random.Generator) -> None:
        count, cells = field.own.shape
        self._field, self._random = field, streams(random)
        self._masks = np.zeros((count, cells - 1), np.uint32)
        self._counts = np.zeros((len(field.shared), cells - 1, LANES))
        self._sums = np.zeros((len(field.free), cells - 1, LANES))
        self._scratch = np.zeros((cells, LANES)), np.zeros(cells, np.int64)
        leanings = random.normal(size=(cells, LANES)) * np.linspace(0, 10, LANES)
        _scatter(field, leanings, self._masks, self._counts, self._random, *self._scratch)
        self._sweeps = 0

    def run(self, sweeps: int, effort: int) -> None:
        state = self._masks, self._counts, self._sums, self._random, *self._scratch
        _sweep(self._field, bool(self._field.shared.any()), sweeps, *state)
        self._sweeps += sweeps

    def clear(self) -> None:
        self._sums[:], self._sweeps = 0, 0

    def moments(self) -> Floats:
        return _moments(self._field.rows, self._field.mixes, self._sums, self._sweeps)


def cell_chains(
    cells: Cells, targets: Sequence[Target], random: np.random.Generator, budget: Budget
) -> Runner | None:
    """Its outcomes are the rows of the targets, then other cells. None if no world is possible."""
    sizes = [cells.model.problem.size(name) for name in cells.model.types]
    width = max(2, *map(cells.count, cells.model.types))
    groups = group_count(8 * LANES * (width - 1) * sum(sizes), budget)
    field = _field(cells, targets, starts_of(np.array(sizes)), width)
    return field and Runner([_Group(field, random) for _ in range(groups)], len(field.rows), budget)


def _field(cells: Cells, targets: Sequence[Target], firsts: Integers, width: int) -> _Field | None:
    names, count = cells.model.types, firsts[-1]
    own, members = np.full((count, width), -np.inf), list(map(slice, firsts, firsts[1:]))
    for name, span in zip(names, members, strict=True):
        kinds = own_kinds(cells, name, np.arange(span.stop - span.start))
        own[span, : cells.count(name)] = table = cells.own(name, LOGS)[kinds]
        check_weight(abs(table[np.isfinite(table)]).max(initial=0))
    shared, links = np.zeros((len(names), len(names), width, width)), []
    corrections = np.zeros((0, width, width))
    for i, j in combinations_with_replacement(range(len(names)), 2):
        table, observed = cells.pair((names[i], names[j]), LOGS), cells.observed[names[i], names[j]]
        if np.isinf(table).any():
            raise UnansweredError("a hard rule ties objects together, so one cannot move alone")
        check_weight(abs(table).max())
        table = np.pad(table, [(0, 0), *((0, width - n) for n in table.shape[1:])], mode="edge")
        ends = observed.objects[0] + firsts[i], observed.objects[1] + firsts[j]
        for side, (one, other) in enumerate([(i, j), (j, i)]):
            seen = table.transpose(0, 2, 1) if side else table
            shared[one, other] = seen[0]
            links.append((ends[side], ends[1 - side], observed.kinds + len(corrections)))
            corrections = np.concatenate([corrections, seen - seen[0]])
    types, sizes = np.repeat(np.arange(len(names)), np.diff(firsts)), np.diff(firsts)
    others = sizes - np.eye(len(names))
    own += np.einsum("ij,ija->ia", others, shared[..., 0] - shared[..., :1, 0])[types]
    possible = np.isfinite(own).sum(axis=1)
    if not possible.all():
        return None
    free = np.flatnonzero(possible > 1)
    objects, neighbours, kinds = (
        np.concatenate(part, dtype=np.int32) for part in zip(*links, strict=True)
    )
    starts = _sort_links(objects, neighbours, kinds, corrections, own)
    place = np.full(count, -1)
    place[free] = np.arange(len(free))
    rows, mixes = [], []
    for name, literal, chosen in targets:
        with np.errstate(invalid="ignore"):
            given = np.nan_to_num(np.exp(cells.own(name, LOGS, literal) - cells.own(name, LOGS)))
        mix = np.pad(given, [(0, 0), (0, width - given.shape[1])])[own_kinds(cells, name, chosen)]
        chosen = chosen + firsts[names.index(name)]
        fixed = np.flatnonzero(place[chosen] < 0)
        mix[fixed] = mix[fixed, own[chosen[fixed]].argmax(axis=1), None]
        rows.append(place[chosen])
        mixes.append(mix)
    rows.append(np.repeat(np.arange(len(free)), width - 1))
    mixes.append(np.tile(np.eye(width)[1:], (len(free), 1)))
    couplings = (_relative(shared), starts, neighbours, kinds, _relative(corrections))
    return _Field(free, types, own, *couplings, np.concatenate(rows), np.concatenate(mixes))


def _relative(tables: Floats) -> Floats:
    relative = tables[..., 1:, 1:] - tables[..., 1:, :1] - tables[..., :1, 1:] + tables[..., :1, :1]
    return np.ascontiguousarray(relative)


@kernel
def _sort_links(
    objects: Integers, neighbours: Integers, kinds: Integers, corrections: Floats, own: Floats
) -> Integers:
    """Group links by object, in place. A neighbour in cell 0 becomes part of the own weights."""
    starts = np.zeros(len(own) + 2, np.int64)
    for one in objects:
        starts[one + 2] += 1
    starts = np.cumsum(starts)
    old_neighbours, old_kinds = neighbours.copy(), kinds.copy()
    for link, one in enumerate(objects):
        neighbours[starts[one + 1]], kinds[starts[one + 1]] = old_neighbours[link], old_kinds[link]
        starts[one + 1] += 1
    for one in range(len(own)):
        for link in range(starts[one], starts[one + 1]):
            for cell in range(own.shape[1]):
                own[one, cell] += corrections[kinds[link], cell, 0]
    return starts[:-1]


@inlined
def _count(field: _Field, one: int, sign: float, masks: Integers, counts: Floats) -> None:
    for cell in range(masks.shape[1]):
        add_to(counts, field.types[one] * masks.shape[1] + cell, where(masks[one, cell], sign, 0.0))


@inner_kernel
def _scatter(
    field: _Field,
    leanings: Floats,
    masks: Integers,
    counts: Floats,
    random: Streams,
    logs: Floats,
    picks: Integers,
) -> None:
    """Each lane leans its own way, whatever the weights say."""
    for one in range(len(masks)):
        for cell in range(len(leanings)):
            store(
                logs,
                cell,
                load(leanings, cell) + (0 if field.own[one, cell] > -np.inf else -np.inf),
            )
        draw(logs, len(leanings), random, picks)
        for cell in range(masks.shape[1]):
            masks[one, cell] = picks[cell + 1]
        _count(field, one, 1.0, masks, counts)


@inner_kernel
def _sweep(
    field: _Field,
    is_dense: bool,
    sweeps: int,
    masks: Integers,
    counts: Floats,
    sums: Floats,
    random: Streams,
    logs: Floats,
    picks: Integers,
) -> None:
    cells = masks.shape[1]
    for _ in range(sweeps):
        for row, one in enumerate(field.free):
            # Neighbours lie all over memory, and waiting for them would take most of the time.
            later = field.free[min(row + 4, len(field.free) - 1)]
            for link in range(field.starts[later], field.starts[later + 1]):
                prefetch(masks, field.neighbours[link] * cells)
            if is_dense:
                _count(field, one, -1.0, masks, counts)
            store(logs, 0, field.own[one, 0])
            for cell in range(cells):
                log = spread(field.own[one, cell + 1])
                for seen in range(cells):
                    for kind in range(len(counts) if is_dense else 0):
                        coupling = field.shared[field.types[one], kind, cell, seen]
                        log += coupling * load(counts, kind * cells + seen)
                    for link in range(field.starts[one], field.starts[one + 1]):
                        coupling = field.corrections[field.kinds[link], cell, seen]
                        log += where(masks[field.neighbours[link], seen], coupling, 0.0)
                store(logs, cell + 1, log)
            draw(logs, cells + 1, random, picks)
            for cell in range(cells):
                masks[one, cell] = picks[cell + 1]
                add_to(sums, row * cells + cell, load(logs, cell + 1))
            if is_dense:
                _count(field, one, 1.0, masks, counts)


@kernel
def _moments(rows: Integers, mixes: Floats, sums: Floats, sweeps: int) -> Floats:
    moments, totals = np.zeros((2, len(rows))), np.zeros(LANES)
    for outcome, row in enumerate(rows):
        totals[:] = sweeps * mixes[outcome, 0]
        for cell in range(sums.shape[1] if row >= 0 else 0):
            slope = mixes[outcome, cell + 1] - mixes[outcome, 0]
            for lane in range(LANES):
                totals[lane] += slope * sums[row, cell, lane]
        for lane in range(LANES):
            moments[0, outcome] += totals[lane]
            moments[1, outcome] += totals[lane] ** 2
    return moments
