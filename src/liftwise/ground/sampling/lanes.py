"""Chains run in lanes, side by side, so that they share each step's lookups and use vectors."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwise.ground.kernels import inner_kernel
from liftwise.logic.arrays import Floats, Integers

LANES = 32
ALL = (1 << LANES) - 1
"""A mask has a bit for each lane."""
Streams: TypeAlias = NDArray[Any]
"""The state of xorshift128+ for each lane, and a last one for choices that the lanes share."""


def streams(random: np.random.Generator) -> Streams:
    return random.integers(1, 2**64, (2, LANES + 1), np.uint64)


@inner_kernel
def uniform(state: Streams, lane: int) -> float:
    one, other = state[0, lane], state[1, lane]
    one ^= one << np.uint64(23)
    one ^= other ^ (one >> np.uint64(18)) ^ (other >> np.uint64(5))
    state[0, lane], state[1, lane] = other, one
    return float(np.int64((one + other) >> np.uint64(11))) * 2.0**-53


@inner_kernel
def below(state: Streams, count: int) -> int:
    return int(uniform(state, LANES) * count)


@inner_kernel
def _decay(log: float) -> float:
    """exp of a number at most zero, to 12 digits. Unlike the library's, it runs on vectors."""
    x = max(log, -64.0) / 256
    y = 1 + x * (1 / 7) * (1 + x * (1 / 8) * (1 + x * (1 / 9) * (1 + x * (1 / 10))))
    y = 1 + x * (1 / 4) * (1 + x * (1 / 5) * (1 + x * (1 / 6) * y))
    y = 1 + x * (1 + x * 0.5 * (1 + x * (1 / 3) * y))
    for _ in range(8):
        y *= y
    return y if log > -64 else 0.0


@inner_kernel
def draw(logs: Floats, options: int, state: Streams, picks: Integers) -> None:
    """Turn each lane's log weights into probabilities, and pick by them. One more row is used."""
    for lane in range(LANES):
        logs[options, lane] = logs[0, lane]
    for option in range(1, options):
        for lane in range(LANES):
            logs[options, lane] = max(logs[options, lane], logs[option, lane])
    for option in range(options):
        for lane in range(LANES):
            logs[option, lane] = _decay(logs[option, lane] - logs[options, lane])
    for lane in range(LANES):
        logs[options, lane] = logs[0, lane]
    for option in range(1, options):
        for lane in range(LANES):
            logs[options, lane] += logs[option, lane]
    for option in range(options):
        for lane in range(LANES):
            logs[option, lane] /= logs[options, lane]
    for lane in range(LANES):
        logs[options, lane] = uniform(state, lane)
    for option in range(options):
        for lane in range(LANES):
            # The last possible option takes whatever rounding leaves over.
            is_reached = (logs[options, lane] >= 0) & (logs[option, lane] > 0)
            picks[lane] = option if is_reached else picks[lane]
            logs[options, lane] -= logs[option, lane]
