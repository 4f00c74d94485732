"""Atoms as the columns of a table, laid out so that it reads back as evidence."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, TypeAlias

Table: TypeAlias = dict[str, list[Any]]
Signatures: TypeAlias = Mapping[str, Sequence[str]]
"""The types of each predicate's arguments."""

PREDICATE_COLUMN = "predicate"
_RESERVED = {PREDICATE_COLUMN, "truth", "prob", "probability", "error", "groundings", "world"}
_ARGUMENT = re.compile(r'"((?:[^"\\]|\\.)*)"|([^,]+)')
_ESCAPE = re.compile(r"\\(.)")


def atom_columns(atoms: Sequence[str], signatures: Signatures) -> Table:
    """A column for each argument; with several predicates, one more that names each row's."""
    if len(signatures) == 1:
        ((name, types),) = signatures.items()
        cells = _arguments(",".join([atom[len(name) + 1 : -1] for atom in atoms])) if types else []
        return {
            heading: cells[place :: len(types)] for place, heading in enumerate(headings(types))
        }
    width = max(map(len, signatures.values()), default=0)
    names = [PREDICATE_COLUMN, *(f"arg{place + 1}" for place in range(width))]
    parts = (atom.partition("(") for atom in atoms)
    rows = ([name, *_arguments(rest[:-1])] for name, _, rest in parts)
    return {column[0]: list(column[1:]) for column in zip_longest(names, *rows)}


def headings(names: Sequence[str], reserved: Iterable[str] = ()) -> list[str]:
    """Numbered where they would repeat, or be taken for a column with a meaning of its own."""
    folded = [name.casefold() for name in [*names, *_RESERVED, *reserved]]
    return [
        name if folded.count(name.casefold()) == 1 else f"{name}_{place}"
        for place, name in enumerate(names, 1)
    ]


def _arguments(text: str) -> list[str]:
    """The names that `constant_text` spelt, from between commas."""
    if '"' not in text:
        return text.split(",") if text else []
    return [
        bare or (_ESCAPE.sub(r"\1", quoted) if "\\" in quoted else quoted)
        for quoted, bare in _ARGUMENT.findall(text)
    ]
