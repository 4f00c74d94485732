"""The weights of cells and of pairs of cells, as logs in doubles or as precise numbers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwise.arithmetic.systems import Arithmetic
from liftwise.errors import UnansweredError
from liftwise.ground.cells.model import MOST_CELLS, CellModel, Local, as_own, placeholder, truth
from liftwise.ground.weights import factor_power
from liftwise.limits import Budget
from liftwise.logic.arrays import Flags, distinct_rows
from liftwise.logic.formulas import Atom, free_variables, subformulas, substitute
from liftwise.logic.model import Factor, log_size

Table: TypeAlias = NDArray[Any]


class Semiring(NamedTuple):
    of: Callable[[Factor], Any]
    times: np.ufunc
    plus: np.ufunc
    dtype: type

    def array(self, *factors: Factor) -> Table:
        return np.array(list(map(self.of, factors)), self.dtype)

    def total(self, table: Table) -> Table:
        """Over the last axis."""
        summed: Table = self.plus.reduce(table, axis=-1, initial=self.of(Factor(0)))
        return summed


LOGS = Semiring(lambda f: log_size(f.scale) + float(f.exponent), np.add, np.logaddexp, float)


def precise(numbers: Arithmetic) -> Semiring:
    def of(factor: Factor) -> Any:
        return factor_power(factor, 1, numbers)

    return Semiring(of, np.multiply, np.add, object)


class Cells:
    """The settings of each type's own atoms that keep its hard rules, and the cell of each."""

    def __init__(self, model: CellModel, budget: Budget) -> None:
        self.model, self._budget = model, budget
        pairs = (rule for types, local in model.locals.items() if types[1:] for rule in local.rules)
        atoms = (
            part for formula, _ in pairs for part in subformulas(formula) if isinstance(part, Atom)
        )
        seen = {as_own(atom) for atom in atoms if len(free_variables(atom)) == 1}
        self.settings: dict[str, dict[Atom, Flags]] = {}
        self.cell_of, self._examples = {}, {}
        for name in model.types:
            local = model.locals[name,]
            settings, kept = _all_settings(local), np.ones(1 << len(local.atoms), bool)
            for formula, factor in local.rules:
                kept &= truth(formula, settings) | (factor is not None)
            kept[0] |= not kept.any()  # A setting of no weight, so that no table is empty.
            self.settings[name] = settings = {atom: row[kept] for atom, row in settings.items()}
            visible = [row.astype(np.int64) for atom, row in settings.items() if atom in seen]
            self._examples[name], self.cell_of[name] = distinct_rows(visible, kept.sum())
            if self.count(name) > MOST_CELLS:
                raise UnansweredError(f"objects of type {name} have more than {MOST_CELLS} cells")
        self.observe()

    def observe(self) -> None:
        """Read the evidence, with whatever the model is given now."""
        self.observed = {types: self.model.observed(types) for types in self.model.locals}

    def count(self, type_name: str) -> int:
        return len(self._examples[type_name])

    def own(
        self, type_name: str, ring: Semiring, literal: tuple[Atom, bool] | None = None
    ) -> Table:
        """By kind and cell, the weight of the settings, or of those in which a literal holds."""
        settings, cells = self.settings[type_name], self.cell_of[type_name]
        table = self._weights((type_name,), settings, cells.shape, ring)
        holds = settings[literal[0]] == literal[1] if literal else True
        totals = (ring.total(table[:, (cells == cell) & holds]) for cell in range(cells.max() + 1))
        return np.stack(list(totals), axis=1)

    def pair(self, types: tuple[str, ...], ring: Semiring) -> Table:
        """By kind, the first object's cell and the second's."""
        local = self.model.locals[types]
        atoms = _all_settings(local)
        for position, name in enumerate(types):
            binding = {placeholder(0, name): placeholder(position, name)}
            for atom, row in self.settings[name].items():
                shape = (-1, 1) if position else (-1, 1, 1)
                atoms[substitute(atom, binding)] = row[self._examples[name]].reshape(shape)  # type: ignore[index]
        whole = (*map(self.count, types), 1 << len(local.atoms))
        return ring.total(self._weights(types, atoms, whole, ring))

    def _weights(
        self,
        types: tuple[str, ...],
        atoms: Mapping[Atom, Flags],
        shape: tuple[int, ...],
        ring: Semiring,
    ) -> Table:
        """By kind, and then by the settings of the atoms."""
        local, codes = self.model.locals[types], self.observed[types].codes
        size = len(codes) * int(np.prod(shape))
        self._budget.reserve(size * (30 if ring.dtype is float else 200), "summing out pairs")
        table = np.broadcast_to(ring.array(Factor()), (1, *shape))
        for formula, factor in self._budget.track(local.rules, "summing out pairs"):
            sides = ring.array(Factor() if factor else Factor(0), factor or Factor())
            table = ring.times(table, sides[truth(formula, atoms).astype(int)])
        for atom, column in zip(local.atoms, codes.T, strict=True):
            own = self.model.problem.predicates[atom.predicate].weights or (1, 1)
            used, places = np.unique(column, return_inverse=True)
            seen = (self.model.observations[code] for code in used)
            sides = ring.array(*(Factor(w[side] * own[side]) for w in seen for side in (1, 0)))
            weights = sides.reshape(-1, 2)[places][:, atoms[atom].astype(int)]
            table = ring.times(table, weights.reshape(len(codes), *[1] * (len(shape) - 1), -1))
        return table


def _all_settings(local: Local) -> dict[Atom, Flags]:
    numbers = np.arange(1 << len(local.atoms))
    return {atom: numbers >> bit & 1 == 1 for bit, atom in enumerate(local.atoms)}
