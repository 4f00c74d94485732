"""Turn a fit into a result, with the text of the learned model."""

import math
from collections.abc import Iterator
from dataclasses import replace

from liftwise.formats.writer import declarations, rule_text
from liftwise.learning.fits import Fit
from liftwise.learning.training import Training
from liftwise.logic.results import LearnedFormula, LearnResult

_NAMES = {"likelihood": "likelihood", "pseudo": "pseudo-likelihood"}
_UNEXERCISED = 1 - 1e-6  # Of the prior's deviation.
_MOST_NAMED = 5


def report(objective: str, training: Training, fit: Fit) -> LearnResult:
    optimum, deviation = fit.optimum, training.deviation
    figures = zip(optimum.weights.tolist(), optimum.errors.tolist(), fit.counts, strict=True)
    formulas = tuple(
        # Thirteen digits keep the likelihood of a billion atoms to well under 0.01.
        LearnedFormula(
            rule_text(rule),
            round(float(f"{weight:.13g}"), 17) + 0.0,
            None if math.isnan(error) else error,
            count,
        )
        for rule, (weight, error, count) in zip(fit.features, figures, strict=True)
    )
    notes = list(fit.notes)
    if idle := [one.formula for one in formulas if (one.error or 0) >= _UNEXERCISED * deviation]:
        more = f"; and {len(idle) - _MOST_NAMED:,} more" * (len(idle) > _MOST_NAMED)
        named = "; ".join(idle[:_MOST_NAMED]) + more
        notes.append(f"the data says nothing of these, so each keeps its prior: {named}")
    if not optimum.converged:
        cause = (
            "learning was stopped early" if optimum.cut_short else "the weights did not converge"
        )
        notes.append(f"{cause}, so this is the best model found so far")
    result = LearnResult(
        method=fit.method,
        exact=fit.exact and optimum.converged,
        objective=objective,
        log_likelihood=None if math.isnan(optimum.value) else optimum.value,
        converged=optimum.converged,
        cut_short=optimum.cut_short,
        formulas=formulas,
        text="",
        closed=tuple(sorted(training.model.predicates)),
        diagnostics={"steps": optimum.steps, "prior_deviation": deviation, **dict(fit.diagnostics)},
        notes=tuple(notes),
    )
    return replace(result, text="".join(f"{line}\n" for line in _lines(result, training)))


def _lines(result: LearnResult, training: Training) -> Iterator[str]:
    name = _NAMES.get(
        result.objective, f"likelihood of {', '.join(training.predicted)} given the rest"
    )
    worlds = f"{len(training.worlds)} world{'s' * (len(training.worlds) != 1)}"
    yield f"// Learned from {worlds} by the {name}."
    yield f"// Each weight's prior is Gaussian, with standard deviation {training.deviation:g}."
    yield from (f"// Note: {note}." for note in result.notes)
    yield from ["", *declarations(training.model)]
    for rule in training.model.rules:
        yield from ["", f"{rule_text(rule)}."]
    for formula, weight, error, count in result.formulas:
        spread = "unknown" if error is None else f"{error:.3g}"
        yield from ["", f"// true groundings: {round(count, 2):,}; standard error: {spread}"]
        yield f"{weight!r} {formula}"
