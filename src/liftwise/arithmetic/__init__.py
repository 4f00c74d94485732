"""Number systems. One circuit is evaluated in whichever of them a question needs.

Values nest, outermost first: `Lanes` (one value for each group of objects), `Series` (a
polynomial that counts atoms), `Traced` (a value with its derivatives) or `Derivation` (a value
with the worlds behind it), and a plain FLINT number. All of them add and multiply with each other
and with Python's integers.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Number: TypeAlias = Any


def may_be_nonzero(number: Number) -> bool:
    """Not `number != 0`, which for a ball means that it certainly is."""
    return not (number == 0)  # noqa: SIM201


class Layer:  # No ABC: that would slow every isinstance in the inner loops.
    """A value that holds other values, and that plain and traced ones leave to do the sums."""

    __slots__ = ()

    @abstractmethod
    def contents(self) -> Iterable[Number]: ...

    @abstractmethod
    def map(self, change: Callable[[Number], Number]) -> Number:
        """Apply a linear function to the values inside."""

    @abstractmethod
    def power(self, exponent: int, power: Callable[[Number, int], Number]) -> Number:
        """`power` raises the values inside."""
