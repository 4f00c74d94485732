"""What every verb does first: ground, simplify, and give each component to a method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic
from liftwise.errors import UnansweredError
from liftwise.ground.grounding.grounder import ground
from liftwise.ground.network import Network, both_literals
from liftwise.ground.parts import Parts, split
from liftwise.ground.weights import ExactWeights
from liftwise.logic.arrays import Integers
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request

if TYPE_CHECKING:
    from liftwise.ground.exact.narrow import Narrow


class Solver:
    def __init__(
        self, problem: Problem, queries: Sequence[Query], request: Request, verb: str
    ) -> None:
        self.request, self.budget = request, request.budget
        self.random = np.random.default_rng(request.seed)
        self.is_signed = next(problem.negative_weights(), None) is not None
        self.must_be_exact = request.exact or self.is_signed
        if self.must_be_exact and request.method in ("mcmc", "bp"):
            cause = "fractions and negative weights need an exact method"
            raise UnansweredError(cause, next(problem.negative_weights(), None), "Drop --method.")
        self.must_be_exact |= request.method == "ground" and verb != "map"
        needs_tables = self.must_be_exact or request.method == "bp" or verb == "count"
        self.grounding = ground(
            problem, queries, self.budget, verb in ("count", "map"), allows_lazy=not needs_tables
        )
        # The steps that follow cannot be interrupted.
        self.budget.forecast(len(self.grounding.network.inputs), "solving the ground model")
        self.weights = ExactWeights(self.grounding)
        self.parts: Parts | None = split(
            self.grounding.network, self.weights.term_counts > 0, only_best=verb == "map"
        )
        """None if no world is possible."""
        self.narrow: Narrow | None = None
        """The components to solve by elimination."""
        self.wide: Network | None = self.parts.linked if self.parts else None
        self.cut: Integers | None = None
        """For `map`, the best atoms of all that is wide, if a minimum cut finds them."""
        if self.wide and verb == "map" and request.method != "mcmc":
            from liftwise.ground.best.cuts import best_by_cut

            self.cut = best_by_cut(self.wide, self.budget)
        if self.wide and self.cut is None and request.method not in ("mcmc", "bp"):
            from liftwise.ground.exact.narrow import PATIENT, QUICK, narrow_and_wide

            is_patient = needs_tables or (self.wide.hard.any() and verb != "map")
            allowance = PATIENT if is_patient else QUICK
            self.narrow, self.wide = narrow_and_wide(self.wide, self.weights, allowance)

    def check_exact(self) -> None:
        if self.wide and self.must_be_exact:
            cause = "are too closely linked"
            if self.wide.tallied.any():
                cause = "are too many in one count, or too closely linked,"
            fix = "Try smaller sizes with --domain."
            if not (self.request.exact or self.is_signed):
                fix = "For an estimate, try --method mcmc, or for a count --method bp."
            unknown = f"{len(self.wide.variables) - 1:,} unknown atoms"
            raise UnansweredError(f"{unknown} {cause} to be summed out exactly", fix=fix)

    def lone_weights(self, atoms: Integers, numbers: Arithmetic) -> list[Number]:
        """Of the true and the false literal of each."""
        self.budget.forecast(5 * len(atoms), "weighing atoms at high precision")
        return self.weights.each(both_literals(atoms).ravel(), numbers)

    def shares(self) -> dict[str, float | str]:
        """How many variables went to each kind of method."""
        assert self.parts
        narrow = self.narrow.network if self.narrow else None
        counts = [len(part.variables) - 1 if part else 0 for part in (narrow, self.wide)]
        total = len(self.parts.lone) + sum(counts)
        return {"variables": f"{total:,}, of which {total - counts[1]:,} are summed out exactly"}
