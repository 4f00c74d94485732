"""Compile a problem once, and evaluate it at whatever precision its answer needs."""

import time
from collections.abc import Collection, Iterator
from itertools import count as naturals
from math import prod

from flint import ctx

from liftwise.arithmetic import Number
from liftwise.arithmetic.rounding import is_certified
from liftwise.arithmetic.systems import Arithmetic, Balls, Rationals, Residues
from liftwise.arithmetic.tape import plain
from liftwise.errors import Source, UnansweredError
from liftwise.lifted.compiler import Compiler, NotLiftedError
from liftwise.lifted.encoding import encode
from liftwise.lifted.evaluation import Evaluation
from liftwise.lifted.layout import Object
from liftwise.lifted.rules import RULES
from liftwise.lifted.shattering import Shattering, Target
from liftwise.lifted.theory import Theory
from liftwise.limits import Budget
from liftwise.logic.formulas import Atom
from liftwise.logic.problem import Problem

_FIRST_ACCURACY = 52


class Counter:
    def __init__(
        self,
        problem: Problem,
        exact: bool,
        budget: Budget,
        targets: Collection[Target] = (),
        pinned: Collection[Object] = (),
    ) -> None:
        self._exact = exact
        self._budget = budget
        self._encoding = encode(problem, budget)
        self.shattering = shattering = Shattering(problem, self._encoding, targets, pinned, budget)
        compiler = Compiler(shattering.vocabulary, RULES, budget)
        try:
            inside = compiler.count(shattering.clauses, shattering.relations.values())
        except NotLiftedError as stuck:
            fix = "Every model lifts if its formulas need at most two variables at a time."
            raise UnansweredError(str(stuck), self._culprit(stuck.theory), fix) from None
        self._root = compiler.build.product([shattering.outside, inside])

        # An error in the last bit of a weight is multiplied by the number of its groundings.
        symbols = self._encoding.symbols.values()
        atoms = sum(prod(map(problem.size, symbol.types)) for symbol in symbols)
        objects = sum(population.size for population in problem.populations.values())
        heaviest = max((abs(int(r.factor.exponent)) for r in problem.rules if r.factor), default=0)
        self._guard_bits = 40 + (max(atoms, objects**3) * (heaviest + 1)).bit_length()

    def _culprit(self, theory: Theory) -> Source | None:
        """The rule behind the clause with the most variables."""
        widest = max(theory, key=lambda clause: len(clause.domains))
        relations = self.shattering.vocabulary.relations
        names = {relations[literal[0]].symbol for literal in widest.literals}
        for clause in sorted(self._encoding.clauses, key=lambda clause: -len(clause.variables)):
            if names <= {atom.predicate for atom, _ in clause.literals if isinstance(atom, Atom)}:
                return clause.source
        return None

    def _evaluate(self, arithmetic: Arithmetic, budget: Budget) -> tuple[Number, Evaluation]:
        shattering = self.shattering
        evaluation = Evaluation(shattering.vocabulary, shattering.instance, arithmetic, budget)
        value = evaluation.value(self._root)
        evaluation.tape.differentiate(value)
        return plain(value), evaluation

    def _is_zero(self) -> bool:
        try:
            return bool(self._evaluate(Residues(), self._budget.within(10))[0] == 0)
        except UnansweredError:
            return False  # More precision may yet show that it is not.

    def refinements(self) -> Iterator[tuple[Number, Evaluation]]:
        """Certified counts with their derivatives, each twice as precise as the one before."""
        if self._exact:
            yield self._evaluate(Rationals(), self._budget)
            return
        for attempt in naturals():
            accuracy, start = _FIRST_ACCURACY << attempt, time.monotonic()
            with ctx.workprec(accuracy + self._guard_bits):
                total, evaluation = self._evaluate(Balls(accuracy, attempt > 0), self._budget)
            seconds = time.monotonic() - start
            if is_certified(total):
                yield total, evaluation
            elif attempt == 1 and total.contains(0) and self._is_zero():
                yield 0, evaluation
            elif 2 * seconds > self._budget.seconds_left or accuracy > 1 << 22:
                raise UnansweredError(
                    f"positive and negative terms cancel beyond {accuracy:,} bits of precision",
                    fix="Try smaller sizes with --domain, or raise --time-limit.",
                )

    def count(self) -> Number:
        """A rational, or a ball that is certified or exactly zero."""
        return next(self.refinements())[0]
