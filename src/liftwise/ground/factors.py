"""A network as small tables over variables, for elimination and belief propagation.

A gate that others read gets a variable for its truth. A wide gate becomes a chain of counters,
each of which stops at the first value beyond which nothing changes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import add_logs, advance, inlined, kernel
from liftwise.ground.network import FALSE, TRUE, Network
from liftwise.logic.arrays import Flags, Floats, Integers, distinct_rows, owners, starts_of

_WIDTH = 4  # The most inputs of one check.
# A check is a row of integers: for each input a variable, the value at which it counts and its
# amount; then these.
_VARIABLE, _VALUE, _AMOUNT = 0, _WIDTH + 1, 2 * _WIDTH + 1
_OUTPUT = _WIDTH  # The variable that holds the result, or -1 if the result only has a weight.
_BASE, _LOW, _HIGH, _NODE = range(3 * _WIDTH + 1, 3 * _WIDTH + 5)
_COUNTER = -1  # As a value, an input counts as many times as its value. As a node, so the output.


class Scopes(NamedTuple):
    """The variables of some tables. In a table, the first variable changes fastest."""

    sizes: Integers
    """Of every variable."""
    starts: Integers
    variables: Integers

    def entries(self) -> Floats:
        logs = np.bincount(owners(self.starts), np.log2(self.sizes[self.variables]))
        return np.exp2(np.pad(logs, (0, len(self.starts) - 1 - len(logs)))).round()

    def offsets(self) -> Integers:
        return starts_of(self.entries().astype(np.int64))


class FactorGraph:
    def __init__(self, network: Network, weighted: Flags) -> None:
        self.network = network
        atoms, counts = owners(network.variables), np.diff(network.variables)
        self.variable_of = np.full(len(network), -1)
        """The variable of each node that has one."""
        self.value_of = np.ones(len(network), np.int64)
        """The value of that variable at which the node is true."""
        self.variable_of[1 : network.first_gate] = atoms
        places = np.arange(1, network.first_gate) - network.variables[atoms]
        self.value_of[1 : network.first_gate] = np.where(counts[atoms] > 1, places, 1)
        is_read = network.asked.copy()
        is_read[network.inputs >> 1] = True
        circuit = network.starts, network.inputs, network.coefficients, network.low, network.high
        flags = is_read, network.tallied, weighted | network.hard
        self._checks, sizes = _checks(
            *circuit, *flags, np.maximum(counts, 2), self.variable_of, self.value_of
        )
        scopes = np.sort(self._checks[:, : _WIDTH + 1], axis=1)
        scopes[:, :-1][scopes[:, :-1] == scopes[:, 1:]] = -1
        scopes.sort(axis=1)
        firsts, self.table_of = distinct_rows(list(scopes.T), len(scopes))
        scopes = scopes[firsts]
        self.scopes = Scopes(sizes, starts_of((scopes >= 0).sum(axis=1)), scopes[scopes >= 0])

    @cached_property
    def value_starts(self) -> Integers:
        """Where each variable's values start in a flat list of beliefs."""
        return starts_of(self.scopes.sizes)

    def log_tables(self) -> Floats:
        offsets = self.scopes.offsets()
        tables = np.zeros(offsets[-1])
        _add_checks(self._checks, self.table_of, *self.scopes, offsets, self.network.logs, tables)
        return tables

    def literal_table(self, check: int, size: int, identity: Floats) -> Integers:
        """For each entry of one check's table, the literal whose weight it takes."""
        table, rows = np.zeros(size), slice(check, check + 1)
        offsets = identity[:0].astype(np.int64)
        _add_checks(self._checks[rows], self.table_of[rows], *self.scopes, offsets, identity, table)
        return table.astype(np.int64)

    def outcome_logs(self, beliefs: Floats) -> Floats:
        """From the log probability of each value of each variable to that of each outcome."""
        logs = np.zeros(2 * len(self.network))
        _literal_logs(self.variable_of, self.value_of, self.value_starts, beliefs, logs)
        tallies = self.variable_of[self.network.tallied]
        ends = zip(self.value_starts[tallies], self.value_starts[tallies + 1], strict=True)
        return np.concatenate([logs, *(beliefs[start:stop] for start, stop in ends)])

    def atoms(self, values: Integers) -> Integers:
        """The truth of the constant and the atoms, from the values of the variables."""
        atoms = slice(self.network.first_gate)
        return np.where(values[self.variable_of[atoms]] == self.value_of[atoms], 1, 0)


@kernel
def _checks(
    starts: Integers,
    inputs: Integers,
    coefficients: Integers,
    low: Integers,
    high: Integers,
    is_read: Flags,
    tallied: Flags,
    weighted: Flags,
    own_sizes: Integers,
    variable_of: Integers,
    value_of: Integers,
) -> tuple[Integers, Integers]:
    rows = 0
    for node in range(1, len(low)):
        length = starts[node + 1] - starts[node]
        rows += 1 + is_read[node] + (length if length > _WIDTH or tallied[node] else 0)
    checks, used = np.zeros((rows, _NODE + 1), np.int64), 0
    checks[:, : _WIDTH + 1] = -1
    sizes = [size for size in own_sizes]  # noqa: C416
    for node in range(1, len(low)):
        if variable_of[node] < 0:
            first, stop = starts[node], starts[node + 1]
            total = coefficients[first:stop].sum()
            least, most, flip = max(low[node], 0), min(high[node], total), 0
            cap = total if tallied[node] else most + 1 if most < total else least
            mirrored_cap = total - least + 1 if least else total - most
            if mirrored_cap < cap and not tallied[node]:
                least, most, flip, cap = total - most, total - least, 1, mirrored_cap
            is_chain, reach = stop - first > _WIDTH or tallied[node], 0
            for entry in range(first, stop):
                place = 1 if is_chain else entry - first
                source, amount = inputs[entry] >> 1, coefficients[entry]
                is_negated = (inputs[entry] & 1) ^ flip
                _set_input(checks[used], place, variable_of[source], value_of[source], amount)
                checks[used, _AMOUNT + place] *= 1 - 2 * is_negated
                checks[used, _BASE] += amount * is_negated
                if is_chain:
                    reach = min(reach + amount, cap)
                    checks[used, _OUTPUT], checks[used, _NODE] = len(sizes), _COUNTER
                    checks[used, _HIGH] = reach
                    used += 1
                    _set_input(checks[used], 0, len(sizes), _COUNTER, 1)
                    sizes.append(reach + 1)
            checks[used, _LOW], checks[used, _HIGH], checks[used, _NODE] = least, most, node
            if is_read[node]:
                checks[used, _OUTPUT] = variable_of[node] = len(sizes)
                sizes.append(total + 1 if tallied[node] else 2)
            if tallied[node]:
                checks[used, _HIGH], checks[used, _NODE] = total, _COUNTER
            used += 1
        if variable_of[node] >= 0 and weighted[node]:
            _set_input(checks[used], 0, variable_of[node], value_of[node], 1)
            checks[used, _LOW], checks[used, _HIGH], checks[used, _NODE] = 1, 1, node
            used += 1
    return checks[:used], np.array(sizes)


@inlined
def _set_input(check: Integers, place: int, variable: int, value: int, amount: int) -> None:
    check[_VARIABLE + place], check[_VALUE + place], check[_AMOUNT + place] = (
        variable,
        value,
        amount,
    )


@kernel
def _add_checks(
    checks: Integers,
    table_of: Integers,
    sizes: Integers,
    starts: Integers,
    variables: Integers,
    offsets: Integers,
    logs: Floats,
    tables: Floats,
) -> None:
    """Without offsets, all go at the start."""
    values = np.zeros(_WIDTH + 1, np.int64)
    positions = np.zeros(_WIDTH + 1, np.int64)
    for number in range(len(checks)):
        table = table_of[number]
        first, width = starts[table], starts[table + 1] - starts[table]
        for place in range(_WIDTH + 1):
            for position in range(width):
                if variables[first + position] == checks[number, place]:
                    positions[place] = position
        entry, has_more = offsets[table] if len(offsets) else 0, True
        while has_more:
            total = checks[number, _BASE]
            for place in range(_WIDTH):
                wanted, value = checks[number, _VALUE + place], values[positions[place]]
                times = value if wanted == _COUNTER else value == wanted
                total += checks[number, _AMOUNT + place] * times
            holds = checks[number, _LOW] <= total <= checks[number, _HIGH]
            node = checks[number, _NODE]
            if checks[number, _OUTPUT] < 0:
                tables[entry] += logs[2 * node + 1 - holds]
            else:
                result = min(total, checks[number, _HIGH]) if node == _COUNTER else holds
                tables[entry] += logs[TRUE if values[positions[_OUTPUT]] == result else FALSE]
            entry, has_more = entry + 1, advance(values, sizes, variables, first, width)


@kernel
def _literal_logs(
    variable_of: Integers, value_of: Integers, starts: Integers, beliefs: Floats, logs: Floats
) -> None:
    for node in range(len(variable_of)):
        variable = variable_of[node]
        if variable >= 0:
            logs[2 * node] = logs[2 * node + 1] = -np.inf
            # Subtracting from one would lose a tiny probability of being false.
            for value in range(starts[variable + 1] - starts[variable]):
                literal = 2 * node + (value != value_of[node])
                logs[literal] = add_logs(logs[literal], beliefs[starts[variable] + value])
