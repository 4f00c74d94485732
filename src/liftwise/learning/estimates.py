"""A Newton step on the conditional likelihood, estimated by persistent chains.

Lengths are measured by the curvature, so they are in standard errors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from liftwise.learning.choices import together
from liftwise.learning.curvature import Curvature, Part, Smooth, Squares
from liftwise.learning.ensemble import Ensemble
from liftwise.learning.fits import prior_means
from liftwise.learning.studies import Study
from liftwise.learning.training import Training
from liftwise.logic.arrays import Floats

_BATCHES = 8  # Of chains, whose spread gives the Monte Carlo error.
_CATCHING_UP = 3  # Gaps before the first record, after a change of weights.
_STALE = 0.5  # A change in one weight, after which the exact part's curvature is found again.
_RARE = 0.05  # Added to variances: one visit to a rare state is no sign of disagreement.


class Estimate(NamedTuple):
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
    """How many weights anything is known of."""
    parts: list[tuple[float, Part]]
    """Of the curvature."""


class Estimator:
    def __init__(self, studies: Sequence[Study], exact: Smooth, training: Training) -> None:
        """`exact` is the objective without the wide components."""
        self._studies, self._exact, self._training = studies, exact, training
        self._means = prior_means(training)
        self._data = [study.completions(self._means, 1)[0] for study in studies]
        self.pseudo = together(list(map(Study.choices, studies, self._data)))
        self._exact_curvature: tuple[Floats, Sequence[tuple[float, Part]]] | None = None
        self.restraint: Floats = np.zeros(len(self._means))
        """What is added to the precision of each weight's prior."""
        self.sweeps = 0

    def restart(self, weights: Floats) -> None:
        """From the data, which keeps the hard rules."""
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
                ensemble.advance(gap if record else _CATCHING_UP * gap)
                rows.append(ensemble.sampled_counts())
            chains = min(len(rows[0]), len(rows[0] if total is None else total[0]))
            total = np.array(rows)[:, :chains] + (0 if total is None else total[:, :chains])
        return np.zeros((1, 1, len(weights))) if total is None else total

    def estimate(self, weights: Floats, records: int, gap: int) -> Estimate:
        """From so many records of each chain, with a gap of sweeps between them."""
        training, count = self._training, len(weights)
        training.request.budget.reserve(3 * 8 * 64 * records * count, "keeping the chains' counts")
        free = self._record([study.free for study in self._studies], weights, records, gap)
        given = self._record([study.given for study in self._studies], weights, records, gap)
        self.sweeps += (records - 1 + _CATCHING_UP) * gap
        pull = (weights - self._means) * (training.deviation**-2 + self.restraint)
        batches = _batch_means(given) - _batch_means(free)
        batches += (self._exact.at(weights)[1] - pull)[:, None]
        gradient = batches.mean(axis=1)
        if not self._exact_curvature or abs(weights - self._exact_curvature[0]).max() > _STALE:
            self._exact_curvature = weights, self._exact.curvature(weights)
        seen, others = free, batches
        if free.shape[1] > 1 and 2 * count > free.shape[0] * free.shape[1]:
            # So few draws seem close together by their own covariance, so half judge the rest.
            seen, others = free[:, : free.shape[1] // 2], batches[:, _BATCHES // 2 :]
        parts = [*self._exact_curvature[1], (1.0, _covariance(seen))]
        # Few draws leave many directions unseen, so pseudo-likelihood's curvature fills them in.
        share = count / (count + seen.shape[0] * seen.shape[1]) * (seen.shape[1] > 1)
        filling = [(share * scale, part) for scale, part in self.pseudo.curvature(weights)]
        restraint = Squares(sparse.eye_array(count, format="csr"), self.restraint)
        columns = np.column_stack([gradient, others - others.mean(axis=1, keepdims=True)])
        solved = Curvature([*parts, *filling, (1, restraint)], training).solve(columns)
        squares = np.maximum((columns * solved).sum(axis=0), 0)
        parts.append((-1.0, _covariance(given)))
        return Estimate(
            weights,
            gradient,
            solved[:, 0],
            float(np.sqrt(squares[0])),
            float(np.sqrt(squares[1:].sum() / (others.shape[1] - 1) / _BATCHES)),
            max(_r_hat(free), _r_hat(given)),
            max(int(np.count_nonzero(batches.any(axis=1))), 1),
            [*(((1 - share) * scale, part) for scale, part in parts), *filling],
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
