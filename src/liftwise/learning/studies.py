"""One training world, seen twice: with the predicted atoms free, and with them as they were."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from liftwise.learning.choices import Choices, choices_in
from liftwise.learning.completions import parts_given
from liftwise.learning.ensemble import Ensemble
from liftwise.learning.openings import Opening
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers

_SWEEPS = 16  # Between draws of unknown atoms.


class Study:
    def __init__(self, opening: Opening, random: np.random.Generator, budget: Budget) -> None:
        self.opening, self._random, self._budget = opening, random, budget
        self.parts = parts_given(opening.linear)
        self.given = Ensemble(
            opening.linear, parts_given(opening.linear, opening.seen), random, budget
        )

    @cached_property
    def free(self) -> Ensemble:
        return Ensemble(self.opening.linear, self.parts, self._random, self._budget)

    @property
    def has_linked_unknowns(self) -> bool:
        """Whether what is not known has any bearing on what is."""
        linked = self.parts.linked
        return bool(
            linked and (self.given.parts.known[linked.origin[: linked.first_gate]] < 0).any()
        )

    def completions(self, weights: Floats, count: int) -> Integers:
        """Rows of the constant and the atoms, with the unknown ones drawn given the others."""
        self.given.reweigh(weights)
        self.given.advance(_SWEEPS)
        return self.given.draws(weights, count, self._random)

    def choices(self, atoms: Integers) -> Choices:
        return choices_in(self.opening, self.parts, atoms, self._budget)

    def counts(self, weights: Floats) -> Floats:
        """Of each rule's true groundings, on average over the unknown atoms."""
        counts: Floats = self.given.at(weights)[1] + np.array(self.opening.linear.constants, float)
        if self.given.wide:
            counts += self.given.sampled_counts().mean(axis=0)
        return counts


def total_counts(studies: Sequence[Study], weights: Floats) -> list[float]:
    counts = np.sum([study.counts(weights) for study in studies], axis=0)
    return [int(count) if count.is_integer() else count for count in counts.tolist()]
