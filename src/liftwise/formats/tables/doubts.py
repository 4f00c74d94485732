"""What a table may have lost or changed without being malformed. It is refused, or noted."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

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
from liftwise.logic.model import Predicate

_SAMPLE = 1000
_DIGITS = re.compile(r"[0-9]+")
_NUMBER_PADDING = re.compile(r"\n0+(?=[0-9]+(?:\.0+)?\n)|\.0+(?=\n)")


class Heading(NamedTuple):
    """The rows of a text table that were not read as facts."""

    predicate: Predicate
    header: Line
    titles: Sequence[Line]
    layout: Layout
    rows: Rows

    def doubts(self, is_object: Callable[[str, str], bool]) -> Iterator[str]:
        """`is_object` tells whether any input has a name as an object of a type."""
        types, header = self.predicate.types, self.header
        for title in self.titles:
            self._refuse_fact(title, title.filled, is_object)
            if len(title.filled) == len(header.filled):
                yield f"{title.source.place}: '{title.source.text[:60]}' was skipped as a title"
        if has_truth(header):
            return
        cells = [header.cells[place] for place in self.layout.arguments]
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


def lookalikes(type_name: str, names: Sequence[str]) -> Iterator[str]:
    """Spreadsheets drop leading zeros, and typists vary case, which splits one object in two."""
    text = "\n".join(["", *names, ""]).casefold()
    keys = _NUMBER_PADDING.sub(lambda found: found[0][0].strip("."), text).split("\n")[1:-1]
    if len(set(keys)) < len(keys):
        first: dict[str, str] = {}
        for key, name in zip(keys, names, strict=False):
            if first.setdefault(key, name) != name:
                yield f"{first[key]} and {name} were read as different objects of type {type_name}"
                return
