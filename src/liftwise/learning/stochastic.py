"""Newton steps on the conditional likelihood, with counts and covariances from persistent chains.

Lengths are measured by the curvature, so in standard errors. The weights have converged when the
chains agree, and the next step and its Monte Carlo error are both small.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from liftwise.errors import OutOfTimeError
from liftwise.learning.choices import Choices, together
from liftwise.learning.curvature import Curvature, Part, Smooth, Squares, best_weights
from liftwise.learning.ensemble import Ensemble
from liftwise.learning.fits import Fit, prior_means
from liftwise.learning.newton import Optimum
from liftwise.learning.studies import Study, total_counts
from liftwise.learning.training import Training
from liftwise.logic.arrays import Floats

ACCURACY = 0.1
"""The most that the last step may be for each weight, in root mean square."""
R_HAT = 1.1
_RECORDS = 16  # From each chain, for one step. The sweeps between them double as needed.
_ROUGH_RECORDS = 4  # Far from the optimum, a few show the way.
_BATCHES = 8  # Of chains, whose spread gives the Monte Carlo error.
_LONGEST_STEP = 1.0  # In any one weight: chains say nothing of what they have never seen.
_FIRST_RADIUS = 4.0
_MOST_GAP = 512
_MOST_STEPS = 1000
_RARE = 0.05  # Added to variances: one visit to a rare state is no sign of disagreement.


class _Estimate(NamedTuple):
    weights: Floats
    gradient: Floats
    """With the prior's."""
    direction: Floats
    distance: float
    """The length of the direction."""
    noise: float
    """Its Monte Carlo error."""
    r_hat: float
    informed: int
    """How many weights the chains or the gradient say anything of."""
    parts: list[tuple[float, Part]]
    """Of the curvature."""


class _Sampler:
    def __init__(self, studies: Sequence[Study], exact: Smooth, training: Training) -> None:
        self._studies, self._exact, self._training = studies, exact, training
        self._means = prior_means(training)
        self._data = [study.completions(self._means, 1)[0] for study in studies]
        self.local = together(list(map(Study.choices, studies, self._data)))
        self.sweeps = 0

    def restart(self, weights: Floats) -> None:
        for study, atoms in zip(self._studies, self._data, strict=True):
            study.free.reweigh(weights, atoms)

    def _record(
        self, ensembles: Sequence[Ensemble], weights: Floats, records: int, gap: int
    ) -> Floats:
        """The counts of all the worlds together, by record, chain and rule."""
        total: Floats | None = None
        for ensemble in (one for one in ensembles if one.wide):
            ensemble.reweigh(weights)
            rows = []
            for record in range(records):
                ensemble.advance(gap if record else 3 * gap)  # They must catch up with the weights.
                rows.append(ensemble.sampled_counts())
            chains = min(len(rows[0]), len(rows[0] if total is None else total[0]))
            total = np.array(rows)[:, :chains] + (0 if total is None else total[:, :chains])
        return np.zeros((1, 1, len(weights))) if total is None else total

    def estimate(self, weights: Floats, records: int, gap: int) -> _Estimate:
        training, count = self._training, len(weights)
        training.request.budget.reserve(3 * 8 * 64 * records * count, "keeping the chains' counts")
        free = self._record([study.free for study in self._studies], weights, records, gap)
        given = self._record([study.given for study in self._studies], weights, records, gap)
        self.sweeps += (records + 2) * gap
        gradient = self._exact.at(weights)[1] - (weights - self._means) / training.deviation**2
        batches = _batch_means(given) - _batch_means(free) + gradient[:, None]
        gradient = batches.mean(axis=1)
        parts = [*self._exact.curvature(weights), (1.0, _covariance(free))]
        # Few draws leave many directions unseen, so pseudo-likelihood's curvature fills them in.
        share = count / (count + free.shape[0] * free.shape[1])
        local = [(share * scale, part) for scale, part in self.local.curvature(weights)]
        columns = np.column_stack([gradient, batches - gradient[:, None]])
        solved = Curvature([*parts, *local], training).solve(columns)
        squares = np.maximum((columns * solved).sum(axis=0), 0)
        parts += [(-1.0, _covariance(given))] if given.shape[1] > 1 else []
        return _Estimate(
            weights,
            gradient,
            solved[:, 0],
            float(np.sqrt(squares[0])),
            float(np.sqrt(squares[1:].mean() / (_BATCHES - 1))),
            max(_r_hat(free), _r_hat(given)),
            max(int(np.count_nonzero(batches.any(axis=1))), 1),
            [*(((1 - share) * scale, part) for scale, part in parts), *local],
        )


def _batch_means(counts: Floats) -> Floats:
    """By rule and batch."""
    means = counts.mean(axis=0)
    batches = means.reshape(min(_BATCHES, len(means)), -1, means.shape[1]).mean(axis=1)
    return np.broadcast_to(batches.T, (means.shape[1], _BATCHES))


def _covariance(counts: Floats) -> Squares:
    rows = counts.reshape(-1, counts.shape[2])
    return Squares(rows - rows.mean(axis=0), np.full(len(rows), 1 / len(rows)))


def _r_hat(counts: Floats) -> float:
    if len(counts) == 1:
        return 1.0
    within = counts.var(axis=0, ddof=1).mean(axis=0)
    return float(np.sqrt(((counts.var(axis=(0, 1)) + _RARE) / (within + _RARE)).max()))


def _independent_start(studies: Sequence[Study], local: Choices, training: Training) -> Floats:
    """Fit only the rules that link no atoms. The best pseudo-likelihood is a worse start, since it
    often lies where chains run away to a world in which everything holds."""
    is_local = np.ones(len(training.features))
    for linear in (study.opening.linear for study in studies):
        is_local[linear.rules[linear.nodes >= linear.network.first_gate]] = 0
        is_local[linear.lazy_rules[linear.lazy_amounts != 0]] = 0
    means = prior_means(training)
    changes = local.changes @ sparse.diags_array(is_local)
    fixed = local.fixed + local.changes @ (means * (1 - is_local))
    return best_weights(local._replace(changes=changes, fixed=fixed), training, means).weights


def fit_by_chains(studies: Sequence[Study], exact: Smooth, training: Training) -> Fit:
    sampler = _Sampler(studies, exact, training)
    counts = total_counts(studies, prior_means(training))
    weights = _independent_start(studies, sampler.local, training)
    best: _Estimate | None = None
    radius, gap, records, steps = _FIRST_RADIUS, 1, _ROUGH_RECORDS, 0
    converged = cut_short = False
    try:
        sampler.restart(weights)
        while not converged and steps < _MOST_STEPS and gap <= _MOST_GAP:
            training.request.budget.check("learning weights", steps)
            found, steps = sampler.estimate(weights, records, gap), steps + 1
            slope = 1.0
            if best:
                # How much of the slope is left after the step tells how far the curvature holds.
                step = weights - best.weights
                slope = float(found.gradient @ step) / max(float(best.gradient @ step), 1e-300)
                length = float(best.gradient @ step) / max(best.distance, 1e-300)
                overshoot = -slope * length > 3 * max(found.noise, best.noise)
                radius = length / 2 if slope < -0.5 and overshoot else max(radius, 2 * length)
                if slope < -3 and overshoot:
                    sampler.restart(best.weights)
                    found, radius = best, length / 4
            best, wanted = found, ACCURACY * np.sqrt(found.informed)
            is_precise = (
                records == _RECORDS and found.noise <= wanted / np.sqrt(2) and found.r_hat <= R_HAT
            )
            converged = bool(is_precise and found.distance <= wanted)
            if found.distance <= max(3 * found.noise, wanted) and not is_precise:
                records, gap = _RECORDS, gap * (1 + (records == _RECORDS))
            longest = max(abs(found.direction).max() / _LONGEST_STEP, found.distance / radius, 1)
            weights = found.weights + found.direction / longest
        counts = total_counts(studies, weights)
    except OutOfTimeError:
        cut_short = True
    errors = Curvature(best.parts, training).errors() if best else np.full(len(weights), np.nan)
    weights = weights if converged or not best else best.weights
    diagnostics = [("sweeps", float(sampler.sweeps))]
    if best:
        diagnostics += [
            ("r_hat", best.r_hat),
            ("last_step", best.distance / np.sqrt(best.informed)),
        ]
    optimum = Optimum(weights, errors, np.nan, steps, converged, cut_short)
    return Fit(training.features, optimum, counts, "mcmc", False, tuple(diagnostics))
