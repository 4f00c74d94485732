"""Replies for people to read."""

from collections.abc import Iterator, Sequence
from itertools import islice

from liftwise.arithmetic.rounding import fraction_text
from liftwise.logic.formulas import constant_text
from liftwise.logic.results import (
    Answer,
    CountResult,
    Distribution,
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
    if isinstance(result, CountResult):
        yield from aligned(_count_rows(result))
    elif isinstance(result, QueryResult):
        yield from _answer_lines(result.answers)
    yield ""
    yield from aligned(_provenance(result))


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
    yield from (f"// {line}" for line in aligned([*heading, *_provenance(result), *omitted]))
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
        _error_text(certified.error + abs(float(f"{certified.value:.12g}") - certified.value)),
        f"{answer.groundings:,}" if answer.groundings else "",
        "" if certified.fraction is None else fraction_text(certified.fraction),
    )


def _error_text(error: float) -> str:
    """The next power of ten above the error of the figure as printed."""
    return f"< 1e{int(f'{error:e}'.partition('e')[2]) + 1}" if error else "0"


def _provenance(result: Result) -> list[tuple[str, str]]:
    rows = [("method", f"{result.method}, {'exact' if result.exact else 'approximate'}")]
    if result.sizes:
        rows.append(("sizes", ", ".join(f"{name} = {n:,}" for name, n in result.sizes.items())))
    rows.append(("closed", ", ".join(result.closed) or "none"))
    for name, objects in result.added.items():
        more = f" and {len(objects) - 20:,} more" if len(objects) > 20 else ""
        rows.append(("added", f"to {name}: {', '.join(map(constant_text, objects[:20]))}{more}"))
    return rows
