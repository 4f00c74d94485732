"""Learn formulas: lay out each relation, choose the roles, and then join the relations up.

Given the roles, relations are nearly independent. So each is first studied alone, in every
layout, which is cheap and parallel. Only the best layouts meet in one model.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from math import inf
from typing import NamedTuple

from liftwise.errors import OutOfTimeError
from liftwise.learning.fits import Fit
from liftwise.learning.structure.assembly import independent, separated, united
from liftwise.learning.structure.candidates import joint_families, layouts, openings, own_families
from liftwise.learning.structure.census import Census
from liftwise.learning.structure.features import Layout, PairFeature, Structure
from liftwise.learning.structure.finishing import Finisher
from liftwise.learning.structure.fitting import Fitted, Setting, fit
from liftwise.learning.structure.growth import growth, removals
from liftwise.learning.structure.moments import TooLargeError
from liftwise.learning.structure.scope import Scope, scope_of
from liftwise.learning.structure.workers import Workers
from liftwise.learning.training import Training

_SEARCH_SHARE = 0.85
"""Of the time limit. It is halved where the compiled circuit must then fit the user's rules."""
_LAYOUT_SHARE = 0.6  # Of the search, so that the relations are joined even if time is short.
_SECONDS_AFTER_INTERRUPT = 10.0
_MOST_ROLE_TRIALS = 6
_MOST_ROLE_COUNTS = 5000
"""For a second role: the terms of the sum over how many objects have each."""


class _Plan(NamedTuple):
    """The best structure found for each relation, or group of relations, under some roles."""

    roles: dict[str, str]
    parts: dict[tuple[str, ...], Fitted]
    """Each with what it adds to the score of the roles alone."""

    @property
    def chosen(self) -> list[Fitted]:
        taken, chosen = set[str](), []
        for names in sorted(self.parts, key=lambda names: -self._surplus(names)):
            if taken.isdisjoint(names):
                taken.update(names)
                chosen.append(self.parts[names])
        return chosen

    @property
    def score(self) -> float:
        return sum(part.score for part in self.chosen)

    def _surplus(self, names: tuple[str, ...]) -> float:
        alone = (self.parts.get((name,)) for name in names)
        return self.parts[names].score - sum(part.score for part in alone if part)


def learn_structure(training: Training) -> Fit:
    """At the time limit, or on Ctrl-C, the best model so far."""
    budget, worlds = training.request.budget, training.problems()
    scope = scope_of(training, worlds)
    census = Census(worlds, scope.searched, training.model.types)
    seconds = budget.seconds_left * _SEARCH_SHARE / (2 if scope.bound else 1)
    setting = Setting(census, training.deviation, budget)
    search, cut_short = _Search(census, scope), False
    stages = (
        (search.lay_out, budget.within(seconds * _LAYOUT_SHARE)),
        (search.join, budget.within(seconds)),
    )
    try:
        for stage, share in stages:
            try:
                with Workers(setting._replace(budget=share)) as workers:
                    stage(workers)
            except OutOfTimeError:
                cut_short = True
    except KeyboardInterrupt:
        cut_short, budget = True, budget.within(_SECONDS_AFTER_INTERRUPT)
    return Finisher(training, scope, setting._replace(budget=budget)).fit(search.best(), cut_short)


class _Search:
    def __init__(self, census: Census, scope: Scope) -> None:
        self._census, self._scope = census, scope
        self._unary = [name for name, types in census.types.items() if len(types) == 1]
        self._relations = [name for name in census.types if name not in self._unary]
        self._plan = _Plan({}, {})
        self._joined: dict[int, Fitted] = {}
        self._trimmed: dict[int, Fitted] = {}

    def best(self) -> list[Fitted]:
        """The whole model so far, in groups of predicates that share no formula."""
        groups = [self._joined.get(i, group) for i, group in enumerate(self._groups())]
        base = independent(dict.fromkeys(self._unary, Layout()), self._plan.roles, self._census)
        parts = separated(united(base, groups), self._census)
        return [self._trimmed.get(number, part) for number, part in enumerate(parts)]

    def lay_out(self, workers: Workers) -> None:
        self._try(self._plan, {}, workers)
        roles = self._roles()
        while roles:
            before = self._plan
            for role in roles:
                self._try(before, role, workers)
            if self._plan is before:
                break
            roles = [role for role in roles if self._can_add(role, self._plan.roles)]

    def join(self, workers: Workers) -> None:
        tasks = [(group,) for group in self._groups()]
        self._joined.update(workers.results(_joined_up, tasks, "joining the relations"))
        tasks = [(part,) for part in self.best()]
        self._trimmed.update(workers.results(_trimmed, tasks, "dropping needless formulas"))

    def _roles(self) -> list[dict[str, str]]:
        """The unary predicates that best tell apart the objects in some relation."""
        census = self._census
        strengths = {name: census.selectivity(name) for name in self._unary}
        ranked = sorted(filter(strengths.get, strengths), key=lambda name: -strengths[name])
        return [{census.types[name][0]: name} for name in ranked[:_MOST_ROLE_TRIALS]]

    def _can_add(self, role: Mapping[str, str], roles: Mapping[str, str]) -> bool:
        terms = 1
        for kind in [*role, *roles]:
            terms *= int(self._census.sizes[kind].max()) + 1
        return len(roles) < 2 and role.keys().isdisjoint(roles) and terms <= _MOST_ROLE_COUNTS

    def _try(self, before: _Plan, role: dict[str, str], workers: Workers) -> None:
        """With one more role, for which the relations on its type are studied again."""
        plan = _Plan({**before.roles, **role}, dict(before.parts))
        trials = [
            (trial, plan.roles)
            for trial in self._trials(plan.roles)
            if not role or role.keys() & self._census.types[next(iter(trial))]
        ]
        found: dict[int, Fitted] = {}
        task = f"studying each relation{''.join(f' by {name}' for name in role.values())}"
        try:
            found.update(workers.results(_studied, trials, task))
        finally:
            for number, part in sorted(found.items()):
                rival = plan.parts.get(names := tuple(trials[number][0]))
                if rival is None or part.score > rival.score:
                    plan.parts[names] = part
            if not role or plan.score > self._plan.score:
                self._plan = plan

    def _trials(self, roles: dict[str, str]) -> Iterator[dict[str, Layout]]:
        census = self._census
        for name in self._relations:
            # The user's rules are most likely to lift beside formulas that count nothing.
            is_bound = name in self._scope.bound and name not in census.functional
            yield from (
                {name: one} for one in ([Layout()] if is_bound else layouts(name, census, roles))
            )
        binary = [n for n in self._relations if len(census.types[n]) == 2]
        for first, second in combinations((n for n in binary if n not in census.functional), 2):
            if census.types[first] == census.types[second] and self._overlap(first, second):
                yield {first: Layout(), second: Layout()}

    def _overlap(self, first: str, second: str) -> bool:
        """Whether a good part of the rarer relation's pairs are in the other too."""
        census = self._census
        structure = Structure({}, {}, ())
        directions = (False, True)[: 1 + (len(set(census.types[first])) == 1)]
        features = (PairFeature(((first, False), (second, back))) for back in directions)
        shared = max(census.counts(feature, structure).sum() for feature in features)
        return bool(4 * shared > min(len(census.atoms[first]), len(census.atoms[second])))

    def _groups(self) -> list[Fitted]:
        """For each type, the predicates that it owns, with the roles that they see."""
        census, parts = self._census, self._plan.chosen
        done = {name for part in parts for name in part.structure.layouts}
        for name in self._relations:
            if name not in done:
                parts.append(independent({name: next(layouts(name, census, {}))}, {}, census))
        groups = []
        for kind in census.sizes:
            owned = [part for part in parts if _owner(part.structure, census) == kind]
            roles = {k: role for part in owned for k, role in part.structure.roles.items()}
            unary = [n for n in self._unary if census.types[n] == (kind,) or n in roles.values()]
            if owned or unary:
                base = independent(dict.fromkeys(unary, Layout()), roles, census)
                groups.append(united(base, owned))
        return groups


def _owner(structure: Structure, census: Census) -> str:
    """Of the relation that a part was made for, which comes after the roles."""
    name, layout = list(structure.layouts.items())[-1]
    return census.types[name][layout.order[0] if layout.order else 0]


def _studied(
    setting: Setting, trial: dict[str, Layout], roles: Mapping[str, str]
) -> Iterator[Fitted]:
    """Some relations in given layouts, with the roles of their types."""
    census = setting.census
    roles = {kind: role for kind, role in roles.items() if kind in census.types[next(iter(trial))]}
    unary = dict.fromkeys(roles.values(), Layout())
    with suppress(TooLargeError):
        base = fit(*independent(unary, roles, census)[:2], setting).score if roles else 0
        start = fit(*independent(unary | trial, roles, census)[:2], setting)
        families, best = list(own_families(start.structure, census)), -inf
        for steps in openings(start.structure, census):
            first = fit(start.structure.adding(*steps), start.weights, setting)
            for fitted in growth(first, families, setting):
                if fitted.score > best:
                    best = fitted.score
                    yield fitted._replace(score=best - base)


def _joined_up(setting: Setting, part: Fitted) -> Iterator[Fitted]:
    structure, census = part.structure, setting.census
    with suppress(TooLargeError):
        families = [*own_families(structure, census), *joint_families(structure, census)]
        yield from growth(fit(structure, part.weights, setting), families, setting)


def _trimmed(setting: Setting, part: Fitted) -> Iterator[Fitted]:
    with suppress(TooLargeError):
        yield (part := fit(part.structure, part.weights, setting))
        yield from removals(part, setting)
