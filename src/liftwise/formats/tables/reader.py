"""Read tables as facts, each for the predicate that it is named after."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from liftwise.errors import InputError, Source, suggest
from liftwise.formats.files import check_file
from liftwise.formats.tables import sheets
from liftwise.formats.tables.cells import Cells
from liftwise.formats.tables.doubts import Heading, odd_names
from liftwise.formats.tables.headers import Layout, is_mixed, lay_out, lay_out_mixed
from liftwise.formats.tables.workspace import workspace
from liftwise.limits import MAX_TABLE_BYTES, Budget
from liftwise.logic.columns import Columns, Rows
from liftwise.logic.evidence import column
from liftwise.logic.formulas import constants_in
from liftwise.logic.model import Facts, Model, Predicate

_LEAST_GROWTH = 4
"""Reading a table takes at least this many times its size in memory."""


class TableReader:
    def __init__(self, model: Model, budget: Budget, notes: list[str]) -> None:
        self._model, self._budget, self._notes = model, budget, notes
        self._rows: dict[str, list[Rows]] = {}
        self._headings: list[Heading] = []

    def read_file(self, path: Path, name: str) -> None:
        """`name` is the predicate's; a DuckDB file has names of its own."""
        self._budget.check(f"reading {path}")
        if path.suffix.lower() == ".duckdb":
            check_file(path)
            self._read_database(path)
            return
        size = check_file(path, MAX_TABLE_BYTES)
        self._budget.reserve(_LEAST_GROWTH * size, f"reading {path}")
        predicate = partial(self._predicate, name, str(path))
        with workspace(str(path), self._budget) as space:
            if path.suffix.lower() == ".parquet":
                self._add(sheets.load_parquet(space, path), predicate)
            else:
                self._add(sheets.load_text(space, path, predicate), predicate)

    def read_frame(self, frame: object, name: str) -> None:
        label = f"<table {name}>"
        predicate = partial(self._predicate, name, label)
        with workspace(label, self._budget) as space:
            self._add(sheets.load_frame(space, frame, label), predicate)

    def _read_database(self, path: Path) -> None:
        known = [name.casefold() for name in self._model.predicates]
        with workspace(str(path), self._budget, attach=path) as space:
            tables = sheets.stored_tables(space)
            if not tables:
                raise InputError("this file has no tables", Source(str(path)))
            has_evidence = any(name.casefold() in known for name, _ in tables)
            for name, reference in tables:
                label = f"{path}/{name}"
                # A database may serve other ends too, but a misspelt table must not pass.
                if has_evidence and not suggest(name.casefold(), known, ""):
                    self._notes.append(f"{label} was skipped: no predicate has its name")
                else:
                    predicate = partial(self._predicate, name, label)
                    self._add(sheets.load_typed(space, reference, label), predicate)

    def _predicate(self, name: str, label: str) -> Predicate:
        if name in self._model.functions:
            fix = f"Give its values in a .db file, with lines such as: B = {name}(A)"
            raise InputError(
                f"{name} is a function, and tables hold predicates", Source(label), fix
            )
        try:
            return self._model.predicate(name, Source(label))
        except InputError as error:
            error.fix = f"A table is named after its predicate. {error.fix}"
            raise

    def _add(self, sheet: sheets.Sheet, namesake: Callable[[], Predicate]) -> None:
        """A table that names each row's predicate may itself be called anything."""
        if is_mixed(sheet.header):
            for predicate, cells in Cells(sheet).by_predicate(self._model):
                self._keep(cells, lay_out_mixed(sheet.header, predicate), predicate)
            return
        predicate = namesake()
        if sheet.header.cells:
            layout = lay_out(sheet.header, predicate)
            rows = self._keep(Cells(sheet), layout, predicate)
            self._headings.append(Heading(predicate, sheet.header, sheet.titles, layout, rows))
        else:
            self._rows.setdefault(predicate.name, [])
            place = sheet.header.source.place
            self._notes.append(f"{place} has not even a header, and was read as an empty table")

    def _keep(self, cells: Cells, layout: Layout, predicate: Predicate) -> Rows:
        rows = cells.rows(layout, predicate, self._model)
        self._rows.setdefault(predicate.name, []).append(rows)
        self._notes += odd_names(rows, predicate, self._model)
        return rows

    def merged(self, listed: Facts) -> Facts:
        """All the evidence, once every table is read."""
        facts = dict(listed)
        for name, tables in self._rows.items():
            self._budget.check(f"merging the facts about {name}")
            arity = len(self._model.predicates[name].types)
            facts[name] = Columns(name, arity, listed.get(name, {}), tables)

        def is_object(name: str, kind: str) -> bool:
            return name in self._model.types[kind].objects or name in self._names(kind, facts)

        for heading in self._headings:
            self._notes += heading.doubts(is_object)
        return facts

    def _names(self, kind: str, facts: Facts) -> Iterator[str]:
        model = self._model
        constants = (c for rule in model.rules for c in constants_in(rule.formula))
        columns = (
            column(table, position)
            for predicate, table in facts.items()
            for position, other in enumerate(model.columns(predicate))
            if other == kind
        )
        in_rules = (constant.name for constant in constants if constant.type == kind)
        return chain(in_rules, *columns)
