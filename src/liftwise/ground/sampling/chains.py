"""Chains on a network: start them far apart in possible worlds, then estimate, draw or anneal."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from operator import methodcaller

import numpy as np

from liftwise.errors import UnansweredError
from liftwise.ground.best.program import any_world, best_world
from liftwise.ground.network import Network
from liftwise.ground.sampling import flips, moves
from liftwise.ground.sampling.census import Census, take_census
from liftwise.ground.sampling.convergence import Runner, group_count
from liftwise.ground.sampling.draws import streams
from liftwise.ground.sampling.lazy import LazyRules, true_groundings
from liftwise.ground.sampling.vectors import ALL, LANES
from liftwise.ground.sampling.wiring import HEAVY, Ties, Wiring, rewire, wire
from liftwise.ground.structure import evaluate
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers

_SEARCH_ROUNDS = 5  # Of doubling length, before the integer program is asked for starts.
_SOLVED_STARTS = 8
_COOLINGS = (1, 8, 64)  # Sweeps at each temperature.
_BITS = np.arange(LANES)


def _zeros(shape: int | tuple[int, int]) -> Integers:
    return np.zeros(shape, np.int64)


class _Group:
    def __init__(
        self,
        network: Network,
        wired: tuple[Wiring, Ties, LazyRules],
        empty: Integers,
        random: np.random.Generator,
    ) -> None:
        self._net, self._ties, self._lazy = net, _, lazy = wired
        truths = np.stack([empty, 1 - empty], axis=1).ravel()
        sums = network.sums(truths)
        options, rows = max(np.diff(net.variables).max(initial=2), 2), len(net.gates)
        outcomes = network.first_gate + rows + network.slots[-1] - network.slots[0]
        self._chains = flips.Chains(
            state=truths * ALL,
            sums=np.repeat(sums[net.gates, None], LANES, axis=1).astype(float),
            random=streams(random),
            estimates=np.zeros((outcomes, LANES)),
            scores=np.zeros((options, 3, LANES)),
            logs=np.zeros((options, LANES)),
            picks=_zeros(options),
            counts=np.zeros(LANES),
            scratch=_zeros((2, max(lazy.sizes.max(initial=1), lazy.sizes.shape[1]))),
            pending=_zeros(rows),
            is_pending=_zeros(rows),
            window=_zeros(len(self._ties.tied)),
            saved=_zeros(network.first_gate),
        )
        self.cold = 1.0

    def run(self, sweeps: int, effort: int) -> None:
        # Joint moves are dear, so there are few until the chains show that they need them.
        tied = len(self._ties.tied)
        count = -(-tied * 2 ** min(effort, 6) // 128) if tied > 1 else 0
        wired = self._net, self._ties, self._lazy, self._chains
        moves.sweep(*wired, sweeps, count, 2 ** min(effort, 6) // 2, self.cold)

    def tie(self, ties: Ties) -> None:
        self._ties, self._chains = ties, self._chains._replace(window=_zeros(len(ties.tied)))

    def counts(self, census: Census) -> Floats:
        counts = np.zeros((census.size, LANES))
        take_census(census, self._lazy, self._chains.state, counts)
        return counts

    def clear(self) -> None:
        self._chains.estimates[:] = 0

    def moments(self) -> Floats:
        totals = self._chains.estimates
        return np.stack([totals.sum(axis=1), np.einsum("ij,ij->i", totals, totals)])

    def load(self, atoms: Integers) -> None:
        """A row for each lane."""
        masks = np.zeros(atoms.shape[1], np.int64)
        for lane, row in enumerate(atoms):
            masks |= row.astype(np.int64) << lane
        flips.put_all(self._net, self._lazy, self._chains, masks)

    def atoms(self) -> Integers:
        masks = self._chains.state[: 2 * self._net.variables[-1] : 2]
        return np.stack([(masks >> lane & 1).astype(np.int8) for lane in _BITS])

    def scores(self) -> Floats:
        """By row and lane, over the world in which every atom is false."""
        flips.score_worlds(self._net, self._lazy, self._chains)
        scores: Floats = -self._chains.scores[0]
        return scores


class NetworkChains:
    def __init__(self, network: Network, random: np.random.Generator, budget: Budget) -> None:
        self._network, self._random, self._budget = network, random, budget
        network.check_weights()
        visits = sum(
            len(rule.tables) ** 2 * np.prod(rule.sizes, dtype=float) for rule in network.lazy
        )
        budget.forecast(visits / 50, "sampling with rules that have so many groundings")
        wired, self._empty = wire(network), np.zeros(len(network), np.int64)
        evaluate(network, self._empty)
        self.wiring, self._gates = wired[0], wired[0].gates
        size = 8 * LANES * (network.first_gate + 2 * len(self._gates)) + 16 * len(network)
        self._groups = [
            _Group(network, wired, self._empty, random) for _ in range(group_count(size, budget))
        ]
        self.runner = Runner(self._groups, len(self.outcomes()), budget)
        self.scatter()

    def scatter(self) -> None:
        for group in self._groups:
            group.load(self._scattered())

    def _scattered(self) -> Integers:
        """From nearly all false to nearly all true: all predicates alike, or each its own way."""
        firsts, counts = self._network.variables[:-1], np.diff(self._network.variables)
        families = np.searchsorted(self._network.families, self._network.origin[firsts], "right")
        atoms = np.zeros((LANES, self._network.first_gate), np.int8)
        for lane, (row, bias) in enumerate(zip(atoms, np.linspace(0, 1, LANES), strict=True)):
            own = self._random.beta(0.2, 0.2, families.max(initial=0) + 1)[families]
            is_biased = self._random.random(len(counts)) < (own if lane % 3 == 2 else bias)
            favourite = self._random.integers(2**31) % counts
            values = np.where(is_biased, favourite, self._random.integers(counts))
            row[firsts + values] = is_biased | (counts > 1)
        return atoms

    def _scores(self) -> Floats:
        return np.concatenate([group.scores() for group in self._groups], axis=1)

    def atoms(self) -> Integers:
        """A row for each chain."""
        return np.concatenate([group.atoms() for group in self._groups])

    def spread(self, starts: Integers) -> None:
        """Deal some rows of atoms out to the chains."""
        for number, group in enumerate(self._groups):
            group.load(starts[(number * LANES + _BITS) % len(starts)])

    def start(self) -> bool:
        """Bring every chain to a world that keeps all hard rules. False if there is none."""
        if not self.make_possible():
            return False
        self._visit_peak()
        return True

    def _visit_peak(self) -> None:
        """Hard and heavy gates can hide a narrow peak from every random start.

        Some chains begin where the heavy weights are best served, so that they either carry the
        others there or are seen to disagree with them.
        """
        network = self._network
        is_heavy = abs(network.gains) > HEAVY
        if is_heavy[network.first_gate :].any():
            lazy = tuple(rule for rule in network.lazy if rule.log < -HEAVY)
            heavy = replace(
                network, logs=np.where(np.repeat(is_heavy, 2), network.logs, 0), lazy=lazy
            )
            with suppress(UnansweredError):
                peak = best_world(heavy, self._budget.within(self._budget.seconds / 20)).world
                if peak is not None:
                    starts = self.atoms()
                    starts[3::8] = peak[: network.first_gate]
                    self.spread(starts)

    def make_possible(self) -> bool:
        network = self._network
        hard = [rule for rule in network.lazy if np.isinf(rule.log)]
        if not (hard or network.hard.any()):
            return True
        broken = np.isinf(network.logs[2 * np.arange(len(network)) + 1 - self._empty]).sum()
        broken += sum(true_groundings(rule, self._empty)[0] for rule in hard)
        for effort in range(_SEARCH_ROUNDS):
            self.runner.effort = effort + 2
            self.runner.run(2 << effort)
            if (is_possible := self._scores()[flips.BROKEN] + broken == 0).all():
                return True
        # Chains that are stuck must be seen to disagree, so they need many different starts.
        starts = list(self.atoms()[is_possible])
        for _ in range(_SOLVED_STARTS - len(starts)):
            if (world := any_world(network, self._budget, self._random)) is None:
                return False
            starts.append(world[: network.first_gate])
        self.spread(np.stack(starts))
        return True

    def reweigh(self, network: Network) -> None:
        """Go on from the same worlds, under a network that differs only in its soft weights."""
        self._network, ties = network, rewire(self.wiring, network)
        for group in self._groups:
            group.tie(ties)

    def counts(self, census: Census) -> Floats:
        """By chain and rule."""
        return np.concatenate(self.runner.on_all(methodcaller("counts", census)), axis=1).T

    def outcomes(self) -> Integers:
        """The outcome of the network that each estimate is of."""
        network = self._network
        nodes = np.concatenate([np.arange(network.first_gate), self._gates])
        return np.concatenate([2 * nodes, np.arange(network.slots[0], network.slots[-1])])

    def draws(self) -> Iterator[Integers]:
        """Endless worlds. A chain runs between draws for as long as it took to forget its start."""
        self.runner.warm_up()
        while self.runner.run(self.runner.warm_up_sweeps):
            yield from self.atoms()
        raise UnansweredError(
            f"the time limit of {self._budget.limit:g} s ran out while drawing worlds",
            fix="Raise --time-limit, or ask for fewer.",
        )

    def annealed(self) -> Iterator[Integers]:
        """The best world at the end of each of some ever slower coolings."""
        self.runner.effort, has_time = 4, True
        for sweeps in _COOLINGS:
            for cold in [*np.geomspace(0.5, 20, 15).tolist(), 1e9]:
                for group in self._groups:
                    group.cold = cold
                has_time = has_time and self.runner.run(sweeps)
            self.runner.on_all(lambda group: group.run(2, 0))
            world = np.zeros(len(self._network), np.int64)
            world[: self._network.first_gate] = self.atoms()[self._scores()[flips.CAPPED].argmax()]
            evaluate(self._network, world)
            yield world
            if not has_time:
                break
