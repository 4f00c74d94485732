"""Random choices for chains that run in lanes."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwise.ground.kernels import inlined
from liftwise.ground.sampling.vectors import (
    ALL,
    LANES,
    Vector,
    as_exponent,
    from_one_to_two,
    load,
    maximum,
    minimum,
    spread,
    store,
    where,
)
from liftwise.logic.arrays import Floats, Integers

Streams: TypeAlias = NDArray[Any]
"""Two words of state for each lane, and one more for choices that the lanes share."""
_ROUNDER = 1.5 * 2**52 + 1023  # Adding this rounds to an integer, held as an exponent field is.
_LOG_2 = math.log(2)


def streams(random: np.random.Generator) -> Streams:
    return random.integers(1, 2**64, 2 * LANES + 1, np.uint64)


@inlined
def uniform(state: Streams) -> Vector:
    return from_one_to_two(state) - 1.0


@inlined
def below(state: Streams, count: int) -> int:
    """By xorshift64*."""
    word = state[2 * LANES]
    word ^= word >> np.uint64(12)
    word ^= word << np.uint64(25)
    word ^= word >> np.uint64(27)
    state[2 * LANES] = word
    return int(np.int64(word * np.uint64(0x2545F4914F6CDD1D) >> np.uint64(11)) * 2.0**-53 * count)


@inlined
def exp(log: Vector) -> Vector:
    """To ten digits, up to exp(700). It is zero below exp(-700)."""
    x = minimum(maximum(log, -700.0), 700.0)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    x -= (rounded - _ROUNDER) * _LOG_2
    series = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320))))
    series = 1.0 + x * (1.0 + x * (0.5 + x * (1 / 6 + x * series)))
    return where(log < -700.0, 0.0, series * as_exponent(rounded))


@inlined
def draw(logs: Floats, options: int, state: Streams, picks: Integers) -> None:
    """Turn rows of log weights into probabilities, and give each the mask of lanes that pick it."""
    if options == 2:  # The usual case needs only one exponential.
        odds = exp(load(logs, 0) - load(logs, 1))
        second = where(odds < 1e300, 1.0 / (1.0 + odds), 0.0)
        store(logs, 0, 1.0 - second)
        store(logs, 1, second)
        picks[1] = uniform(state) < second
        picks[0] = picks[1] ^ ALL
        return
    top, total = load(logs, 0), spread(0.0)
    for option in range(1, options):
        top = maximum(top, load(logs, option))
    for option in range(options):
        store(logs, option, exp(load(logs, option) - top))
        total += load(logs, option)
    point, passed, waiting = uniform(state) * total, spread(0.0), ALL
    for option in range(options):
        passed += load(logs, option)
        picks[option] = waiting & (point <= passed)
        waiting ^= picks[option]
        store(logs, option, load(logs, option) / total)
