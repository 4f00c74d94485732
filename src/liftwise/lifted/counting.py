"""Compile a problem once, and evaluate it at whatever precision its answer needs."""

import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from itertools import count as naturals
from math import prod
from typing import NamedTuple

from flint import ctx

from liftwise.arithmetic import Number
from liftwise.arithmetic.lanes import spread
from liftwise.arithmetic.rounding import is_certified
from liftwise.arithmetic.systems import Arithmetic, Balls, Rationals, Residues
from liftwise.arithmetic.tape import plain
from liftwise.errors import OutOfTimeError, Source, UnansweredError
from liftwise.lifted.compiler import Compiler, NotLiftedError, Work
from liftwise.lifted.evaluation import Evaluation
from liftwise.lifted.rules import RULES
from liftwise.lifted.rules.recursion import clause_cut
from liftwise.lifted.theory import Theory
from liftwise.lifted.translation.encoding import encode
from liftwise.lifted.translation.layout import Object
from liftwise.lifted.translation.shattering import Shattering, Target, Worlds
from liftwise.lifted.translation.sorts import base_type, separate_sorts
from liftwise.lifted.translation.strategies import strategies
from liftwise.limits import Budget
from liftwise.logic.formulas import Atom
from liftwise.logic.problem import Problem

FIRST_ACCURACY = 52
_MOST_ACCURACY = 1 << 22
_ADVICE = "Every formula lifts if it needs at most two variables at a time. Try to restate it so."


class Setting(NamedTuple):
    """What stays the same for all the counts behind one question."""

    exact: bool
    budget: Budget


class CompiledProblem:
    def __init__(
        self,
        problem: Problem,
        setting: Setting,
        targets: Collection[Target] = (),
        pinned: Collection[Object] = (),
        worlds: Worlds | None = None,
    ) -> None:
        self._exact, self._budget = setting.exact, setting.budget
        refusals, tried, work = [], [], Work()
        for strategy in strategies(problem):
            self.encoding = encode(problem, strategy, not worlds, self._budget)
            if (parts := self.encoding.parts) in tried:
                continue
            tried.append(parts)
            self.dropped = self.encoding.drop_demands() if worlds and worlds.relaxed else []
            """Demands for witnesses that a relaxed circuit leaves to its user to check."""
            self.shattering = self._shatter(problem, targets, pinned, worlds)
            self.compiler = Compiler(self.shattering.vocabulary, RULES, self._budget, work)
            try:
                inside = self.compiler.count(
                    self.shattering.theory, self.shattering.relations.values()
                )
            except NotLiftedError as stuck:
                refusals.append(UnansweredError(str(stuck), self._culprit(stuck.theory), _ADVICE))
                continue
            self.root = self.compiler.build.product([self.shattering.outside, inside])
            self._guard_bits = self._bits_at_risk(problem)
            return
        raise refusals[0]

    def _shatter(
        self,
        problem: Problem,
        targets: Collection[Target],
        pinned: Collection[Object],
        worlds: Worlds | None,
    ) -> Shattering:
        if worlds:
            counted = {atom.predicate for tally in self.dropped for _, atom, _ in tally.terms}
            worlds = worlds._replace(marked={*worlds.marked, *counted})
        else:
            problem = separate_sorts(problem, self.encoding)
        pins = [
            (s, name) for kind, name in pinned for s in problem.populations if base_type(s) == kind
        ]
        return Shattering(problem, self.encoding, targets, pins, worlds, self._budget)

    def _bits_at_risk(self, problem: Problem) -> int:
        """An error in the last bit of a weight is multiplied by the number of its groundings."""
        symbols = self.encoding.symbols.values()
        atoms = sum(prod(problem.size(base_type(t)) for t in symbol.types) for symbol in symbols)
        objects = sum(population.size for population in problem.populations.values())
        heaviest = problem.heaviest_weight()
        # The terms of a clause cut cancel, and more bits cost far less than a second pass.
        has_cut = any(step.rule is clause_cut for step in self.compiler.steps.values())
        return 40 + 200 * has_cut + (max(atoms, objects**3) * (heaviest + 1)).bit_length()

    def _culprit(self, theory: Theory) -> Source | None:
        """The rule behind the clause with the most variables."""
        relations = self.shattering.vocabulary.relations
        widest = max(theory.parts, key=lambda part: (len(part.domains), len(part.relations)))
        names = {relations[relation].symbol for relation in widest.relations}
        for part in sorted(self.encoding.parts, key=lambda part: -len(part.variables)):
            if names <= {atom.predicate for atom, _ in part.literals if isinstance(atom, Atom)}:
                return part.source
        return None

    def evaluate(
        self, numbers: Arithmetic, budget: Budget, asked: range = range(0)
    ) -> tuple[Number, Evaluation]:
        shattering = self.shattering
        evaluation = Evaluation(shattering.instance, numbers, budget, asked)
        value = evaluation.value(self.root)
        evaluation.tape.differentiate(value)
        return (value if numbers.keeps_worlds else plain(value)), evaluation

    def precision(self, accuracy: int = FIRST_ACCURACY) -> AbstractContextManager[None]:
        return ctx.workprec(accuracy + self._guard_bits)

    def _zeros(self, asked: range) -> list[bool]:
        try:
            value = self.evaluate(Residues(), self._budget.within(10), asked)[0]
        except UnansweredError:
            value = 1  # More precision may yet show that it is not zero.
        return [lane == 0 for lane in spread(value, len(asked) or 1)]

    def refinements(self, asked: range = range(0)) -> Iterator[tuple[list[Number], Evaluation]]:
        """Certified counts with their derivatives, each twice as precise as the one before.

        There is one count, or one for each value that is `asked` of a floating tally.
        """
        if self._exact:
            value, evaluation = self.evaluate(Rationals(), self._budget, asked)
            yield spread(value, len(asked) or 1), evaluation
            return
        zeros: list[bool] = []
        for attempt in naturals():
            accuracy, start = FIRST_ACCURACY << attempt, time.monotonic()
            with self.precision(accuracy):
                value, evaluation = self.evaluate(Balls(accuracy, attempt > 0), self._budget, asked)
            seconds = time.monotonic() - start
            counts = spread(value, len(asked) or 1)
            if attempt and not zeros and any(not is_certified(c) and c.contains(0) for c in counts):
                zeros = self._zeros(asked)
            counts = [0 if zeros and zeros[i] else count for i, count in enumerate(counts)]
            if all(map(is_certified, counts)):
                yield counts, evaluation
            elif accuracy > _MOST_ACCURACY:
                raise UnansweredError(
                    f"positive and negative terms cancel beyond {accuracy:,} bits of precision",
                    fix="Try smaller sizes with --domain.",
                )
            elif seconds > self._budget.seconds_left:
                raise OutOfTimeError(
                    f"the time limit of {self._budget.limit:g} s is too short for the further "
                    "pass, at a higher precision, that this answer needs",
                    fix="Raise --time-limit, or try smaller sizes with --domain.",
                )

    def count(self) -> Number:
        """A rational, or a ball that is certified or exactly zero."""
        return next(self.refinements())[0][0]
