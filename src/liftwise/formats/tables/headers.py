"""Find a table's header, and what each of its columns holds."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from liftwise.errors import InputError, Source
from liftwise.logic.model import Predicate, check_arity
from liftwise.logic.tabular import PREDICATE_COLUMN

_TRUTH = {"truth": "truth", "prob": "prob", "probability": "prob"}
_ROW_NUMBERS = re.compile(r"|#|index|unnamed: \d+|__index_level_\d+__")
_COLUMN_WORDS = re.compile(
    "name|id|who|whom|what|from|to|source|target|src|dst|subject|object|first|second|key|value"
    "|arg|argument|col|column"
)
_MIXED = re.compile(rf"{PREDICATE_COLUMN}(,arg[0-9]+)*(,truth|,prob(,error)?)?")
_USUAL_ORDERS = "who whom", "from to", "source target", "src dst", "subject object", "first second"
_MOST_TITLES = 3
"""Rows above a header that are wide enough to be facts."""


class Line(NamedTuple):
    """One of a table's first rows."""

    source: Source
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Layout(NamedTuple):
    """Columns by their place in the table."""

    arguments: Sequence[int]
    truth: int | None
    is_soft: bool
    """Whether the truth column holds probabilities."""
    unnamed: Sequence[int]
    """Columns that must be empty, or number the rows."""


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", cell.casefold())


def names_type(cell: str, type_name: str) -> bool:
    """As in person, Person and person_2."""
    return _words(cell) == _words(type_name)


def has_truth(line: Line) -> bool:
    return any(cell.casefold() in _TRUTH for cell in line.cells)


def is_column_name(cell: str, predicate: Predicate) -> bool:
    return (
        any(names_type(cell, kind) for kind in predicate.types)
        or any(_COLUMN_WORDS.fullmatch(word) for word in _words(cell)[-1:])
        or (len(cell) == 1 and cell.islower())
    )


def find_header(lines: Sequence[Line], predicate: Predicate) -> int:
    """The first row that is plainly a header, or else the first that is wide enough for one."""
    arity = len(predicate.types)
    wide = [place for place, line in enumerate(lines) if len(line.filled) >= arity]
    for place in wide[: _MOST_TITLES + 1]:
        cells = lines[place].filled
        if (has_truth(lines[place]) and len(cells) > arity) or (
            len(cells) == arity and any(is_column_name(cell, predicate) for cell in cells)
        ):
            return place
    if len(wide) > 2:
        first, second, third = (lines[place].source for place in wide[:3])
        if second.line > first.line + 1 and third.line == second.line + 1:
            cause = f"it is unclear whether the header is this line or line {second.line}"
            raise InputError(cause, first, header_advice(predicate))
    return wide[0] if wide else 0


def header_advice(predicate: Predicate) -> str:
    return f"Start the table with a header such as: {','.join(predicate.types) or 'truth'}"


def lay_out(header: Line, predicate: Predicate) -> Layout:
    names, arity = [cell.casefold() for cell in header.cells], len(predicate.types)
    unnamed = [place for place, name in enumerate(names) if not name]
    truths = [place for place, name in enumerate(names) if name in _TRUTH]
    if len(truths) > 1:
        raise InputError("there is more than one truth or prob column", header.source, "Keep one.")
    arguments = [place for place in range(len(names)) if place not in unnamed + truths]
    if len(arguments) > arity and truths and names[arguments[-1]] == "error":
        arguments.pop()  # A table of answers has one.
    while len(arguments) > arity and _ROW_NUMBERS.fullmatch(names[arguments[0]]):
        unnamed.append(arguments.pop(0))
    if len(arguments) != arity:
        raise InputError(
            f"{predicate.name} takes {arity} argument{'s' * (arity != 1)}, "
            f"but the header names {len(arguments)} column{'s' * (len(arguments) != 1)} for them",
            header.source,
            f"{header_advice(predicate)}\nOne more column may be called truth or prob.",
        )
    truth = truths[0] if truths else None
    is_soft = truth is not None and _TRUTH[names[truth]] == "prob"
    return Layout(_in_order(arguments, header, predicate), truth, is_soft, unnamed)


def is_mixed(header: Line) -> bool:
    """Whether each row names its own predicate."""
    return bool(_MIXED.fullmatch(",".join(header.filled).casefold()))


def lay_out_mixed(header: Line, predicate: Predicate) -> Layout:
    """Columns for more arguments than the predicate has must be empty."""
    arguments = [place for place, cell in enumerate(header.cells) if cell.lower().startswith("arg")]
    check_arity(predicate, min(len(arguments), len(predicate.types)), header.source)
    unused = {header.cells.index(header.filled[0]), *arguments[len(predicate.types) :]}
    cells = ["" if place in unused else cell for place, cell in enumerate(header.cells)]
    layout = lay_out(header._replace(cells=cells), predicate)
    return layout._replace(unnamed=[p for p in layout.unnamed if p != min(unused)])


def _is_reversed(names: Sequence[str]) -> bool:
    """As in whom,who and person_2,person_1."""
    return any(
        f"{later} {earlier}" in _USUAL_ORDERS
        or (earlier[:-1] == later[:-1] and "0" < later[-1] < earlier[-1] <= "9")
        for earlier, later in combinations(names, 2)
    )


def _in_order(columns: Sequence[int], header: Line, predicate: Predicate) -> Sequence[int]:
    """Columns go by position, unless their names are the types in another order."""
    types = predicate.types
    named = {c: [kind for kind in types if names_type(header.cells[c], kind)] for c in columns}
    if _is_reversed([header.cells[c].casefold() for c in columns]):
        cause = "columns go by position, but their names suggest another order"
        raise InputError(cause, header.source, header_advice(predicate))
    if all(kind in named[c] or not named[c] for c, kind in zip(columns, types, strict=True)):
        return columns
    ordered: list[int] = []
    for kind in types:
        ordered += [c for c in columns if kind in named[c] and c not in ordered][:1]
    if len(ordered) < len(types):
        cause = f"the columns' names do not follow the arguments of {predicate.name}"
        raise InputError(cause, header.source, header_advice(predicate))
    return ordered
