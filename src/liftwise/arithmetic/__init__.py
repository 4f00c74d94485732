"""Number systems. One circuit is evaluated in whichever of them a question needs.

Values nest, outermost first: `Lanes` (one value for each group of objects), `Traced` (a value
with its derivatives), and a plain FLINT number. All of them add and multiply with each other and
with Python's integers.
"""

from typing import Any, TypeAlias

Number: TypeAlias = Any


def may_be_nonzero(number: Number) -> bool:
    """Not `number != 0`, which for a ball means that it certainly is."""
    return not (number == 0)  # noqa: SIM201
