"""How loops are compiled. The first use of each takes seconds, and is then cached on disk.

Kernels avoid `:=`, which numba cannot always type.
"""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from liftwise import limits
from liftwise.logic.arrays import Integers

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Without the interpreter's lock, so that threads use all cores."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner_kernel(function: Function) -> Function:
    """For one that makes no arrays. Counting references to its arguments would cost the most."""
    options: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


def subroutine(function: Function) -> Function:
    """For one that only other kernels call, which then compiles much sooner."""
    return register_jitable(error_model="numpy", _nrt=False)(function)


def inlined(function: Function) -> Function:
    """For a small subroutine."""
    return register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function)


@inlined
def advance(values: Integers, sizes: Integers, variables: Integers, first: int, width: int) -> bool:
    """Step to the next entry of a table, the first variable fastest. False on wrapping around."""
    for place in range(width):
        values[place] += 1
        if values[place] < sizes[variables[first + place]]:
            return True
        values[place] = 0
    return False


@inlined
def add_logs(one: float, other: float) -> float:
    high, low = max(one, other), min(one, other)
    return high if low == -math.inf or low < high - 40 else high + math.log1p(math.exp(low - high))


class _Stopwatch(event.Listener):
    """Compiling happens once for an installation, so no question's time limit pays for it."""

    depth = 0
    start = 0.0

    def on_start(self, event: object) -> None:
        self.start = self.start if self.depth else time.monotonic()
        self.depth += 1
        announce, limits.CLOCK.on_excuse = limits.CLOCK.on_excuse, None
        if announce:
            announce()

    def on_end(self, event: object) -> None:
        self.depth -= 1
        if not self.depth:
            limits.CLOCK.excused += time.monotonic() - self.start


event.register("numba:compile", _Stopwatch())
