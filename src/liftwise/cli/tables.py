"""Replies for people to read."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from liftwise.arithmetic.rounding import fraction_text
from liftwise.logic.display import ExplainedStep
from liftwise.logic.results import (
    Answer,
    CountResult,
    Distribution,
    Explanation,
    MapResult,
    QueryResult,
    Result,
    SampleResult,
    WorldsResult,
)

_WIDEST_COLUMN = 60  # One long query should not push every row's figures aside.


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_table(result: Result) -> Iterator[str]:
    if isinstance(result, SampleResult):
        for lines in world_files(result).values():
            yield from lines
        return
    if isinstance(result, MapResult):
        counts = ", ".join(f"{name}: {count:,}" for name, count in result.true_counts.items())
        weight = f"{result.log_weight:f}, {'optimal' if result.optimal else 'not proved best'}"
        yield from _evidence_file(
            [("log weight", weight), ("true atoms", counts)], result, result.true
        )
        return
    if isinstance(result, Explanation):
        yield from chain(_explanation_lines(result), aligned(result.provenance()))
        return
    if isinstance(result, CountResult):
        yield from aligned(_count_rows(result))
    elif isinstance(result, QueryResult):
        yield from _answer_lines(result.answers)
    yield ""
    yield from aligned(result.provenance())


def world_files(result: SampleResult) -> dict[str, Iterator[str]]:
    total = len(result.worlds)
    return {
        f"world-{number:0{len(str(total))}}.db": _evidence_file(
            [("world", f"{number} of {total}")], result, world
        )
        for number, world in enumerate(result.worlds, 1)
    }


def _evidence_file(
    heading: list[tuple[str, str]], result: WorldsResult, atoms: Sequence[str]
) -> Iterator[str]:
    """A world in the `.db` format, so that it can be read back."""
    omitted = [("not listed", f"unnamed objects of {name}") for name in result.omitted]
    yield from (f"// {line}" for line in aligned([*heading, *result.provenance(), *omitted]))
    yield from atoms


def _count_rows(result: CountResult) -> list[tuple[str, str]]:
    rows = [("log count", f"{result.log_count:f}" if result.sign else "-inf")]
    if result.count is not None:
        rows.insert(0, ("count", fraction_text(result.count)))
    elif result.sign <= 0:
        rows.append(("sign", "negative" if result.sign else "zero: no world has any weight"))
    return rows


def _answer_lines(answers: Sequence[Answer | Distribution]) -> Iterator[str]:
    if not answers:
        yield "No answers: there is no grounding that is unobserved and can hold."
        return
    rows = [("query", "bindings", "probability", "error", "groundings", "fraction")]
    for answer in answers:
        if isinstance(answer, Distribution):
            chances = answer.certified.items()
            rows += (_answer_row(Answer(f"{answer.query} = {v}", chance)) for v, chance in chances)
            rows.append((f"mean of {answer.query}", "", f"{answer.mean:.12g}", "", "", ""))
        else:
            rows.append(_answer_row(answer))
    used = [i for i in range(len(rows[0])) if any(row[i] for row in islice(rows, 1, None))]
    yield from aligned([[row[i] for i in used] for row in rows])


def _answer_row(answer: Answer) -> tuple[str, str, str, str, str, str]:
    certified = answer.certified
    is_tiny = abs(certified.value) < 1e-300 and certified.error
    return (
        answer.query,
        ", ".join(f"{v}={name}" for v, name in answer.bindings.items()) if answer.bindings else "",
        certified.digits if is_tiny else f"{certified.value:.12g}",
        _error_text(
            (certified.error or 0) + abs(float(f"{certified.value:.12g}") - certified.value)
        ),
        f"{answer.groundings:,}" if answer.groundings else "",
        "" if certified.fraction is None else fraction_text(certified.fraction),
    )


def _error_text(error: float) -> str:
    """The next power of ten above the error of the figure as printed."""
    return f"< 1e{int(f'{error:e}'.partition('e')[2]) + 1}" if error else "0"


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
