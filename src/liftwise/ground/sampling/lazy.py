"""Visit the groundings of lazy rules in nested loops, with a bit for each chain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import kernel, subroutine
from liftwise.ground.network import FALSE, LazyRule
from liftwise.ground.sampling.vectors import ALL, LANES
from liftwise.logic.arrays import Flags, Floats, Integers, owners, starts_of


class LazyRules(NamedTuple):
    """A row is one literal of one rule."""

    starts: Integers
    """Of each rule's rows."""
    rule_of: Integers
    sizes: Integers
    """By rule and variable, padded with ones."""
    strides: Integers
    offsets: Integers
    tables: Integers
    places: Integers
    """By atom and row: where the atom is in that row's table, or -1."""


def packed(rules: Sequence[LazyRule], atoms: int) -> LazyRules:
    starts = starts_of(np.array([len(rule.tables) for rule in rules], np.int64))
    width = max((len(rule.sizes) for rule in rules), default=1)
    sizes, strides = np.ones((len(rules), width), np.int64), np.zeros((starts[-1], width), np.int64)
    for number, rule in enumerate(rules):
        sizes[number, : len(rule.sizes)] = rule.sizes
        strides[starts[number] : starts[number + 1], : len(rule.sizes)] = rule.strides
    tables = [table for rule in rules for table in rule.tables]
    places = np.full((atoms, len(tables)), -1)
    for row, table in enumerate(tables):
        places[table[table > FALSE] >> 1, row] = np.flatnonzero(table > FALSE)
    offsets = starts_of(np.array(list(map(len, tables)), np.int64))
    flat = np.concatenate([offsets[:0], *tables]).astype(np.int32)
    return LazyRules(starts, owners(starts), sizes, strides, offsets, flat, places)


@subroutine
def count_with(
    rules: LazyRules, row: int, atom: int, state: Integers, scratch: Integers, counts: Floats
) -> int:
    """For each lane, the groundings that hold once the atom suits this row, and no earlier one.

    Returns the atom's literal there. `scratch` has two rows, each as long as any domain.
    """
    rule, place = rules.rule_of[row], rules.places[atom, row]
    own, width = rules.tables[rules.offsets[row] + place], rules.sizes.shape[1]
    held, inner, length = state[own], 0, 1
    for variable in range(width):
        stride, size = rules.strides[row, variable], rules.sizes[rule, variable]
        scratch[0, variable] = place // stride % size if stride else 0
        if not stride and size > length:
            inner, length = variable, size
    for lane in range(LANES):
        counts[lane] = 0
    state[own ^ 1], variable = 0, 0
    while variable < width:
        for step in range(length):
            scratch[1, step] = ALL
        for other in range(rules.starts[rule], rules.starts[rule + 1]):
            if other != row:
                state[own] = ALL if other > row else 0
                first, stride = rules.offsets[other], rules.strides[other, inner]
                for variable in range(width):
                    first += scratch[0, variable] * rules.strides[other, variable]
                for step in range(length):
                    literal = rules.tables[np.uint64(first + step * stride)]
                    scratch[1, step] &= state[np.uint32(literal)]
        _count_bits(scratch, length, counts)
        variable = 0
        while variable < width:
            if not rules.strides[row, variable] and (variable != inner or length == 1):
                scratch[0, variable] = (scratch[0, variable] + 1) % rules.sizes[rule, variable]
                if scratch[0, variable]:
                    break
            variable += 1
    state[own], state[own ^ 1] = held, held ^ ALL
    return int(own)


@subroutine
def _count_bits(scratch: Integers, length: int, counts: Floats) -> None:
    found = 0
    for step in range(length):
        scratch[1, np.uint64(found)] = mask = scratch[1, step]
        found += mask != 0
    # Each byte of a sum counts for one lane, so it takes at most 255 masks.
    for first in range(0, found, 255):
        for bit in range(8):
            total = 0
            for step in range(min(255, found - first)):
                total += (scratch[1, np.uint64(first + step)] >> bit) & 0x01010101
            for byte in range(LANES // 8):
                counts[8 * byte + bit] += (total >> 8 * byte) & 255


def true_groundings(rule: LazyRule, world: Integers, most: int = 0) -> tuple[int, Integers]:
    """How many hold in a world, and the literals of the first few."""
    rules = packed([rule], len(world))
    holds = np.stack([world, 1 - world], axis=1).ravel()[rules.tables].astype(np.bool_)
    places = np.zeros((most, len(rule.tables)), np.int64)
    count = _find(rules.sizes[0], rules.strides, rules.offsets, holds, places)
    return count, rules.tables[places[:count]].astype(np.int64)


@kernel
def _find(
    sizes: Integers, strides: Integers, offsets: Integers, holds: Flags, places: Integers
) -> int:
    values, at = np.zeros(len(sizes), np.int64), offsets[:-1].copy()
    count = variable = 0
    while variable >= 0:
        row = 0
        while row < len(at) and holds[at[row]]:
            row += 1
        if row == len(at):
            for row in range(len(at) if count < len(places) else 0):
                places[count, row] = at[row]
            count += 1
        variable = len(sizes) - 1
        while variable >= 0:
            step = 1 if values[variable] + 1 < sizes[variable] else -values[variable]
            values[variable] += step
            for row in range(len(at)):
                at[row] += step * strides[row, variable]
            if step == 1:
                break
            variable -= 1
    return count
