"""Replies for programs: one JSON object, with one answer to a line."""

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from json.encoder import encode_basestring_ascii as quoted

from liftwise.arithmetic.rounding import fraction_text
from liftwise.logic.results import (
    Answer,
    CountResult,
    Distribution,
    Explanation,
    LearnResult,
    MapResult,
    QueryResult,
    Result,
    SampleResult,
    ScoreResult,
    WorldsResult,
)


def as_json(result: Result) -> Iterator[str]:
    fields: dict[str, object] = {"method": result.method, "exact": result.exact}
    if isinstance(result, CountResult):
        fields["log_count"] = f"{result.log_count:f}" if result.sign else "-inf"
        fields["sign"] = result.sign
        if result.count is not None:
            fields["count"] = fraction_text(result.count)
    if isinstance(result, MapResult):
        fields |= {"log_weight": f"{result.log_weight:f}", "optimal": result.optimal}
        fields |= {} if result.optimal else {"gap": _finite(result.gap)}
        fields |= {"true": result.true, "true_counts": result.true_counts}
    if isinstance(result, SampleResult):
        fields["worlds"] = result.worlds
    if isinstance(result, Explanation):
        fields |= {name: getattr(result, name) for name in ("declined", "cost", "formula", "latex")}
        fields |= {
            "steps": [step._asdict() for step in result.steps],
            "legend": result.legend,
            "dot": result.dot,
        }
    if isinstance(result, LearnResult):
        fields |= {
            name: getattr(result, name) for name in ("objective", "log_likelihood", "converged")
        }
        fields |= {"formulas": [one._asdict() for one in result.formulas], "text": result.text}
    if isinstance(result, ScoreResult) and result.folds:
        fields["folds"] = [json.loads(next(as_json(fold))) for fold in result.folds]
    if isinstance(result, WorldsResult):
        fields["omitted"] = result.omitted
    fields |= {"sizes": result.sizes, "closed": result.closed, "added": result.added}
    measured = result.diagnostics.items()
    fields["diagnostics"] = {name: v if isinstance(v, str) else _finite(v) for name, v in measured}
    fields |= {"cut_short": result.cut_short, "notes": result.notes}
    opening = json.dumps(fields)[:-1]
    if isinstance(result, QueryResult):
        yield f'{opening}, "answers": ['
        yield from _answers(result)
        yield "]}"
    else:
        figures = result.figures().items() if isinstance(result, ScoreResult) else ()
        yield opening + "".join(f', "{name}": {_log(value)}' for name, value in figures) + "}"


def _finite(number: float | None) -> float | None:
    """JSON has no infinity and no NaN."""
    return number if number is not None and math.isfinite(number) else None


def _log(number: Decimal | float | None) -> str:
    return "null" if number is None else '"-inf"' if number == -math.inf else str(number)


def _answers(result: QueryResult) -> Iterator[str]:
    """Written by hand, because `json` is slower, and would turn 1e-5000 into zero."""
    spelt_fraction, last = cache(fraction_text), len(result.answers)
    for number, answer in enumerate(result.answers, 1):
        comma = "," if number < last else ""
        if not isinstance(answer, Answer):
            yield _distribution(answer) + comma
            continue
        query, (_, log, error, digits, fraction), bindings, groundings = answer
        more = f', "bindings": {json.dumps(bindings)}' if bindings else ""
        if groundings:
            more += f', "groundings": {groundings}'
        if fraction is not None:
            more += f', "fraction": "{spelt_fraction(fraction)}"'
        error_text = error if error is not None and error < math.inf else "null"
        yield (
            f'{{"query": {quoted(query)}, "probability": {digits}, '
            f'"log_probability": {_log(log)}, "error": {error_text}{more}}}{comma}'
        )


def _distribution(answer: Distribution) -> str:
    chances = answer.certified.items()
    rest: dict[str, object] = {"mean": answer.mean, "error": _finite(answer.error)}
    if fractions := {v: fraction_text(p.fraction) for v, p in chances if p.fraction is not None}:
        rest["fractions"] = fractions
    values = ", ".join(f'"{value}": {chance.digits}' for value, chance in chances)
    query = quoted(answer.query)
    return f'{{"query": {query}, "distribution": {{{values}}}, {json.dumps(rest)[1:]}'
