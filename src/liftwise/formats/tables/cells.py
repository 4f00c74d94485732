"""Turn the cells of a table into names and chances."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from unicodedata import is_normalized, normalize

import numpy as np

from liftwise.errors import InputError, Source
from liftwise.formats.tables.headers import Layout, header_advice
from liftwise.formats.tables.sheets import Sheet
from liftwise.logic.arrays import Flags, Floats, Integers
from liftwise.logic.columns import Rows
from liftwise.logic.model import Model, Objects, Predicate

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0"), 0.0),
    **dict.fromkeys(("?", "unknown"), np.nan),
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_WHOLE_FLOAT = re.compile(r"-?[0-9]+[.,]0+")
_ROUNDED_NUMBER = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
_BLANKS = "' \t\N{NO-BREAK SPACE}'"


class Cells:
    """Work is done once for each distinct cell, and on arrays for each row."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._width = len(sheet.header.cells)
        whole = f"concat({', '.join(f'c{place}' for place in range(self._width))})"
        self._used = np.flatnonzero(self._fetch(f"regexp_matches({whole}, '[^\\s\\pZ]')"))

    def by_predicate(self, model: Model) -> Iterator[tuple[Predicate, "Cells"]]:
        """The parts of a table whose first column names each row's predicate."""
        header = self._sheet.header
        names, codes = self._names(header.cells.index(header.filled[0]), Objects())
        for code, name in enumerate(names):
            part = copy(self)
            part._used = self._used[codes == code]
            yield model.predicate(name, self._source(codes == code)), part

    def rows(self, layout: Layout, predicate: Predicate, model: Model) -> Rows:
        for place in layout.unnamed:
            self._check_unnamed(place, predicate)
        columns = [
            self._names(place, model.types[kind].objects)
            for place, kind in zip(layout.arguments, predicate.types, strict=True)
        ]
        chances: Floats = np.ones(len(self._used))
        if layout.truth is not None:
            chances = (self._probabilities if layout.is_soft else self._truths)(layout.truth)
        return Rows(
            self._sheet.header.source.name,
            [names for names, _ in columns],
            [codes for _, codes in columns],
            chances,
            (self._used + self._sheet.first_line).astype(np.int32),
        )

    def _fetch(self, expression: str) -> Floats:
        query = f"SELECT {expression} AS value FROM cells"
        return np.asarray(self._sheet.database.execute(query).fetchnumpy()["value"])

    def _distinct(self, place: int) -> tuple[list[str], Integers]:
        """The column's distinct cells, without padding, and each row's place among them."""
        database, cell = self._sheet.database, f"coalesce(c{place}, '')"
        database.execute(
            f"""CREATE OR REPLACE TABLE kinds AS
                SELECT {cell} AS cell FROM cells GROUP BY ALL ORDER BY min(rowid)"""
        )
        texts = database.execute("FROM kinds").fetchnumpy()["cell"].tolist()
        pairs = database.execute(
            f"""SELECT cells.rowid::INT AS row, kinds.rowid::INT AS code
                FROM cells JOIN kinds ON {cell} = kinds.cell"""
        ).fetchnumpy()
        codes = np.empty(len(pairs["row"]), np.int32)
        codes[np.asarray(pairs["row"])] = pairs["code"]
        bare = list(map(str.strip, texts))
        if bare != texts:
            bare = list(map(_unpadded, texts))
        return _merged(bare, codes[self._used], is_distinct=bare == texts)

    def _names(self, place: int, listed: Objects) -> tuple[list[str], Integers]:
        names, codes = self._distinct(place)
        joined, heading = "".join(names), self._sheet.header.cells[place]
        if "" in names:
            cause = f"this row has nothing in the column {heading}"
            raise self._error(codes == names.index(""), cause, "Fill it in, or remove the row.")
        if not joined.isprintable() and (bad := next(filter(_CONTROL.search, names), None)):
            cause = f"the name {bad[:60]!r} holds a control character"
            raise self._error(codes == names.index(bad), cause, "Remove the character.")
        for bad in filter(_ROUNDED_NUMBER.fullmatch, names if "+" in joined else ()):
            if bad not in listed:
                cause = f"{bad} is a rounded number, so different names may have become one"
                raise self._error(codes == names.index(bad), cause, f"Store {heading} as text.")
        if not is_normalized("NFC", joined):  # An accent may be typed apart from its letter.
            names = [name if name in listed else normalize("NFC", name) for name in names]
            names, codes = _merged(names, codes, is_distinct=False)
        # One missing value makes pandas turn a whole column of integers into floats.
        if all(_WHOLE_FLOAT.fullmatch(name) and name not in listed for name in names):
            return _merged([name.rstrip("0")[:-1] for name in names], codes, is_distinct=False)
        return names, codes

    def _truths(self, place: int) -> Floats:
        words, codes = self._distinct(place)
        for code, word in enumerate(words):
            if word.casefold() not in _TRUTHS:
                cause = f"{word[:60]!r} is not a truth value" if word else "the truth is missing"
                fix = (
                    "Write true, false or ? for unknown. Probabilities go in a column called prob."
                )
                raise self._error(codes == code, cause, fix)
        return np.array([_TRUTHS[word.casefold()] for word in words], float)[codes]

    def _probabilities(self, place: int) -> Floats:
        cell = f"trim(c{place}, {_BLANKS})"
        decimal = rf"regexp_replace(replace({cell}, ',', '.'), '[\s\pZ]*%$', 'e-2')"
        number = f"coalesce(try_cast(c{place} AS DOUBLE), try_cast({decimal} AS DOUBLE))"
        # Marks outside the range stand for cells that are not plain numbers.
        chances = self._fetch(
            f"""CASE WHEN {number} > 0 AND {number} < 1 THEN {number}
                WHEN {number} = 0 AND regexp_matches({cell}, '^[^eE]*[1-9]') THEN 2
                WHEN {number} = 1 AND contains({cell}, '9') THEN 2
                WHEN {number} IN (0, 1) THEN abs({number})
                WHEN {cell} = '?' THEN 'NaN'::DOUBLE ELSE -1 END"""
        )[self._used]
        if (chances < 0).any():
            text = self._row(self._used[(chances < 0).argmax()])[place].strip()[:60]
            cause = f"{text} is not a probability" if text else "the probability is missing"
            raise self._error(chances < 0, cause, "Give a number from 0 to 1, or ? for unknown.")
        if (chances > 1).any():
            cause = "this probability is so near to 0 or 1 that a table would make it certain"
            raise self._error(chances > 1, cause, "Give it in a .db file, which keeps every digit.")
        return chances

    def _check_unnamed(self, place: int, predicate: Predicate) -> None:
        is_leading = not any(self._sheet.header.cells[:place])
        allowed = r"\s*[0-9]*\s*" if is_leading else r"\s*"
        fits = self._fetch(f"regexp_full_match(coalesce(c{place}, ''), '{allowed}')")[self._used]
        if not fits.all():
            cause = f"column {place + 1} is not an argument of {predicate.name}, but holds a value"
            raise self._error(fits == 0, cause, header_advice(predicate))

    def _row(self, row: int) -> list[str]:
        (cells,) = self._sheet.database.execute(f"FROM cells WHERE rowid = {row}").fetchall()
        return [cell or "" for cell in cells]

    def _source(self, chosen: Flags) -> Source:
        """The first of some rows."""
        row = int(self._used[chosen.argmax()])
        text = _CONTROL.sub(" ", ",".join(self._row(row)))
        return Source(self._sheet.header.source.name, row + self._sheet.first_line, text)

    def _error(self, is_wrong: Flags, cause: str, fix: str) -> InputError:
        return InputError(cause, self._source(is_wrong), fix)


def _unpadded(cell: str) -> str:
    """DuckDB keeps the quotes of a cell that has several spaces before them."""
    bare = cell.strip()
    if cell[:1].isspace() and len(bare) > 1 and bare[0] == bare[-1] == '"':
        return bare[1:-1].replace('""', '"').strip()
    return bare


def _merged(names: Sequence[str], codes: Integers, is_distinct: bool) -> tuple[list[str], Integers]:
    """Each name once, and only those that some row has."""
    is_used = np.bincount(codes, minlength=len(names)) > 0
    if is_distinct and is_used.all():
        return list(names), codes
    places: dict[str, int] = {}
    renumbered = [
        places.setdefault(name, len(places)) if used else 0
        for name, used in zip(names, is_used.tolist(), strict=True)
    ]
    return list(places), np.array(renumbered, np.int32)[codes]
