"""Load a table of any format into DuckDB, as text."""

import csv
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from liftwise.errors import InputError, Source
from liftwise.formats.files import read_text
from liftwise.formats.tables.headers import Line, find_header, is_mixed
from liftwise.formats.tables.workspace import ATTACHED, Workspace, identifier, text_literal
from liftwise.limits import MAX_TABLE_BYTES, MAX_TABLE_ROWS
from liftwise.logic.model import Predicate

_HEAD_CHARACTERS = 100_000
_HEAD_ROWS = 100
_OPEN_QUOTE = "a quoted cell does not end properly"
_CLOSE_QUOTE = 'Close the quotation at the end of the cell, and write "" for a quote inside it.'
_FLOAT_BITS = {"FLOAT": 24, "DOUBLE": 53}


class Sheet(NamedTuple):
    """The rows below the header are in the table `cells`, with columns c0, c1 and so on."""

    database: duckdb.DuckDBPyConnection
    header: Line
    first_line: int = 1
    titles: Sequence[Line] | None = None
    """The rows above the header. None where the format itself names the columns."""


def load_text(space: Workspace, path: Path, predicate: Callable[[], Predicate]) -> Sheet:
    """DuckDB's own guess at the header skips rows that it finds odd, so it is told instead."""
    text = read_text(path, MAX_TABLE_BYTES)
    head = text[:_HEAD_CHARACTERS].split("\n")
    rows = _first_rows(head, str(path), "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|")
    if not rows and len(text) > _HEAD_CHARACTERS:
        raise InputError("there is no header near its start", Source(str(path)))
    if not rows:
        return Sheet(space.database, Line(Source(str(path)), ()), titles=())
    place = 0 if is_mixed(rows[0][0]) else find_header([row[0] for row in rows], predicate())
    header, separator, last_line = rows[place]
    if (
        last_line > header.source.line
        and "".join(head[header.source.line - 1 : last_line]).count('"') % 2
    ):
        raise InputError(_OPEN_QUOTE, header.source, _CLOSE_QUOTE)
    text = text[sum(map(len, head[:last_line])) + last_line - 1 :]
    # DuckDB drops empty lines, but keeps blank ones, so that a row's number gives its line.
    space.scratch.write_bytes(re.sub("\n(?=\n)", "\n ", text)[1:].encode())
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(header.cells)))
    del text
    # Only the parallel reader reports a quote that is never closed. The other drops the rows.
    try:
        space.database.execute(
            f"""CREATE OR REPLACE TABLE cells AS FROM read_csv(
                {text_literal(space.scratch)}, auto_detect = false, header = false,
                delim = '{separator}', quote = '"', escape = '"', columns = {{{columns}}},
                null_padding = true, parallel = true, hive_partitioning = false)"""
        )
    except duckdb.Error as error:
        raise _bad_row(error, str(path), last_line) from None
    return Sheet(space.database, header, last_line + 1, [line for line, _, _ in rows[:place]])


def _first_rows(lines: Sequence[str], file: str, separators: str) -> list[tuple[Line, str, int]]:
    """Each row that is not blank, the separator that splits it most, and its last line."""
    splits: dict[int, list[tuple[Line, str, int]]] = {}
    for separator in separators:
        reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
        for cells in reader:
            line = Line(Source(file, start + 1, lines[start]), [cell.strip() for cell in cells])
            if lines[start].strip(f' "\N{NO-BREAK SPACE}{separators}'):
                splits.setdefault(start, []).append((line, separator, reader.line_num))
                if len(splits) > _HEAD_ROWS and start >= max(splits):
                    break
            start = reader.line_num
    return [
        max(splits[start], key=lambda split: len(split[0].cells))
        for start in sorted(splits)[:_HEAD_ROWS]
    ]


def _bad_row(error: duckdb.Error, file: str, lines_above: int) -> Exception:
    place = re.search(r"Error on Line: (\d+)\n(?:Original Line: (.*))?", str(error))
    if not place:
        return error
    source = Source(file, lines_above + int(place[1]), place[2] or "")
    if counts := re.search(r"Expected Number of Columns: (\d+)", str(error)):
        cause = f"this row has more columns than the header, which has {counts[1]}"
        return InputError(cause, source, "Put a cell that holds the separator in double quotes.")
    if "quoted new lines" in str(error):
        return InputError(
            "a quoted cell holds a line break", source, "Close the quotation on this line."
        )
    if "unterminated quote" in str(error):
        return InputError(_OPEN_QUOTE, source, _CLOSE_QUOTE)
    return InputError("this row cannot be read", source, "Check that the file is a text table.")


def load_parquet(space: Workspace, path: Path) -> Sheet:
    shutil.copyfile(path, space.scratch)
    table = f"read_parquet({text_literal(space.scratch)}, hive_partitioning = false)"
    return load_typed(space, table, str(path))


def load_frame(space: Workspace, frame: object, label: str) -> Sheet:
    if getattr(frame, "shape", None) == (0, 0):  # DuckDB has no table without columns.
        return Sheet(space.database, Line(Source(label), ()))
    try:
        space.database.register("frame", frame)
    except (duckdb.InvalidInputException, TypeError):
        fix = "Give a pandas or polars DataFrame, an Arrow table, or a path."
        raise InputError(f"a {type(frame).__name__} is not a table", Source(label), fix) from None
    return load_typed(space, "frame", label)


def stored_tables(space: Workspace) -> list[tuple[str, str]]:
    """The tables and views of the attached file: the name of each, and how SQL refers to it."""
    found = space.database.execute(
        "SELECT table_name, table_schema FROM information_schema.tables "
        f"WHERE table_catalog = '{ATTACHED}' ORDER BY ALL"
    ).fetchall()
    return [(name, f"{ATTACHED}.{identifier(schema)}.{identifier(name)}") for name, schema in found]


def load_typed(space: Workspace, table: str, label: str) -> Sheet:
    columns = space.database.execute(f"DESCRIBE FROM {table}").fetchall()
    texts = ", ".join(
        f"{_as_text(f'#{place + 1}', column[1])} AS c{place}"
        for place, column in enumerate(columns)
    )
    ((count,),) = space.database.execute(
        f"CREATE OR REPLACE TABLE cells AS SELECT {texts} FROM {table} LIMIT {MAX_TABLE_ROWS + 1}"
    ).fetchall()
    if count > MAX_TABLE_ROWS:
        raise InputError(f"it has more than the limit of {MAX_TABLE_ROWS:,} rows", Source(label))
    names = [column[0].strip() for column in columns]
    return Sheet(space.database, Line(Source(label, 0, ",".join(names)), names))


def _as_text(column: str, sql_type: str) -> str:
    """As the value would stand in a CSV file."""
    if bits := _FLOAT_BITS.get(sql_type):
        # An integer that the float cannot hold is shown as rounded, so that it is refused.
        return f"""CASE WHEN isnan({column}) THEN NULL
            WHEN abs({column}) >= {2**bits} THEN printf('%e', {column})
            ELSE {column}::VARCHAR END"""
    if sql_type == "BLOB":
        return f"decode({column})"
    if sql_type.startswith("TIMESTAMP"):  # pandas holds dates so.
        return f"regexp_replace({column}::VARCHAR, ' 00:00:00$', '')"
    return f"{column}::VARCHAR"
