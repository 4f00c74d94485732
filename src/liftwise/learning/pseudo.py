"""Maximise the pseudo-likelihood: the probability of each variable given all the others.

Unknown atoms are drawn from the model given the known ones, and the weights are fitted to several
such completions in turn. The gradient has mean zero at the true weights, as it has without them.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from liftwise.errors import OutOfTimeError
from liftwise.learning.choices import Choices, together
from liftwise.learning.curvature import Curvature, Squares, best_weights
from liftwise.learning.fits import Fit, prior_means
from liftwise.learning.newton import Optimum
from liftwise.learning.openings import opened_sparingly
from liftwise.learning.studies import Study, total_counts
from liftwise.learning.training import Training
from liftwise.logic.arrays import Floats
from liftwise.logic.formulas import Atom, subformulas

_COMPLETIONS = 8
_TURNS = 3  # Steps that go back on the one before show that only noise is left.
_MOST_ROUNDS = 100


def fit_pseudo(training: Training) -> Fit:
    random, budget = np.random.default_rng(training.request.seed), training.request.budget
    wholes, studies = [], []
    for world in training.problems():
        openings = list(opened_sparingly(world, training, random))
        studies += [Study(one, random, budget) for one in openings]
        wholes.append(studies[-len(openings)])
    is_drawn, is_sampled = any(s.has_linked_unknowns for s in studies), len(studies) > len(wholes)
    weights = prior_means(training)
    completed = _completed(studies, weights, _COMPLETIONS if is_drawn else 1)
    counts = total_counts(wholes, weights)
    optimum = best_weights(together(completed, 1 / len(completed)), training, weights)
    if is_drawn:
        optimum, completed = _redraw(studies, training, optimum, completed)
    with suppress(OutOfTimeError):
        counts = total_counts(wholes, optimum.weights)
    optimum = optimum._replace(errors=_errors(completed, training, optimum.weights))
    notes = []
    if completed[0].pinned > completed[0].masses[:, 0].sum():
        notes.append(
            "hard rules keep most variables from changing alone, and pseudo-likelihood learns "
            "nothing from those; try --objective conditional with -q"
        )
    if is_sampled:
        notes.append("the false atoms of large relations were sampled; the errors allow for that")
    if is_drawn or is_sampled:
        optimum = optimum._replace(value=np.nan)
    method = "mcmc" if is_drawn else "ground"
    return Fit(
        training.features, optimum, counts, method, not (is_drawn or is_sampled), notes=tuple(notes)
    )


def _completed(studies: Sequence[Study], weights: Floats, count: int) -> list[Choices]:
    """The choices of all the worlds, for each of some ways to complete them."""
    found = []
    for study in studies:
        rows = study.completions(weights, count if study.has_linked_unknowns else 1)
        found.append(list(map(study.choices, rows)) * (count // len(rows)))
    return list(map(together, zip(*found, strict=True)))


def _redraw(
    studies: Sequence[Study], training: Training, optimum: Optimum, completed: list[Choices]
) -> tuple[Optimum, list[Choices]]:
    turns, last_step = 0, optimum.weights - prior_means(training)
    for _ in range(_MOST_ROUNDS):
        if turns == _TURNS or optimum.cut_short:
            return optimum, completed
        try:
            completed = _completed(studies, optimum.weights, _COMPLETIONS)
        except OutOfTimeError:
            return optimum._replace(converged=False, cut_short=True), completed
        choices = together(completed, 1 / _COMPLETIONS)
        found = best_weights(choices, training, optimum.weights)
        step, curvature = found.weights - optimum.weights, choices.curvature(found.weights)
        turns += bool(last_step @ Curvature(curvature, training).times(step[:, None]) <= 0)
        optimum, last_step = found._replace(steps=optimum.steps + found.steps), step
    return optimum._replace(converged=False), completed


def _errors(completed: Sequence[Choices], training: Training, weights: Floats) -> Floats:
    """The choices are not independent, so the gradient varies more than the curvature says."""
    overlap = max(
        sum(isinstance(part, Atom) and part.predicate in training.predicted for part in parts)
        for parts in (subformulas(r.formula) for r in (*training.features, *training.model.rules))
    )
    choices = together(completed, 1 / len(completed))
    noise = choices.noise(weights, max(overlap, 2))
    if (count := len(completed)) > 1:
        gradients = np.array([one.at(weights)[1] for one in completed])
        scales = np.full(count, (1 + 1 / count) / (count - 1))
        noise.append((1, Squares(gradients - gradients.mean(axis=0), scales)))
    return Curvature(choices.curvature(weights), training).errors(Curvature(noise, training))
