"""Repeat a computation at higher precision until every number in it is proved."""

from collections.abc import Callable, Sequence

from flint import ctx

from liftwise.arithmetic import Number
from liftwise.arithmetic.rounding import is_certified
from liftwise.arithmetic.systems import Arithmetic, Balls, Rationals, Residues
from liftwise.errors import UnansweredError

_FIRST_BITS, _MOST_BITS = 100, 1 << 16


def certified(
    evaluate: Callable[[Arithmetic], Sequence[Number]], exact: bool, guard_bits: int
) -> Sequence[Number]:
    """Fractions, or balls that are each either narrow or exactly zero."""
    if exact:
        return evaluate(Rationals())
    bits, zeros = _FIRST_BITS, list[bool]()
    while bits <= _MOST_BITS:
        with ctx.workprec(bits + guard_bits):
            found = evaluate(Balls(bits))
        if not zeros and any(not is_certified(x) and x.contains(0) for x in found):
            zeros = [residue == 0 for residue in evaluate(Residues())]
        found = [0 if zeros and zeros[i] else number for i, number in enumerate(found)]
        if all(map(is_certified, found)):
            return found
        bits *= 4
    raise UnansweredError(f"positive and negative terms cancel beyond {_MOST_BITS:,} bits")
