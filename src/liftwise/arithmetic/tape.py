"""Reverse-mode differentiation: one backward pass gives the derivative by every input."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from liftwise.arithmetic import Layer, Number


class Tape:
    """Records operations in the order in which they ran."""

    def __init__(self) -> None:
        self.steps: list[Traced | Callable[[], None]] = []

    def differentiate(self, output: Number) -> None:
        """Set the adjoint of every recorded value to the derivative of `output` by it."""
        if isinstance(output, Traced):
            output.adjoint = 1
        while self.steps:
            step = self.steps.pop()
            if not isinstance(step, Traced):
                step()
                continue
            if step.adjoint is not None:
                for source, partial in step.partials:
                    source.receive(step.adjoint * partial)
            step.partials = ()  # Frees a long chain link by link.


class Traced:
    """A value, with its partial derivatives by the traced values that it was made from."""

    __slots__ = ("adjoint", "partials", "tape", "value")

    def __init__(
        self, tape: Tape, value: Number, partials: Iterable[tuple[Traced, Number]] = ()
    ) -> None:
        self.tape = tape
        self.value = value
        self.partials = partials
        self.adjoint: Number | None = None
        tape.steps.append(self)

    def receive(self, amount: Number) -> None:
        self.adjoint = amount if self.adjoint is None else self.adjoint + amount

    def __add__(self, other: Number) -> Number:
        if isinstance(other, Traced):
            return Traced(self.tape, self.value + other.value, ((self, 1), (other, 1)))
        if isinstance(other, Layer):
            return NotImplemented
        return self if other == 0 else Traced(self.tape, self.value + other, ((self, 1),))

    def __mul__(self, other: Number) -> Number:
        if isinstance(other, Traced):
            partials = (self, other.value), (other, self.value)
            return Traced(self.tape, self.value * other.value, partials)
        if isinstance(other, Layer):
            return NotImplemented
        if other == 0:
            return other
        return self if other == 1 else Traced(self.tape, self.value * other, ((self, other),))

    __radd__ = __add__
    __rmul__ = __mul__


def plain(number: Number) -> Number:
    """The number without its derivatives or its derivation."""
    return getattr(number, "value", number)


def tape_of(numbers: Iterable[Number]) -> Tape | None:
    return next((number.tape for number in numbers if isinstance(number, Traced)), None)
