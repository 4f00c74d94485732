"""What a table may have lost or changed without being malformed. It is refused, or noted."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from liftwise.errors import InputError
from liftwise.formats.tables.headers import (
    Layout,
    Line,
    has_truth,
    header_advice,
    is_column_name,
    names_type,
)
from liftwise.logic.columns import Rows
from liftwise.logic.model import Model, Predicate

_SAMPLE = 1000
_DIGITS = re.compile(r"[0-9]+")
_PADDING = re.compile(r"\n0+(?=[0-9]+(?:\.0+)?\n)|\.0*(?=\n)")
_ODD_NAME = re.compile(
    r"\n(?:(?P<missing>NA|NaN|nan|N/A|n/a|NULL|null|None|<NA>|#N/A|#[A-Z/0]+[!?])"
    r"|[1-9][0-9]{0,2}(?:[,.' \xa0\u202f][0-9]{3})+)(?=\n)"
)


class Heading(NamedTuple):
    """The rows of a table that were not read as facts."""

    predicate: Predicate
    header: Line
    titles: Sequence[Line] | None
    layout: Layout
    rows: Rows

    def doubts(self, is_object: Callable[[str, str], bool]) -> Iterator[str]:
        """`is_object` tells whether any input has a name as an object of a type."""
        types, header = self.predicate.types, self.header
        for title in self.titles or ():
            self._refuse_fact(title, title.filled, is_object)
            if len(title.filled) == len(header.filled):
                yield f"{title.source.place}: '{title.source.text[:60]}' was skipped as a title"
        if has_truth(header):
            return
        cells = [header.cells[place] for place in self.layout.arguments]
        if self.titles is None:
            # Whatever made this table may have taken a file's first fact for the header.
            if "0" not in cells and all(map(is_object, cells, types)):
                yield f"{header.source.place}: its columns are named like a fact: {','.join(cells)}"
            return
        if all(cell in names for cell, names in zip(cells, self.rows.names, strict=True)):
            cause = "the names in the header are also in the rows below it"
            fix = f"{header_advice(self.predicate)}\nRemove any repeat of the header."
            raise InputError(cause, header.source, fix)
        if tuple(cells) == types:
            return
        self._refuse_fact(header, cells, is_object)
        if not all(map(self._stands_out, cells, self.rows.names)):
            yield (
                f"{header.source.place}: '{header.source.text[:60]}' was read as the header, "
                f"not as a fact. To settle it, make the header {','.join(types)}"
            )

    def _refuse_fact(
        self, line: Line, cells: Sequence[str], is_object: Callable[[str, str], bool]
    ) -> None:
        for cell, kind, names in zip(cells, self.predicate.types, self.rows.names, strict=False):
            shapes = (_DIGITS.sub("0", name) for name in islice(names, _SAMPLE))
            is_alike = not names_type(cell, kind) and _DIGITS.sub("0", cell) in shapes
            if is_alike or is_object(cell, kind):
                raise InputError(
                    f"the header seems to be missing: {cell} looks like an object of type {kind}",
                    line.source,
                    header_advice(self.predicate),
                )

    def _stands_out(self, cell: str, names: Sequence[str]) -> bool:
        is_only_lower = cell[0].islower() and not any(n[0].islower() for n in names[:_SAMPLE])
        return is_column_name(cell, self.predicate) or (is_only_lower and bool(names))


def odd_names(rows: Rows, predicate: Predicate, model: Model) -> Iterator[str]:
    """Cells that are valid names, but more often a missing value or a formatted number."""
    for names, codes, kind in zip(rows.names, rows.codes, predicate.types, strict=True):
        found = _ODD_NAME.finditer("\n".join(["", *names, ""]))
        if odd := next((m for m in found if m[0][1:] not in model.types[kind].objects), None):
            name = odd[0][1:]
            line = rows.lines[(codes == names.index(name)).argmax()]
            otherwise = "a missing value" if odd["missing"] else "a number with separators"
            yield f"{rows.file}:{line}: {name} was read as a name, not as {otherwise}"


def lookalikes(type_name: str, names: Sequence[str]) -> Iterator[str]:
    """Spreadsheets drop leading zeros, and typists vary case, which splits one object in two."""
    text = normalize("NFKC", "\n".join(["", *names, ""])).casefold()
    keys = _PADDING.sub(lambda found: found[0][0].strip("."), text).split("\n")[1:-1]
    if len(set(keys)) < len(keys):
        first: dict[str, str] = {}
        for key, name in zip(keys, names, strict=False):
            if first.setdefault(key, name) != name:
                yield f"{first[key]} and {name} were read as different objects of type {type_name}"
                return
