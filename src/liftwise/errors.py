"""The two ways in which a question goes unanswered, and the places that messages point to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Source(NamedTuple):
    """Where something was written. Text from an option or an argument has no line."""

    name: str
    line: int = 0
    text: str = ""

    @property
    def place(self) -> str:
        return f"{self.name}:{self.line}" if self.line else self.name

    def __str__(self) -> str:
        text = self.text if len(self.text) <= 200 else f"{self.text[:200]}..."
        return f"{self.place}: {text}" if text else self.place


class LiftwiseError(Exception):
    """A failure that the user can act on. The message has the place, the cause and a fix."""

    def __init__(self, cause: str, source: Source | None = None, fix: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.source = source
        self.fix = fix

    def __str__(self) -> str:
        lines = [f"{self.source.place}: {self.cause}" if self.source else self.cause]
        if self.source and self.source.text:
            lines.append(f"    {self.source.text[:200]}")
        if self.fix:
            lines.append(self.fix)
        return "\n".join(lines)


class InputError(LiftwiseError):
    """The model, evidence or question is wrong, or the evidence is impossible."""


class UnansweredError(LiftwiseError):
    """The input is valid, but there is no trustworthy answer within the limits."""


class OutOfTimeError(UnansweredError):
    """More time may give an answer."""


class DisagreementError(UnansweredError):
    """Markov chains have not converged, so no other approximation is to be trusted either."""


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Give a place to any refusal that has none."""
    try:
        yield
    except UnansweredError as refusal:
        refusal.source = refusal.source or source
        raise


def suggest(name: str, known: Iterable[str], otherwise: str) -> str:
    """A fix for a name that is probably misspelt."""
    from difflib import get_close_matches

    close = get_close_matches(name, list(known), n=1)
    return f"Did you mean {close[0]}?" if close else otherwise
