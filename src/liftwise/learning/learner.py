"""Choose the objective, and learn."""

from collections.abc import Callable

import numpy as np

from liftwise.errors import InputError, OutOfTimeError, UnansweredError
from liftwise.learning.fits import Fit, prior_means
from liftwise.learning.likelihood import Likelihood
from liftwise.learning.newton import maximise
from liftwise.learning.training import Training, is_unit
from liftwise.limits import CLOCK
from liftwise.logic.evidence import fact_source, first_soft
from liftwise.logic.formulas import as_literal
from liftwise.planner import Planner

DEVIATIONS = {"likelihood": 10.0, "pseudo": 2.0, "conditional": 2.0}
"""Of the prior. Objectives that see each atom's neighbours overfit more easily."""
_USUAL_STEPS = 10


def fit_likelihood(training: Training) -> Fit:
    budget, count, problems = training.request.budget, len(training.features), training.problems()
    likelihood = Likelihood(problems, count, budget.within(budget.seconds_left / 2))
    means = prior_means(training)
    start = means.copy()
    for number, rule in enumerate(training.features):
        if (literal := as_literal(rule.constrained)) and is_unit(rule) and not means.any():
            total = sum(problem.atom_count(literal[0].predicate) for problem in problems)
            true = likelihood.counts[number]
            start[number] = np.log((true + 0.5) / (total - true + 0.5))
    began = CLOCK.now()
    likelihood.at(start)
    if (CLOCK.now() - began) * (count + 1) * _USUAL_STEPS > budget.seconds_left:
        cause = f"the exact likelihood of {count:,} formulas is too slow for the time limit"
        raise OutOfTimeError(cause, fix="Raise --time-limit, or try --objective pseudo.")
    likelihood.budget = budget
    optimum = maximise(likelihood, means, training.deviation, start, budget)
    return Fit(training.features, optimum, likelihood.expected_counts())


def _fitter(objective: str, structure: bool) -> Callable[[Training], Fit]:
    """Each is imported on use, since some load numba."""
    if structure:
        from liftwise.learning.structure.search import learn_structure

        return learn_structure
    if objective == "pseudo":
        from liftwise.learning.pseudo import fit_pseudo

        return fit_pseudo
    if objective == "conditional":
        from liftwise.learning.conditional import fit_conditional

        return fit_conditional
    return fit_likelihood


def learn(training: Training, objective: str, structure: bool) -> tuple[str, Training, Fit]:
    """With `auto`, the exact likelihood if the model lifts, and otherwise the pseudo-likelihood."""
    _check_worlds(training)

    def by(name: str) -> tuple[str, Training, Fit]:
        settled = training._replace(deviation=training.deviation or DEVIATIONS[name])
        return name, settled, _fitter(name, structure)(settled)

    if objective != "auto":
        return by(objective)
    try:
        return by("likelihood")
    except UnansweredError as refusal:
        if structure:
            raise
        name, settled, fit = by("pseudo")
        place = f"{refusal.source.place}: " if refusal.source else ""
        note = f"learned by pseudo-likelihood, since {place}{refusal.cause}"
        return name, settled, fit._replace(notes=(note, *fit.notes))


def _check_worlds(training: Training) -> None:
    model, planner = training.model, Planner(training.request._replace(method="auto"))
    declares = any(
        p.exactly_one or p.order or 0 in (p.weights or ()) for p in model.predicates.values()
    )
    for world in training.worlds:
        problem = world(model)
        if source := next(problem.negative_weights(), None):
            raise InputError("this has a negative weight, so there is no likelihood", source)
        for name, table in problem.facts.items():
            if soft := first_soft(table):
                fix = "Say whether it is true or false, or mark it as unknown with ?."
                raise InputError(
                    "a soft fact cannot be learned from", fact_source(name, *soft), fix
                )
        if model.rules or declares:
            planner.check_possible(problem)
