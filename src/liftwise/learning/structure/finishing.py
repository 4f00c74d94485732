"""Turn the search's result into a fitted model, with the user's own formulas and hard rules.

The likelihood is a product over groups of predicates that share no formula. A group that the
search knows in full keeps the search's weights. The others are fitted by the compiled circuit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from math import inf, isclose
from typing import NamedTuple

import numpy as np
from flint import arb

from liftwise.errors import OutOfTimeError, UnansweredError
from liftwise.learning.fits import Fit, prior_means
from liftwise.learning.likelihood import without_data
from liftwise.learning.newton import Optimum, maximise
from liftwise.learning.structure.assembly import filtered, independent, united
from liftwise.learning.structure.features import Feature, ObjectFeature
from liftwise.learning.structure.fitting import (
    Fitted,
    Prior,
    Setting,
    StructureLikelihood,
    penalty,
)
from liftwise.learning.structure.moments import TooLargeError
from liftwise.learning.structure.scope import Scope
from liftwise.learning.structure.ties import MOST_DIFFERENCED, TiedLikelihood
from liftwise.learning.structure.wording import Wording
from liftwise.learning.training import Training
from liftwise.lifted.counting import CompiledProblem
from liftwise.lifted.counting import Setting as CountSetting
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats
from liftwise.logic.formulas import predicates_in
from liftwise.logic.model import Factor, Rule
from liftwise.logic.problem import Problem

_MOST_COUNTING_SECONDS = 30.0


class _Group(NamedTuple):
    """Some of the user's formulas and some found features, as rules."""

    given: list[int]
    rules: list[Rule]
    ties: Floats
    """Takes a weight for each given formula and found feature to one for each rule."""


class _Result(NamedTuple):
    group: _Group
    optimum: Optimum
    counts: list[float]


class Finisher:
    def __init__(self, training: Training, scope: Scope, setting: Setting) -> None:
        self._training, self._scope, self._budget = training, scope, setting.budget
        # A single pass in arrays is allowed even after the time limit.
        self._setting = setting._replace(budget=Budget(inf, setting.budget.megabytes))
        self._notes: dict[str, None] = {}

    def fit(self, parts: Sequence[Fitted], cut_short: bool) -> Fit:
        scope = self._scope
        bound = [part for part in parts if scope.bound & part.structure.layouts.keys()]
        free = [part for part in parts if scope.bound.isdisjoint(part.structure.layouts)]
        results = [self._free(part, cut_short) for part in free]
        if scope.bound:
            results.append(self._bound(united(independent({}, {}, self._setting.census), bound)))
        return self._together(results, cut_short)

    def _free(self, part: Fitted, is_hurried: bool) -> _Result:
        """The search's own sum is exact. The compiler need only confirm that it can do the same."""
        names = list(part.structure.layouts)
        for simpler in _simplifications(part, set(names)):
            group = self._group([self._scope.units[name] for name in names], simpler)
            try:
                likelihood = StructureLikelihood(simpler.structure, self._setting)
                if not is_hurried and len(simpler.weights) > len(names):
                    logs = likelihood.log_counts(simpler.weights)
                    self._confirm(group, set(names), simpler.weights, logs)
            except (UnansweredError, TooLargeError):
                self._notes["some formulas were dropped to keep the model liftable"] = None
                continue
            weights, deviation = simpler.weights, self._setting.deviation
            optimum = maximise(likelihood, 0 * weights, deviation, weights, self._budget)
            errors = np.sqrt(likelihood.spread(optimum.weights).diagonal())
            value = float(likelihood.by_world(optimum.weights)[0].sum())
            wording = Wording(simpler.structure, self._setting.census)
            counts = [n for feature in simpler.structure.features for n in wording.counts(feature)]
            return _Result(group, optimum._replace(value=value, errors=errors), counts)
        raise UnansweredError("the worlds are too large to search for formulas")

    def _confirm(self, group: _Group, names: set[str], weights: Floats, logs: Floats) -> None:
        """Refuse a model that the compiler would not count quickly, and to the same result."""
        problems = self._problems(group, names)
        largest = int(np.argmax([sum(map(problem.atom_count, names)) for problem in problems]))
        factors = (Factor(1, Fraction(weight)) for weight in group.ties @ weights)
        pairs = zip(problems[largest].rules, factors, strict=True)
        world = replace(problems[largest], rules=tuple(replace(r, factor=f) for r, f in pairs))
        setting = CountSetting(False, self._budget.within(_MOST_COUNTING_SECONDS))
        try:
            count = CompiledProblem(without_data(world), setting).count()
        except OutOfTimeError:
            if self._budget.seconds_left > 0:
                raise
            return
        if not isclose(float(arb(count).log()), logs[largest], rel_tol=1e-9, abs_tol=1e-6):
            raise UnansweredError("the compiled circuit and the search disagree")

    def _bound(self, whole: Fitted) -> _Result:
        names = self._scope.bound | whole.structure.layouts.keys()
        features = enumerate(self._training.features)
        given = [number for number, rule in features if predicates_in(rule.formula) <= names]
        *richer, plainest = _simplifications(whole, self._scope.bound)
        for fitted in richer:
            try:
                return self._pruned(given, fitted, names)
            except UnansweredError:
                self._notes["some formulas were dropped to keep the model liftable"] = None
        return self._compiled(given, plainest, names, self._budget)[0]

    def _pruned(self, given: list[int], fitted: Fitted, names: set[str]) -> _Result:
        """Without the found features that the user's rules make needless."""
        result, likelihood = self._compiled(given, fitted, names, self._share())
        weights, units = result.optimum.weights, len(fitted.structure.layouts)
        if not result.optimum.converged:
            return result
        precision = (
            likelihood.curvature(weights) + np.eye(len(weights)) / self._setting.deviation**2
        )
        spread, needless = np.linalg.inv(precision), set()
        suspects = {
            number: feature
            for number, feature in enumerate(fitted.structure.features[units:], len(given))
            if feature.predicates & self._scope.bound
        }
        while suspects:
            loss, number = min((weights[i] ** 2 / spread[i, i] / 2, i) for i in suspects)
            if loss > penalty(self._setting.census):
                break
            needless.add(suspects.pop(number))
            pull = spread[number] / spread[number, number]
            weights, spread = (
                weights - pull * weights[number],
                spread - np.outer(pull, spread[number]),
            )
        if not needless:
            return result
        is_kept = [True] * len(given) + [
            f not in needless for f in fitted.structure.features[units:]
        ]
        fewer = filtered(fitted, lambda feature: feature not in needless)
        try:
            return self._compiled(given, fewer, names, self._share(), weights[is_kept])[0]
        except UnansweredError:
            return result

    def _share(self) -> Budget:
        """A model whose first pass takes longer than this could never be fitted in time."""
        return self._budget.within(self._budget.seconds_left / 4)

    def _compiled(
        self,
        given: list[int],
        fitted: Fitted,
        names: set[str],
        first_budget: Budget,
        start: Floats | None = None,
    ) -> tuple[_Result, TiedLikelihood]:
        group, deviation = self._group(given, fitted), self._setting.deviation
        count = group.ties.shape[1]
        means = np.pad(prior_means(self._training)[given], (0, count - len(given)))
        # The search's features are the units, which may be among the given, and then the found.
        units = [self._scope.units.get(name) for name in fitted.structure.layouts]
        columns = [given.index(unit) if unit is not None else None for unit in units]
        columns += range(len(given), count)
        carried = np.zeros((count, len(columns)))
        for place, column in enumerate(columns):
            if column is not None:
                carried[column, place] = 1
        start = means + carried @ fitted.weights if start is None else start
        prior = Prior.of(len(given), fitted.structure.features[len(units) :], deviation)
        likelihood = TiedLikelihood(self._problems(group, names), group.ties, prior, first_budget)
        likelihood.at(start)
        likelihood.budget = self._budget
        if count > MOST_DIFFERENCED:
            searched = StructureLikelihood(fitted.structure, self._setting)
            likelihood.guess(carried @ searched.covariances(fitted.weights).sum(0) @ carried.T)
            self._notes["standard errors come from an estimate of the curvature"] = None
        optimum = maximise(likelihood, means, deviation, start, self._budget)
        optimum = optimum._replace(value=optimum.value - prior.at(optimum.weights)[0])
        return _Result(group, optimum, likelihood.expected_counts()), likelihood

    def _group(self, given: list[int], fitted: Fitted) -> _Group:
        wording = Wording(fitted.structure, self._setting.census)
        found = fitted.structure.features[len(fitted.structure.layouts) :]
        worded = [[(self._training.features[number], 1)] for number in given]
        worded += [list(wording.rules(feature)) for feature in found]
        rows = [(rule, column, sign) for column, own in enumerate(worded) for rule, sign in own]
        ties = np.zeros((len(rows), len(worded)))
        for row, (_, column, sign) in enumerate(rows):
            ties[row, column] = sign
        return _Group(given, [rule for rule, _, _ in rows], ties)

    def _problems(self, group: _Group, names: set[str]) -> list[Problem]:
        """The worlds, with only these predicates."""
        problems = []
        for world in self._training._replace(features=tuple(group.rules)).problems():
            kept = {n: p for n, p in world.predicates.items() if n in names or p.computed}
            problem = replace(
                world,
                predicates=kept,
                rules=tuple(r for r in world.rules if predicates_in(r.formula) <= kept.keys()),
                facts={name: table for name, table in world.facts.items() if name in kept},
                closed=world.closed.intersection(kept),
            )
            problems.append(problem)
        return problems

    def _together(self, results: Sequence[_Result], cut_short: bool) -> Fit:
        """The user's formulas come first, in their order."""
        rows: list[tuple[int, Rule, float, float, float]] = []
        for (given, rules, ties), optimum, counts in results:
            places = [*given, *[len(self._training.features)] * (len(rules) - len(given))]
            weights, errors = ties @ optimum.weights, abs(ties) @ optimum.errors
            rows += zip(places, rules, weights, errors, counts, strict=True)
        rows.sort(key=lambda row: row[0])
        optima = [result.optimum for result in results]
        optimum = Optimum(
            np.array([row[2] for row in rows]),
            np.array([row[3] for row in rows]),
            sum(one.value for one in optima),
            sum(one.steps for one in optima),
            all(one.converged for one in optima),
            cut_short or any(one.cut_short for one in optima),
        )
        features, counts = tuple(row[1] for row in rows), [row[4] for row in rows]
        return Fit(features, optimum, counts, notes=tuple(self._notes))


def _simplifications(fitted: Fitted, suspects: set[str]) -> Iterator[Fitted]:
    """The model, and then models with ever fewer found features on these predicates."""
    layouts = fitted.structure.layouts
    units = fitted.structure.features[: len(layouts)]

    def is_elsewhere(feature: Feature) -> bool:
        return suspects.isdisjoint(feature.predicates)

    def is_plain(feature: Feature) -> bool:
        has_rows = any(layouts[name].order for name in feature.predicates)
        return is_elsewhere(feature) or not (isinstance(feature, ObjectFeature) and has_rows)

    def is_local(feature: Feature) -> bool:
        roles = fitted.structure.roles.values()
        return is_elsewhere(feature) or len(feature.predicates.difference(roles)) < 2

    yield fitted
    for test in is_local, is_plain, is_elsewhere, units.__contains__:
        simpler = filtered(fitted, test)
        if len(simpler.weights) < len(fitted.weights):
            yield (fitted := simpler)
