"""Simplify a network by what its hard rules force, and find its variables and components."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import inlined, kernel
from liftwise.ground.network import FALSE, UNKNOWN, Network
from liftwise.logic.arrays import Flags, Integers, grouped, owners


class Simplified(NamedTuple):
    network: Network
    known: Integers
    """For each node that it had before: 1, 0 or UNKNOWN."""


def simplify(network: Network, weighted: Flags) -> Simplified | None:
    """None if no world is possible. Gates stay only if they are asked, hard or `weighted`.

    Each atom must still be a variable of its own.
    """
    known, settled, conflict = _forced(network)[:3]
    if conflict != UNKNOWN:
        return None
    is_gate = np.arange(len(network)) >= network.first_gate
    kept = np.where(is_gate, (weighted | network.asked | (known >= 0)) & ~settled, known < 0)
    _keep_inputs(network.starts, network.inputs, known, kept)
    logs = network.logs.copy()
    logs[2 * np.flatnonzero(known >= 0) + known[known >= 0]] = -np.inf
    kept[0] = True
    atoms = np.ones(kept[1 : network.first_gate].sum(), np.int64)
    small = replace(network, logs=logs).renumbered(np.flatnonzero(kept), atoms, known)
    return Simplified(small, known)


def _forced(network: Network) -> tuple[Integers, Flags, int, Integers]:
    """The known values, the settled gates, a node in conflict, and the gate behind each value."""
    forbidden = np.isinf(network.logs).reshape(-1, 2)
    known = np.where(forbidden[:, 1], 1, np.where(forbidden[:, 0], 0, UNKNOWN))
    settled, reasons = np.zeros(len(network), bool), np.arange(len(network))
    conflict = int(np.append(np.flatnonzero(forbidden.all(axis=1)), UNKNOWN)[0])
    if conflict == UNKNOWN and network.hard.any():
        circuit = network.starts, network.inputs, network.coefficients, network.low, network.high
        starts, order = grouped(network.inputs >> 1, len(network))
        readers = starts, network.readers[order]
        conflict = _propagate(*circuit, *readers, network.tallied, known, settled, reasons)
    return known, settled, conflict, reasons


def conflict_nodes(network: Network) -> list[int]:
    """The nodes through which propagation reaches a contradiction, if it does."""
    known, _, conflict, reasons = _forced(network)
    found, pending = set(), [conflict] * (conflict != UNKNOWN)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            inputs = network.inputs[network.starts[node] : network.starts[node + 1]] >> 1
            pending += [int(reasons[node]), *inputs[known[inputs] != UNKNOWN].tolist()]
    return sorted(found)


@kernel
def _propagate(
    starts: Integers,
    inputs: Integers,
    coefficients: Integers,
    low: Integers,
    high: Integers,
    reader_starts: Integers,
    readers: Integers,
    tallied: Flags,
    known: Integers,
    settled: Flags,
    reasons: Integers,
) -> int:
    """Unit propagation. A gate is `settled` when its value no longer depends on any input."""
    pending = list(range(len(known)))
    is_pending = np.ones(len(known), np.bool_)
    learnt = [0]
    while pending:
        gate = pending.pop()
        is_pending[gate] = False
        if starts[gate] == starts[gate + 1] or settled[gate] or tallied[gate]:
            continue
        least = most = 0
        for entry in range(starts[gate], starts[gate + 1]):
            value = known[inputs[entry] >> 1]
            least += coefficients[entry] * (value == 1 - (inputs[entry] & 1))
            most += coefficients[entry] * (value != inputs[entry] & 1)
        value = _truth(least, most, low[gate], high[gate])
        if value != UNKNOWN:
            if known[gate] == 1 - value:
                return gate
            known[gate], settled[gate] = value, True
            learnt.append(gate)
        elif known[gate] != UNKNOWN:
            for entry in range(starts[gate], starts[gate + 1]):
                node, amount = inputs[entry] >> 1, coefficients[entry]
                for holds in range(2):
                    ends = least + amount * holds, most - amount * (1 - holds)
                    value = _truth(ends[0], ends[1], low[gate], high[gate])
                    if known[node] == UNKNOWN and value == 1 - known[gate]:
                        known[node] = (1 - holds) ^ (inputs[entry] & 1)
                        reasons[node] = gate
                        learnt.append(node)
        while learnt:
            node = learnt.pop()
            for entry in range(reader_starts[node] - 1, reader_starts[node + 1]):
                other = node if entry < reader_starts[node] else readers[entry]
                if not is_pending[other]:
                    is_pending[other] = True
                    pending.append(other)
    return UNKNOWN


@inlined
def _truth(least: int, most: int, low: int, high: int) -> int:
    if most < low or least > high:
        return 0
    return 1 if low <= least and most <= high else UNKNOWN


@kernel
def _keep_inputs(starts: Integers, inputs: Integers, known: Integers, kept: Flags) -> None:
    for gate in range(len(kept) - 1, 0, -1):
        for entry in range(starts[gate], starts[gate + 1] if kept[gate] else 0):
            kept[inputs[entry] >> 1] |= known[inputs[entry] >> 1] == UNKNOWN


def with_variables(network: Network) -> Network:
    """Make one variable of each set of atoms that a gate says exactly one of."""
    is_plain = (network.inputs & 1 == 0) & (network.inputs < 2 * network.first_gate)
    plain = np.bincount(network.readers[is_plain], minlength=len(network))
    says_one = (network.low == 1) & (network.high == 1) & np.isinf(network.logs[1::2])
    candidates = np.flatnonzero(says_one & (plain == network.totals) & (plain > 1))
    if not len(candidates):
        return network
    leaders, known = np.arange(network.first_gate), np.full(len(network), UNKNOWN)
    _claim(network.starts, network.inputs, candidates, leaders, known)
    atoms = np.argsort(leaders, kind="stable")
    gates = network.first_gate + np.flatnonzero(known[network.first_gate :] == UNKNOWN)
    counts = np.bincount(leaders)[1:]
    return network.renumbered(np.concatenate([atoms, gates]), counts[counts > 0], known)


@kernel
def _claim(
    starts: Integers, inputs: Integers, gates: Integers, leaders: Integers, known: Integers
) -> None:
    taken = np.zeros(len(leaders), np.bool_)
    for gate in gates:
        literals = inputs[starts[gate] : starts[gate + 1]]
        is_free = True
        for literal in literals:
            is_free &= not taken[literal >> 1]
        for literal in literals[: len(literals) * is_free]:
            taken[literal >> 1], leaders[literal >> 1], known[gate] = True, literals[0] >> 1, 1


def components(network: Network) -> Integers:
    """For each node, the first node of its component."""
    leaders = np.arange(len(network))
    leaders[1 : network.first_gate] = network.variables[owners(network.variables)]
    for nodes in (rule.nodes() for rule in network.lazy):
        unite(leaders, nodes[1:], nodes[:-1])
    unite(leaders, network.readers, network.inputs >> 1)
    return leaders


@kernel
def unite(leaders: Integers, firsts: Integers, seconds: Integers) -> None:
    """Union-find, in which each item ends up pointing at the least of its set."""
    for link in range(len(firsts)):
        one, other = firsts[link], seconds[link]
        while leaders[one] != leaders[other]:
            if leaders[one] < leaders[other]:
                one, other = other, one
            above = leaders[one]
            leaders[one] = leaders[other]
            one = above
    for item in range(len(leaders)):
        leaders[item] = leaders[leaders[item]]


def evaluate(network: Network, world: Integers) -> None:
    """Fill in the gates of a world, which holds 1 or 0 for each node."""
    world[FALSE >> 1] = 1
    circuit = network.starts, network.inputs, network.coefficients, network.low, network.high
    _evaluate(*circuit, network.first_gate, world)


@kernel
def _evaluate(
    starts: Integers,
    inputs: Integers,
    coefficients: Integers,
    low: Integers,
    high: Integers,
    first_gate: int,
    world: Integers,
) -> None:
    for gate in range(first_gate, len(world)):
        total = 0
        for entry in range(starts[gate], starts[gate + 1]):
            total += coefficients[entry] * (world[inputs[entry] >> 1] ^ (inputs[entry] & 1))
        world[gate] = low[gate] <= total <= high[gate]
