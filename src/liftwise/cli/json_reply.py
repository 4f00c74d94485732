"""Replies for programs: one JSON object, with one answer to a line."""

import json
import math
from collections.abc import Iterator
from functools import cache

from liftwise.arithmetic.rounding import fraction_text
from liftwise.logic.results import (
    Answer,
    CountResult,
    Distribution,
    Explanation,
    MapResult,
    Probability,
    QueryResult,
    Result,
    SampleResult,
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
    if isinstance(result, WorldsResult):
        fields["omitted"] = result.omitted
    fields |= {"sizes": result.sizes, "closed": result.closed, "added": result.added}
    if not isinstance(result, QueryResult):
        yield json.dumps(fields)
        return
    yield json.dumps(fields)[:-1] + ', "answers": ['
    figures = cache(_figures)
    for number, answer in enumerate(result.answers, 1):
        comma = "," if number < len(result.answers) else ""
        if isinstance(answer, Distribution):
            yield _distribution(answer) + comma
        else:
            yield f"{{{_identity(answer)}, {figures(answer.certified)}}}{comma}"
    yield "]}"


def _distribution(answer: Distribution) -> str:
    chances = answer.certified.items()
    rest: dict[str, object] = {
        "mean": answer.mean,
        "error": max(p.error or 0.0 for _, p in chances),
    }
    if fractions := {v: fraction_text(p.fraction) for v, p in chances if p.fraction is not None}:
        rest["fractions"] = fractions
    values = ", ".join(f'"{value}": {chance.digits}' for value, chance in chances)
    query = json.dumps(answer.query)
    return f'{{"query": {query}, "distribution": {{{values}}}, {json.dumps(rest)[1:]}'


def _identity(answer: Answer) -> str:
    text = f'"query": {json.dumps(answer.query)}'
    if answer.bindings:
        text += f', "bindings": {json.dumps(answer.bindings)}'
    return f'{text}, "groundings": {answer.groundings}' if answer.groundings else text


def _figures(probability: Probability) -> str:
    """Written by hand, because `json` would turn a probability of 1e-5000 into zero."""
    rest: dict[str, object] = {
        "log_probability": "-inf" if probability.log == -math.inf else probability.log,
        "error": None if probability.error == math.inf else probability.error,
    }
    if probability.fraction is not None:
        rest["fraction"] = fraction_text(probability.fraction)
    return f'"probability": {probability.digits}, {json.dumps(rest)[1:-1]}'
