"""Maximise the conditional likelihood by estimated Newton steps, within a trust region.

The weights have converged when chains that start far apart agree, and the next step and its
Monte Carlo error are both small. Strong links can split a model into phases between which no chain
moves. Then neither its gradient nor its answers can be found, so those weights are held back.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from liftwise.errors import OutOfTimeError
from liftwise.learning.curvature import Curvature, Smooth, best_weights
from liftwise.learning.estimates import Estimate, Estimator
from liftwise.learning.fits import Fit, prior_means
from liftwise.learning.newton import Optimum
from liftwise.learning.studies import Study, total_counts
from liftwise.learning.training import Training
from liftwise.logic.arrays import Flags, Floats

ACCURACY = 0.1
"""The most that the last step may be for each weight, in standard errors and root mean square."""
R_HAT = 1.1
_ROUGH_R_HAT = 1.3  # Above this, an estimate is not even good for a step.
_RECORDS = 16  # From each chain, for one step. The gap between them doubles as needed.
_ROUGH_RECORDS = 4  # Far from the optimum, a few show the way.
_LONGEST_STEP = 1.0  # In any one weight: chains say nothing of what they have never seen.
_FIRST_RADIUS = 4.0
_PATIENCE = 32  # Chains that disagree with this gap are taken to be stuck.
_MOST_GAP = 512
_MOST_STEPS = 500


def _linking_rules(studies: Sequence[Study], count: int) -> Flags:
    is_linking = np.zeros(count, bool)
    for linear in (study.opening.linear for study in studies):
        is_linking[linear.rules[linear.nodes >= linear.network.first_gate]] = True
        is_linking[linear.lazy_rules[linear.lazy_amounts != 0]] = True
    return is_linking


class _Ascent:
    def __init__(self, studies: Sequence[Study], exact: Smooth, training: Training) -> None:
        self._studies, self._training, self._means = studies, training, prior_means(training)
        self.estimator = Estimator(studies, exact, training)
        self._is_linking = _linking_rules(studies, len(self._means))
        self.weights = self._unlinked_fit()
        self.best: Estimate | None = None
        """The last estimate that can be trusted."""
        self.steps, self.deviation = 0, training.deviation
        """The deviation is that of the linking rules' prior."""
        self._radius, self._records, self._gap = _FIRST_RADIUS, _ROUGH_RECORDS, 1
        self._previous: Estimate | None = None

    def _unlinked_fit(self) -> Floats:
        """The best pseudo-likelihood is a worse start: it often lies beyond a change of phase."""
        pseudo = self.estimator.pseudo
        changes = pseudo.changes @ sparse.diags_array(1.0 - self._is_linking)
        fixed = pseudo.fixed + pseudo.changes @ (self._means * self._is_linking)
        unlinked = pseudo._replace(changes=changes, fixed=fixed)
        return best_weights(unlinked, self._training, self._means).weights

    def run(self) -> bool:
        """Whether it converged."""
        self.estimator.restart(self.weights)
        is_scattered = False
        while self.steps < _MOST_STEPS and self._gap <= _MOST_GAP:
            self._training.request.budget.check("learning weights", self.steps)
            found = self.estimator.estimate(self.weights, self._records, self._gap)
            self.steps += 1
            wanted = ACCURACY * np.sqrt(found.informed)
            # Among thousands of weights, a small mean could hide a few that are far off.
            is_near = found.distance <= max(3 * found.noise, min(wanted, 1))
            if found.r_hat > (R_HAT if is_near and self._records == _RECORDS else _ROUGH_R_HAT):
                self._wait_or_hold_back()
                continue
            is_precise = self._records == _RECORDS and found.noise <= wanted / np.sqrt(2)
            self._step(found)
            if is_precise and is_near and found.distance <= wanted and is_scattered:
                return True
            if is_near and self._records == _RECORDS and not is_precise:
                self._gap *= 2
            if is_near and not is_scattered:
                self._records, is_scattered = _RECORDS, True
                self._scatter()
            is_scattered &= self._records == _RECORDS
        return False

    def _scatter(self) -> None:
        """Chains that share a past may all have missed a phase."""
        for study in self._studies:
            study.free.scatter()
            study.free.advance(_RECORDS * self._gap)

    def _wait_or_hold_back(self) -> None:
        away = (self.weights - self._means) * self._is_linking
        # Chains that have never agreed are kept apart by something else, such as hard rules.
        if self._gap < _PATIENCE or not (self.best and away.any()):
            self._gap *= 2
            return
        self.deviation = min(self.deviation, float(np.sqrt(np.mean(away[away != 0] ** 2)))) / 2
        self.estimator.restraint = self._is_linking * (
            self.deviation**-2 - self._training.deviation**-2
        )
        self.weights, self._previous = self._unlinked_fit(), None
        self._radius, self._records, self._gap = _FIRST_RADIUS, _ROUGH_RECORDS, 1
        self.estimator.restart(self.weights)

    def _step(self, found: Estimate) -> None:
        """How much of the last step's slope is left tells how far the curvature holds."""
        if (previous := self._previous) and previous.distance:
            step = (found.weights - previous.weights) / previous.distance
            length, left = float(previous.gradient @ step), float(found.gradient @ step)
            overshoot = -left / max(length, 1e-300) * previous.distance
            is_sure = overshoot > 3 * max(found.noise, previous.noise)
            if is_sure and -left > 3 * length:
                self.estimator.restart(previous.weights)
                found, self._radius = previous, length / 4
            elif is_sure and -left > length / 2:
                self._radius = length / 2
            else:
                self._radius = max(self._radius, 2 * length)
        excess = max(abs(found.direction).max() / _LONGEST_STEP, found.distance / self._radius, 1)
        self.weights = found.weights + found.direction / excess
        self.best = self._previous = found


def fit_by_chains(studies: Sequence[Study], exact: Smooth, training: Training) -> Fit:
    ascent = _Ascent(studies, exact, training)
    counts, converged, cut_short = total_counts(studies, prior_means(training)), False, False
    try:
        converged = ascent.run()
        counts = total_counts(studies, ascent.weights)
    except OutOfTimeError:
        cut_short = not converged
    weights, errors = ascent.weights, np.full(len(counts), np.nan)
    diagnostics, notes = {"sweeps": float(ascent.estimator.sweeps)}, []
    if best := ascent.best:
        weights = weights if converged else best.weights
        errors = Curvature(best.parts, training).errors()
        diagnostics |= {"r_hat": best.r_hat, "last_step": best.distance / best.informed**0.5}
    if ascent.deviation < training.deviation:
        converged, diagnostics["linking_deviation"] = False, ascent.deviation
        notes.append(
            "stronger weights on the formulas that link predicted atoms kept the chains apart, so "
            f"those were held back, by a prior with standard deviation {ascent.deviation:.2g}"
        )
    optimum = Optimum(weights, errors, np.nan, ascent.steps, converged, cut_short)
    details = tuple(diagnostics.items()), tuple(notes)
    return Fit(training.features, optimum, counts, "mcmc", False, *details)
