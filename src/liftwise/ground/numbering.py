"""Number the objects of each type from zero: the named in their order, then the unnamed."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from liftwise.logic.arrays import Floats, Integers
from liftwise.logic.columns import Columns
from liftwise.logic.formulas import are_bare
from liftwise.logic.populations import stand_in, stand_in_number
from liftwise.logic.problem import Problem


class Numbering:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.size = problem.size
        self._places = cache(self._listed)
        self._names = cache(lambda type_name: list(self._places(type_name)))
        self.columns = cache(self._columns)

    def _listed(self, type_name: str) -> dict[str, int]:
        objects = self.problem.objects(type_name)
        return dict(zip(objects.names, range(len(objects.integers), len(objects)), strict=True))

    def _columns(self, predicate: str) -> Columns:
        arity = len(self.problem.predicates[predicate].types)
        return Columns.of(predicate, arity, self.problem.facts.get(predicate, {}))

    def of(self, type_name: str, name: str) -> int:
        if (place := self._places(type_name).get(name)) is not None:
            return place
        objects = self.problem.objects(type_name)
        if (number := stand_in_number(name)) is not None:
            return len(objects) + number
        return int(name.removeprefix(objects.prefix)) - objects.integers.start

    def of_all(self, type_name: str, names: Sequence[str]) -> Integers:
        numbers = list(map(self._places(type_name).get, names))
        if None in numbers:
            numbers = [self.of(type_name, name) for name in names]
        return np.array(numbers, np.int64)

    def facts(self, predicate: str) -> tuple[list[Integers], Floats]:
        """The arguments of the listed atoms, and their log weights if true and if false."""
        table, types = self.columns(predicate), self.problem.predicates[predicate].types
        columns = zip(types, table.names, table.codes, strict=True)
        return [self.of_all(kind, names)[codes] for kind, names, codes in columns], table.logs

    def name(self, type_name: str, number: int) -> str:
        objects = self.problem.objects(type_name)
        if number < len(objects.integers):
            return f"{objects.prefix}{objects.integers[number]}"
        if number < len(objects):
            return self._names(type_name)[number - len(objects.integers)]
        return stand_in(number - len(objects))

    def spelt(self, type_name: str, numbers: Integers, spell: Callable[[str], str]) -> list[str]:
        distinct, places = np.unique(numbers, return_inverse=True)
        objects = self.problem.objects(type_name)
        if objects.integers or distinct.max(initial=0) >= len(objects):
            texts = [self.name(type_name, number) for number in distinct.tolist()]
        else:
            texts = list(map(self._names(type_name).__getitem__, distinct.tolist()))
        if not are_bare(texts, self.problem.naming):
            texts = list(map(spell, texts))
        return list(map(texts.__getitem__, places.tolist()))
