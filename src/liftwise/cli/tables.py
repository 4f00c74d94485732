"""Replies for people to read."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain

from liftwise.arithmetic.rounding import fraction_text
from liftwise.logic.display import ExplainedStep
from liftwise.logic.results import (
    Answer,
    CountResult,
    Distribution,
    Explanation,
    LearnResult,
    MapResult,
    Probability,
    QueryResult,
    Result,
    SampleResult,
    ScoreResult,
    WorldsResult,
)

_WIDEST_COLUMN = 60  # One long query should not push every row's figures aside.


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    return _side_by_side(list(zip(*rows, strict=True)))


def _side_by_side(columns: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in columns]
    template = "  ".join(f"%-{width}s" for width in widths)
    return map(str.rstrip, map(template.__mod__, zip(*columns, strict=True)))


def summary(result: Result) -> list[tuple[str, str]]:
    """All of a reply but its answers or atoms."""
    rows = result.provenance()
    if isinstance(result, MapResult):
        counts = ", ".join(f"{name}: {count:,}" for name, count in result.true_counts.items())
        rows[:0] = [("log weight", _log_weight(result)), ("true atoms", counts)]
    if isinstance(result, LearnResult):
        value = "not known" if result.log_likelihood is None else f"{result.log_likelihood:.6f}"
        rows[:0] = [
            ("objective", result.objective),
            ("its log", value),
            ("formulas", f"{len(result.formulas):,}"),
        ]
    if isinstance(result, WorldsResult):
        rows += [("not listed", f"unnamed objects of {name}") for name in result.omitted]
    return rows


def _log_weight(result: MapResult) -> str:
    if result.optimal:
        return f"{result.log_weight:f}, optimal"
    gap = f"; the best is at most {result.gap:.4g} higher" if result.gap is not None else ""
    return f"{result.log_weight:f}, not proved best{gap}"


def as_table(result: Result) -> Iterator[str]:
    if isinstance(result, SampleResult):
        for lines in world_files(result).values():
            yield from lines
        return
    if isinstance(result, MapResult):
        yield from _evidence_file(summary(result), result.true)
        return
    if isinstance(result, Explanation):
        yield from chain(_explanation_lines(result), aligned(result.provenance()))
        return
    if isinstance(result, CountResult):
        yield from aligned(_count_rows(result))
    elif isinstance(result, QueryResult):
        yield from _answer_lines(result)
    elif isinstance(result, ScoreResult):
        figures = list(result.figures().items())
        for number, fold in enumerate(result.folds, 1):
            figures += [
                (f"{name} of world {number}", value) for name, value in fold.figures().items()
            ]
        yield from aligned([(name, _score_text(value, result.exact)) for name, value in figures])
    yield ""
    yield from aligned(result.provenance())


def world_files(result: SampleResult) -> dict[str, Iterator[str]]:
    total = len(result.worlds)
    return {
        f"world-{number:0{len(str(total))}}.db": _evidence_file(
            [("world", f"{number} of {total}"), *summary(result)], world
        )
        for number, world in enumerate(result.worlds, 1)
    }


def _evidence_file(heading: Sequence[tuple[str, str]], atoms: Sequence[str]) -> Iterator[str]:
    """A world in the `.db` format, so that it can be read back."""
    yield from (f"// {line}" for line in aligned(heading))
    yield from atoms


def _count_rows(result: CountResult) -> list[tuple[str, str]]:
    rows = [("log count", f"{result.log_count:f}" if result.sign else "-inf")]
    if result.count is not None:
        rows.insert(0, ("count", fraction_text(result.count)))
    elif result.sign <= 0:
        rows.append(("sign", "negative" if result.sign else "zero: no world has any weight"))
    return rows


def _score_text(value: Decimal | float | None, is_exact: bool) -> str:
    if isinstance(value, float):
        return f"{value:.12g}" if is_exact else f"{value:.4g}"
    return "none" if value is None else f"{value:f}" if isinstance(value, Decimal) else f"{value:,}"


def _answer_lines(result: QueryResult) -> Iterator[str]:
    """Made column by column, which is several times quicker than row by row."""
    if not result.answers:
        return iter(["No answers: there is no grounding that is unobserved and can hold."])
    answers: list[Answer] = []
    means = []
    for answer in result.answers:
        if isinstance(answer, Distribution):
            answers += answer.answers()
            means.append(len(answers))
            mean = Probability(answer.mean, None, None, "")
            answers.append(Answer(f"mean of {answer.query}", mean))
        else:
            answers.append(answer)
    chances = [answer.certified for answer in answers]
    figures, errors = (_exact_figures if result.exact else _estimates)(chances)
    for place in means:
        figures[place] = f"{chances[place].value:.{12 if result.exact else 6}g}"
    columns = {
        "query": [answer.query for answer in answers],
        "bindings": [_bindings(answer) if answer.bindings else "" for answer in answers],
        "probability": figures,
        "error" if result.exact else "standard error": errors,
        "groundings": [f"{answer.groundings:,}" if answer.groundings else "" for answer in answers],
        "fraction": ["" if p.fraction is None else fraction_text(p.fraction) for p in chances],
    }
    return _side_by_side([[name, *cells] for name, cells in columns.items() if any(cells)])


def _bindings(answer: Answer) -> str:
    return ", ".join(f"{variable}={name}" for variable, name in (answer.bindings or {}).items())


def _exact_figures(chances: Sequence[Probability]) -> tuple[list[str], list[str]]:
    """Each error is that of the figure as printed."""
    figures = [
        p.digits if p.error and abs(p.value) < 1e-300 else f"{p.value:.12g}" for p in chances
    ]
    errors = [
        "" if p.error is None else _bound_text(p.error + abs(float(figure) - p.value))
        for p, figure in zip(chances, figures, strict=True)
    ]
    return figures, errors


def _bound_text(error: float) -> str:
    """The next power of ten above it."""
    if 0 < error < math.inf:
        return f"< 1e{math.floor(math.log10(error)) + 1}"
    return "unknown" if error else "0"


def _estimates(chances: Sequence[Probability]) -> tuple[list[str], list[str]]:
    """An estimate near 1 keeps enough digits not to look certain."""
    figures = [f"{p.value:.4g}" if p.value < 0.9999 else f"{p.value:.8g}" for p in chances]
    return figures, ["" if p.error is None else f"{p.error:.2g}" for p in chances]


def _explanation_lines(result: Explanation) -> Iterator[str]:
    sections = {
        "Not used": [
            f"{m}: {line}" if not i else f"  {line}"
            for m, why in result.declined.items()
            for i, line in enumerate(why.splitlines())
        ],
        "Steps": [line for step in result.steps for line in _step_lines(step)],
        "Rules": list(aligned(list({step.rule: step.reason for step in result.steps}.items()))),
        "Names": list(aligned(list(result.legend.items()))),
        "Formula": result.formula,
        "Formula in LaTeX": result.latex,
        "Cost": [result.cost] if result.cost else [],
    }
    for heading, lines in sections.items():
        if lines:
            yield from [heading, *(f"  {line}" for line in lines), ""]


def _step_lines(step: ExplainedStep) -> Iterator[str]:
    cases = ", ".join(
        f"{child or '...'} ({case})" if case else f"{child or '...'}"
        for case, child in step.children
    )
    yield (
        f"{step.number}. {step.rule}"
        + f": {step.detail}" * bool(step.detail)
        + f"  -> {cases}" * bool(cases)
    )
    yield from (f"     {line}" for line in step.theory)
