"""What the verbs return. Each result says how it was obtained."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from html import escape
from typing import NamedTuple

from liftwise.errors import InputError
from liftwise.logic import display
from liftwise.logic.display import ExplainedStep, html_table
from liftwise.logic.formulas import constant_text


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
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)
    """What the method measured of its own work, such as `r_hat` or `residual`."""
    cut_short: bool = False
    """Whether the time limit ended the work before it reached its aim."""

    def provenance(self) -> list[tuple[str, str]]:
        """How the answer was obtained, as rows of a table."""
        rows = [("method", f"{self.method}, {'exact' if self.exact else 'not exact'}")]
        for name, value in self.diagnostics.items():
            text = f"{value:.4g}" if isinstance(value, float) else str(value)
            rows.append((name.replace("_", " "), text))
        if self.cut_short:
            rows.append(("cut short", "by the time limit"))
        if self.sizes:
            rows.append(("sizes", ", ".join(f"{name} = {n:,}" for name, n in self.sizes.items())))
        rows.append(("closed", ", ".join(self.closed) or "none"))
        for name, objects in self.added.items():
            more = f" and {len(objects) - 20:,} more" if len(objects) > 20 else ""
            rows.append(
                ("added", f"to {name}: {', '.join(map(constant_text, objects[:20]))}{more}")
            )
        return rows

    def _body_html(self) -> str:
        return ""

    def _repr_html_(self) -> str:
        """Notebooks show this."""
        return self._body_html() + html_table(self.provenance())


@dataclass(frozen=True, kw_only=True)
class CountResult(Result):
    log_count: Decimal
    """The natural log of the count's magnitude, right to at least 12 places after the point."""
    sign: int
    count: Fraction | None = field(default=None, repr=False)
    """The count itself, if it was asked for with `exact=True`."""

    def _body_html(self) -> str:
        rows = [("log count", f"{self.log_count:f}"), ("sign", str(self.sign))]
        is_short = (
            self.count is not None
            and max(abs(self.count.numerator), self.count.denominator) < 10**200
        )
        return html_table([("count", str(self.count)), *rows] if is_short else rows)


class Probability(NamedTuple):
    """One number, shared by all the groundings that symmetry makes alike."""

    value: float
    log: float | None
    """None where negative weights make the value negative."""
    error: float | None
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
    def error(self) -> float | None:
        """A proved bound if the method is exact, a standard error if it samples, else None."""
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

    def _body_html(self) -> str:
        rows = []
        for answer in self.answers:
            if isinstance(answer, Distribution):
                rows += [
                    (f"{answer.query} = {v}", p.digits, "") for v, p in answer.certified.items()
                ]
            else:
                bindings = "".join(f", {v}={name}" for v, name in (answer.bindings or {}).items())
                rows.append(
                    (answer.query + bindings, answer.certified.digits, str(answer.groundings or ""))
                )
        return html_table(rows, ("query", "probability", "groundings"))


@dataclass(frozen=True, kw_only=True)
class WorldsResult(Result):
    omitted: tuple[str, ...] = ()
    """Types so large that atoms about their unnamed objects are not listed."""


@dataclass(frozen=True, kw_only=True)
class SampleResult(WorldsResult):
    worlds: tuple[tuple[str, ...], ...]
    """For each independent draw, the queried atoms that are true."""

    def _body_html(self) -> str:
        rows = [
            (str(i), " ".join(world[:100]) + " ..." * (len(world) > 100))
            for i, world in enumerate(self.worlds, 1)
        ]
        return html_table(rows, ("world", "true atoms"))


@dataclass(frozen=True, kw_only=True)
class MapResult(WorldsResult):
    true: tuple[str, ...]
    """The queried atoms that are true in a most probable world."""
    true_counts: Mapping[str, int]
    """How many atoms of each queried predicate are true there, listed or not."""
    log_weight: Decimal
    optimal: bool = True
    gap: float | None = 0.0
    """No world's log weight is higher by more than this. None where nothing is proved."""

    def _body_html(self) -> str:
        return html_table(
            [(atom,) for atom in self.true], (f"true, at log weight {self.log_weight:f}",)
        )


@dataclass(frozen=True, kw_only=True)
class Explanation(Result):
    declined: Mapping[str, str] = field(default_factory=dict)
    """Why each other method was not used."""
    steps: tuple[ExplainedStep, ...] = ()
    legend: Mapping[str, str] = field(default_factory=dict)
    cost: str = ""
    formula: tuple[str, ...] = ()
    """Equations for the count: a closed form, or recurrences."""
    latex: tuple[str, ...] = ()

    @property
    def dot(self) -> str:
        return display.dot(self.steps, self.legend, self.formula)

    def picture(self, format: str = "svg") -> bytes:
        """The circuit as svg, png or pdf. Needs Graphviz's `dot` on the path."""
        return display.picture(self.dot, format)

    def _body_html(self) -> str:
        try:
            circuit = "<svg" + self.picture().decode().partition("<svg")[2]
        except InputError:
            circuit = html_table(
                [(str(s.number), s.rule, s.detail, "; ".join(s.theory)) for s in self.steps]
            )
        equations = "".join(f"<p>\\[{escape(line)}\\]</p>" for line in self.latex)
        return circuit + equations + html_table([("cost", self.cost), *self.declined.items()])
