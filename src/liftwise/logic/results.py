"""What the verbs return. Each result says how it was obtained."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from decimal import Decimal
from fractions import Fraction
from html import escape
from typing import Any, NamedTuple, Self

from liftwise.errors import InputError
from liftwise.logic import display
from liftwise.logic.display import ExplainedStep, html_table
from liftwise.logic.formulas import constant_text
from liftwise.logic.tabular import Signatures, Table, atom_columns, headings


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
    notes: tuple[str, ...] = ()
    """What was skipped or assumed in the input, or limits the meaning of the answer."""

    @classmethod
    def like(cls, other: "Result", **own_fields: Any) -> Self:
        """A result that was obtained as the other was."""
        return cls(**{f.name: getattr(other, f.name) for f in fields(Result)}, **own_fields)

    def columns(self, as_text: bool = False) -> Table:
        """Lists by name, from which pandas, polars and Arrow each make a table.

        With `as_text`, figures keep the digits that a float would lose.
        """
        raise TypeError(f"{type(self).__name__} is not a table")

    def provenance(self) -> list[tuple[str, str]]:
        """How the answer was obtained, as rows of a table."""
        rows = [("method", f"{self.method}, {'exact' if self.exact else 'not exact'}")]
        for name, value in self.diagnostics.items():
            text = f"{value:.4g}" if isinstance(value, float) else str(value)
            rows.append((name.replace("_", " "), text))
        if self.cut_short:
            rows.append(("cut short", "by the time limit, or an interrupt"))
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
        return self._body_html() + html_table(
            [*self.provenance(), *(("note", note) for note in self.notes)]
        )


@dataclass(frozen=True, kw_only=True)
class CountResult(Result):
    log_count: Decimal
    """The natural log of the count's magnitude, right to at least 12 places after the point."""
    sign: int
    count: Fraction | None = field(default=None, repr=False)
    """The count itself, if it was asked for with `exact=True`."""

    def columns(self, as_text: bool = False) -> Table:
        return {"log_count": [_figure(self.log_count, as_text)], "sign": [self.sign]}

    def _body_html(self) -> str:
        rows = [("log count", f"{self.log_count:f}"), ("sign", str(self.sign))]
        is_short = (
            self.count is not None
            and max(abs(self.count.numerator), self.count.denominator) < 10**200
        )
        return html_table([("count", str(self.count)), *rows] if is_short else rows)


@dataclass(frozen=True, kw_only=True)
class ScoreResult(Result):
    """Of a whole world, `log_likelihood`. Of predictions, the other fields."""

    log_likelihood: Decimal | None = None
    auc_pr: float | None = None
    """Average precision. None if no atom is true."""
    conditional_log_likelihood: float | None = None
    """The mean over atoms of the log of the probability of each one's true value."""
    atoms: int | None = None
    true_atoms: int | None = None
    folds: tuple["ScoreResult", ...] = ()
    """In cross-validation, the score of each world under what the others taught."""

    def figures(self) -> dict[str, Decimal | float | None]:
        if self.log_likelihood is not None:
            return {"log_likelihood": self.log_likelihood}
        names = "auc_pr", "conditional_log_likelihood", "atoms", "true_atoms"
        return {name: getattr(self, name) for name in names}

    def columns(self, as_text: bool = False) -> Table:
        return {name: [_figure(value, as_text)] for name, value in self.figures().items()}

    def _body_html(self) -> str:
        return html_table([(name, str(value)) for name, value in self.figures().items()])


class LearnedFormula(NamedTuple):
    formula: str
    weight: float
    error: float | None
    """The standard error."""
    true_groundings: float
    """In all the training worlds; an expected number where atoms are unknown."""


@dataclass(frozen=True, kw_only=True)
class LearnResult(Result):
    objective: str
    log_likelihood: float | None
    """The objective at the learned weights, without the prior. None where it is not known."""
    converged: bool
    formulas: tuple[LearnedFormula, ...] = field(repr=False)
    text: str = field(repr=False)
    """The learned model, as a `.mln` file."""

    def columns(self, as_text: bool = False) -> Table:
        names = LearnedFormula._fields
        return {name: [getattr(one, name) for one in self.formulas] for name in names}

    def _body_html(self) -> str:
        return html_table([tuple(map(str, one)) for one in self.formulas], LearnedFormula._fields)


def _figure(value: Decimal | float | None, as_text: bool) -> str | float | None:
    if isinstance(value, Decimal):
        return f"{value:f}" if as_text else float(value)
    return value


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
    def label(self) -> str:
        """The query with its bindings."""
        if not self.bindings:
            return self.query
        return self.query + "".join(f", {v}={name}" for v, name in self.bindings.items())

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

    @property
    def error(self) -> float | None:
        """The largest of its values' errors, or None if one is not known."""
        errors = [p.error for p in self.certified.values() if p.error is not None]
        return max(errors, default=0.0) if len(errors) == len(self.certified) else None

    def answers(self) -> list[Answer]:
        return [Answer(f"{self.query} = {value}", p) for value, p in self.certified.items()]


@dataclass(frozen=True, kw_only=True)
class QueryResult(Result):
    answers: tuple[Answer | Distribution, ...]
    signatures: Signatures = field(default_factory=dict, repr=False)
    """Of the queried predicates, if every query is an atom."""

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

    def flattened(self) -> list[Answer]:
        """With an answer for each value of a distribution."""
        answers: list[Answer] = []
        for answer in self.answers:
            if isinstance(answer, Answer):
                answers.append(answer)
            else:
                answers += answer.answers()
        return answers

    def columns(self, as_text: bool = False) -> Table:
        answers = self.flattened()
        queries = [answer.query for answer in answers]
        table: Table = (
            atom_columns(queries, self.signatures) if self.signatures else {"query": queries}
        )
        variables = list({v: None for answer in answers for v in answer.bindings or ()})
        for variable, heading in zip(variables, headings(variables, ["query"]), strict=True):
            table[heading] = [(answer.bindings or {}).get(variable) for answer in answers]
        chances = [answer.certified for answer in answers]
        table["prob"] = [p.digits for p in chances] if as_text else [p.value for p in chances]
        table["error"] = [p.error for p in chances]
        if any(answer.groundings for answer in answers):
            table["groundings"] = [answer.groundings or 1 for answer in answers]
        return table

    def _body_html(self) -> str:
        rows = [(a.label, a.certified.digits, str(a.groundings or "")) for a in self.flattened()]
        return html_table(rows, ("query", "probability", "groundings"))


@dataclass(frozen=True, kw_only=True)
class WorldsResult(Result):
    omitted: tuple[str, ...] = ()
    """Types so large that atoms about their unnamed objects are not listed."""
    signatures: Signatures = field(default_factory=dict, repr=False)
    """Of the reported predicates."""

    def _true_columns(self, atoms: Sequence[str], as_text: bool) -> Table:
        truths = ["true" if as_text else True] * len(atoms)
        return atom_columns(atoms, self.signatures) | {"truth": truths}


@dataclass(frozen=True, kw_only=True)
class SampleResult(WorldsResult):
    worlds: tuple[tuple[str, ...], ...]
    """For each independent draw, the queried atoms that are true."""

    def columns(self, as_text: bool = False) -> Table:
        table = self._true_columns([atom for world in self.worlds for atom in world], as_text)
        numbers = [number for number, world in enumerate(self.worlds, 1) for _ in world]
        return {"world": numbers, **table} if len(self.worlds) > 1 else table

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

    def columns(self, as_text: bool = False) -> Table:
        return self._true_columns(self.true, as_text)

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
