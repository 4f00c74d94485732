"""What the verbs return. Each result says how it was obtained."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple


@dataclass(frozen=True, kw_only=True)
class Result:
    method: str = "lifted"
    exact: bool = True
    """True only if nothing but bounded rounding separates the answer from the truth."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    closed: tuple[str, ...] = ()
    """Predicates whose unlisted atoms were taken to be false."""
    added: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Objects by which the rules or the evidence enlarged a listed type."""


@dataclass(frozen=True, kw_only=True)
class CountResult(Result):
    log_count: Decimal
    """The natural log of the count's magnitude, right to at least 12 places after the point."""
    sign: int
    count: Fraction | None = field(default=None, repr=False)
    """The count itself, if it was asked for with `exact=True`."""


class Probability(NamedTuple):
    """One certified number, shared by all the groundings that symmetry makes alike."""

    value: float
    log: float | None
    """None where negative weights make the value negative."""
    error: float
    digits: str
    """The value in decimal, which holds its digits where a float would underflow."""
    fraction: Fraction | None = None


class Answer(NamedTuple):
    query: str
    certified: Probability
    bindings: Mapping[str, str] | None = None
    groundings: int | None = None
    """How many groundings share this row, if it has unnamed objects."""

    @property
    def probability(self) -> float:
        return self.certified.value

    @property
    def log_probability(self) -> float | None:
        return self.certified.log

    @property
    def error(self) -> float:
        """A proved bound on the distance from `probability` to the truth."""
        return self.certified.error

    @property
    def fraction(self) -> Fraction | None:
        """The probability as a fraction, if it was asked for with `exact=True`."""
        return self.certified.fraction


class Distribution(NamedTuple):
    """The answer to a query such as `|Smokes|`."""

    query: str
    certified: Mapping[int, Probability]
    """By value. Over a wide range, values that together have less than 1e-12 are left out."""
    mean: float

    @property
    def distribution(self) -> dict[int, float]:
        return {value: probability.value for value, probability in self.certified.items()}


@dataclass(frozen=True, kw_only=True)
class QueryResult(Result):
    answers: tuple[Answer | Distribution, ...]

    def __iter__(self) -> Iterator[Answer | Distribution]:
        return iter(self.answers)

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, key: int | str) -> Answer | Distribution:
        """An answer by position, or the first with this text, spaces aside."""
        if isinstance(key, int):
            return self.answers[key]
        wanted = key.replace(" ", "")
        for answer in self.answers:
            if answer.query.replace(" ", "") == wanted:
                return answer
        raise KeyError(key)


@dataclass(frozen=True, kw_only=True)
class WorldsResult(Result):
    omitted: tuple[str, ...] = ()
    """Types so large that atoms about their unnamed objects are not listed."""


@dataclass(frozen=True, kw_only=True)
class SampleResult(WorldsResult):
    worlds: tuple[tuple[str, ...], ...]
    """For each independent draw, the queried atoms that are true."""


@dataclass(frozen=True, kw_only=True)
class MapResult(WorldsResult):
    true: tuple[str, ...]
    """The queried atoms that are true in a most probable world."""
    true_counts: Mapping[str, int]
    """How many atoms of each queried predicate are true there, listed or not."""
    log_weight: Decimal
    optimal: bool = True
