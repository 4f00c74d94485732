"""The probabilities of the asked nodes, each by the method of its component."""

from typing import Any

import numpy as np

from liftwise.arithmetic import Number
from liftwise.arithmetic.certification import certified
from liftwise.arithmetic.rounding import ratio
from liftwise.ground.answers import Chances, probabilities, relative_errors
from liftwise.ground.counting import exact_part
from liftwise.ground.network import UNKNOWN, Network, both_literals
from liftwise.ground.solver import Solver
from liftwise.logic.arrays import Floats, Integers

WANTED_ERROR = 1e-12
"""Where doubles cannot prove this relative error, balls are used if they take under a second."""
WORST_ERROR = 1e-8
"""Beyond this, balls are used however long they take."""


class Marginals:
    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self.chances = Chances(2 * len(solver.grounding.network), solver.request.exact)
        self.fields: dict[str, Any] = {"method": "ground"}
        """Of the result."""
        self._is_precise = solver.request.exact or solver.is_signed

    def find(self) -> bool:
        """False if the count is zero."""
        solver = self._solver
        if not solver.parts:
            return False
        solver.check_exact()
        if solver.is_signed and exact_part(solver) == 0:
            return False
        nodes = np.flatnonzero(solver.parts.known != UNKNOWN)
        self.chances.set_certain(2 * nodes + 1 - solver.parts.known[nodes])
        self._lone(solver.parts.lone[solver.grounding.network.asked[solver.parts.lone]])
        if solver.request.method in ("mcmc", "bp"):
            self.fields = {"method": solver.request.method, "exact": False}
        return self._narrow() and self._wide()

    def _lone(self, atoms: Integers) -> None:
        solver, literals = self._solver, both_literals(atoms)
        logs = solver.grounding.network.logs[literals]
        bounds = 2.0**-52 * (solver.weights.term_counts[atoms] + 4) * (1 - logs.sum(axis=1))
        self.chances.logs[literals] = logs = -np.logaddexp(0, logs[:, ::-1] - logs)
        self.chances.errors[literals] = relative_errors(logs, bounds[:, None])
        doubtful = self._is_precise | (bounds > WANTED_ERROR)
        if solver.weights.term_counts[atoms[doubtful]].sum() > 200_000:
            doubtful = self._is_precise | (bounds > WORST_ERROR)
        if doubtful.any():
            weights = certified(
                lambda numbers: _with_totals(solver.lone_weights(atoms[doubtful], numbers)),
                solver.request.exact,
                solver.weights.guard_bits,
            )
            self._set_ratios(literals[doubtful].ravel(), weights)

    def _set_ratios(self, literals: Integers, weights: Any) -> None:
        """Each node has the weights of its two literals, and their sum."""
        for row, literal in enumerate(literals.tolist()):
            own, total = weights[row + row // 2], weights[row // 2 * 3 + 2]
            self.chances.numbers[literal] = ratio(own, total)

    def _narrow(self) -> bool:
        solver, narrow = self._solver, self._solver.narrow
        if not narrow:
            return True
        if not self._is_precise:
            from liftwise.ground.exact.precise import seconds_for

            elimination = narrow.elimination(solver.budget)
            if elimination.log_total == -np.inf:
                return False
            network, errors = narrow.network, narrow.errors(elimination)
            worst = errors[1:][network.asked[1:]].max(initial=0)
            is_cheap = 4 * seconds_for(narrow.ordering.plan) < 1
            if worst <= (WANTED_ERROR if is_cheap else WORST_ERROR):
                logs = narrow.graph.outcome_logs(elimination.beliefs())
                repeats = np.diff(network.slots)
                bounds = np.append(
                    np.repeat(errors, 2), np.repeat(errors[network.tallied], repeats)
                )
                self._set(network, logs, relative_errors(logs, bounds))
                return True
        return self._narrow_precisely()

    def _narrow_precisely(self) -> bool:
        solver, narrow = self._solver, self._solver.narrow
        assert narrow
        network = narrow.network
        nodes = network.origin[1:][network.asked[1:] & ~network.tallied[1:]]
        ends = network.slots - network.slots[0] + 2 * len(nodes)

        def evaluate(numbers: Any) -> list[Number]:
            elimination = narrow.precise(numbers, solver.budget)
            weights = narrow.outcome_weights(elimination)
            found = _with_totals(weights[: ends[0]])
            for start, stop in zip(ends, ends[1:], strict=False):  # noqa: RUF007
                found += [*weights[start:stop], sum(weights[start:stop])]
            return [*found, *elimination.totals]

        weights = list(certified(evaluate, solver.request.exact, solver.weights.guard_bits))
        used = 3 * len(nodes)
        if any(total == 0 for total in weights[used + ends[-1] - ends[0] + len(ends) - 1 :]):
            return False
        self._set_ratios(both_literals(nodes).ravel(), weights)
        for gate in np.flatnonzero(network.tallied):
            *sums, total = weights[used : (used := used + network.totals[gate] + 2)]
            chances = (self.chances.rounded(ratio(weight, total)) for weight in sums)
            self.chances.tallies[network.origin[gate]] = dict(
                enumerate(chances, -int(network.low[gate]))
            )
        return True

    def _set(self, network: Network, logs: Floats, errors: Floats) -> None:
        """From the outcomes of a part."""
        nodes = np.flatnonzero(network.asked[1:] & ~network.hard[1:]) + 1
        own, first = both_literals(nodes), both_literals(network.origin[nodes])
        self.chances.logs[first], self.chances.errors[first] = logs[own], errors[own]
        for number, gate in enumerate(np.flatnonzero(network.tallied)):
            sums = slice(*network.slots[number:][:2])
            chances = enumerate(probabilities(logs[sums], errors[sums]), -int(network.low[gate]))
            self.chances.tallies[network.origin[gate]] = dict(chances)

    def _wide(self) -> bool:
        solver = self._solver
        if not solver.wide:
            return True
        from liftwise.ground.best.program import any_world
        from liftwise.ground.structure import components

        # Other components change no answer, so long as they have a world at all.
        leaders = components(solver.wide)
        is_asked = np.bincount(leaders, solver.wide.asked)[leaders] > 0
        is_asked[0] = False
        unchecked = solver.wide if solver.request.method == "bp" else solver.wide.part(~is_asked)
        if any_world(unchecked, solver.budget) is None:
            return False
        if not is_asked.any():
            return True
        network = solver.wide.part(is_asked)
        return self._propagate(network) if solver.request.method == "bp" else self._sample(network)

    def _propagate(self, network: Network) -> bool:
        from liftwise.ground.propagation import propagate_on

        graph, found = propagate_on(network, self._solver.budget)
        logs = graph.outcome_logs(found.beliefs)
        self._set(network, logs, np.full(len(logs), np.nan))
        self.fields["diagnostics"] = found.report
        return True

    def _sample(self, network: Network) -> bool:
        from liftwise.ground.sampling.chains import NetworkChains

        solver = self._solver
        chains = NetworkChains(network, solver.random, solver.budget)
        if not chains.start():
            return False
        outcomes = chains.outcomes()
        is_literal = outcomes < 2 * len(network)
        asked = ~is_literal | network.asked[outcomes // 2 * is_literal]
        summary, cut_short = chains.runner.estimate(asked, solver.request.accuracy)
        means, errors = np.zeros((2, network.slots[-1]))
        means[outcomes], errors[outcomes] = summary.means, summary.errors
        false = outcomes[is_literal] + 1
        means[false], errors[false] = 1 - means[false - 1], errors[false - 1]
        with np.errstate(divide="ignore"):
            self._set(network, np.log(means), errors)
        self.fields = {"method": "mcmc", "exact": False, "cut_short": cut_short}
        self.fields["diagnostics"] = solver.shares() | chains.runner.report(summary)
        return True


def _with_totals(weights: list[Number]) -> list[Number]:
    pairs = zip(weights[::2], weights[1::2], strict=True)
    return [number for true, false in pairs for number in (true, false, true + false)]
