"""The facts about one predicate as arrays, for tables too large to hold as Python objects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liftwise.logic.arrays import Floats, Integers, distinct_rows
from liftwise.logic.evidence import IS_FALSE, IS_TRUE, IS_UNKNOWN, FactTable, add_fact
from liftwise.logic.model import Arguments, Fact, Weights, log_size


class Rows(NamedTuple):
    """One table, as it was read. An atom may have several rows."""

    file: str
    names: Sequence[Sequence[str]]
    """For each argument, its distinct names in order of appearance."""
    codes: Sequence[Integers]
    """For each argument, each row's place in `names`."""
    chances: Floats
    """1 for true, 0 for false, NaN for unknown. A probability means its shortest decimal."""
    lines: Integers

    def facts(self, chosen: Integers) -> Iterator[tuple[Arguments, Fact]]:
        columns = [
            map(names.__getitem__, codes[chosen].tolist())
            for names, codes in zip(self.names, self.codes, strict=True)
        ]
        figures = self.chances[chosen].tolist(), self.lines[chosen].tolist()
        for chance, line, *arguments in zip(*figures, *columns, strict=True):
            yield tuple(arguments), (_weights(chance), self.file, line)

    def logs(self) -> Floats:
        if (self.chances == 1).all():
            return np.broadcast_to([0, -np.inf], (len(self.chances), 2))
        complements = 1 - self.chances
        near_one = (self.chances > 0.99) & (self.chances < 1)  # Subtraction would lose digits.
        values, places = np.unique(self.chances[near_one], return_inverse=True)
        complements[near_one] = np.array([float(_weights(p)[1]) for p in values.tolist()])[places]
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(np.stack([self.chances, complements], axis=1))
        logs[np.isnan(self.chances)] = 0
        return logs


def _weights(chance: float) -> Weights:
    if 0 < chance < 1:
        return Fraction(repr(chance)), 1 - Fraction(repr(chance))
    return IS_TRUE if chance == 1 else IS_FALSE if chance == 0 else IS_UNKNOWN


class Columns(FactTable):
    """Each listed atom once, in order of appearance. A lookup first makes a dictionary of all."""

    def __init__(
        self, predicate: str, arity: int, listed: Mapping[Arguments, Fact], tables: Sequence[Rows]
    ) -> None:
        self._predicate, self._listed, self._tables = predicate, list(listed.items()), tables
        self.names: list[list[str]] = []
        """For each argument, its distinct names."""
        codes = [self._merge_names(position) for position in range(arity)]
        kinds: dict[Weights, int] = {}
        own = [kinds.setdefault(weights, len(kinds)) for weights, _, _ in listed.values()]
        own_logs = np.array([list(map(log_size, weights)) for weights in kinds]).reshape(-1, 2)[own]
        logs = np.concatenate([own_logs, *(table.logs() for table in tables)])
        firsts, self._atom_of_row = distinct_rows(codes, len(logs))
        self.codes = [column[firsts] for column in codes]
        """For each argument, each atom's place in `names`."""
        sums = [np.bincount(self._atom_of_row, side, len(firsts)) for side in logs.T]
        self.logs = np.stack(sums, axis=1).astype(float, copy=False)
        """The logs of each atom's multipliers: where it is true, and where it is false."""
        impossible = np.flatnonzero(np.isinf(sums[0]) & np.isinf(sums[1]))
        self.facts(impossible[:1])  # Raises a contradiction.

    @staticmethod
    def of(predicate: str, arity: int, table: Mapping[Arguments, Fact]) -> "Columns":
        return table if isinstance(table, Columns) else Columns(predicate, arity, table, ())

    def _merge_names(self, position: int) -> Integers:
        if len(self._tables) == 1 and not self._listed:
            self.names.append(list(self._tables[0].names[position]))
            return self._tables[0].codes[position]
        places: dict[str, int] = {}

        def place(names: Iterable[str]) -> Integers:
            return np.fromiter((places.setdefault(name, len(places)) for name in names), np.int32)

        parts = [place(arguments[position] for arguments, _ in self._listed)]
        parts += [place(table.names[position])[table.codes[position]] for table in self._tables]
        self.names.append(list(places))
        return np.concatenate(parts)

    def facts(self, atoms: Integers) -> dict[Arguments, Fact]:
        """Some of the atoms, with their exact weights."""
        if not len(atoms):
            return {}
        wanted = np.zeros(len(self), bool)
        wanted[atoms] = True
        rows = wanted[self._atom_of_row]
        start = len(self._listed)
        found = dict(self._listed[row] for row in np.flatnonzero(rows[:start]).tolist())
        for table in self._tables:
            for arguments, fact in table.facts(np.flatnonzero(rows[start:][: len(table.lines)])):
                add_fact(found, self._predicate, arguments, fact)
            start += len(table.lines)
        return found

    def weighted(self) -> Integers:
        """The atoms with a multiplier other than 0 and 1. Facts multiply, so a certain one may."""
        return np.flatnonzero((np.isfinite(self.logs) & (self.logs != 0)).any(axis=1))

    def column(self, position: int) -> Iterable[str]:
        return self.names[position]

    def distinct_links(self, position: int) -> int:
        links, random = np.exp(self.logs[:, 0]) + 1, np.random.default_rng(0)
        for other, (names, codes) in enumerate(zip(self.names, self.codes, strict=True)):
            links *= 1 if other == position else random.random(len(names))[codes]
        return len(np.unique(np.bincount(self.codes[position], links).astype(np.float32)))

    def first_doubtful(self) -> Fact | None:
        doubtful = np.flatnonzero(self.logs[:, 0] != 0)
        return next(iter(self.facts(doubtful[:1]).values()), None)

    def first_soft(self) -> tuple[Arguments, Fact] | None:
        soft = np.flatnonzero(np.isfinite(self.logs).all(axis=1) & self.logs.any(axis=1))
        return next(iter(self.facts(soft[:1]).items()), None)

    @cached_property
    def _dictionary(self) -> dict[Arguments, Fact]:
        return self.facts(np.arange(len(self)))

    def __getitem__(self, arguments: Arguments) -> Fact:
        return self._dictionary[arguments]

    def __iter__(self) -> Iterator[Arguments]:
        return iter(self._dictionary)

    def __len__(self) -> int:
        return len(self.logs)
