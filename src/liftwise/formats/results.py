"""Write results as tables, or as Alchemy's result lines."""

import csv
import io
from collections.abc import Iterator

from liftwise.logic.results import MapResult, QueryResult, Result, SampleResult
from liftwise.logic.tabular import Table

TABLE_FORMATS = ("csv", "tsv", "parquet")
ALCHEMY_FORMATS = ("result", "results")


def encode_result(result: Result, format: str) -> bytes:
    """The contents of a file in one of the formats above."""
    if format in ALCHEMY_FORMATS:
        return "\n".join([*_alchemy_lines(result), ""]).encode()
    if format == "parquet":
        from liftwise.formats.tables.parquet import parquet_bytes  # Loads DuckDB.

        table = result.columns()
        return parquet_bytes(table, _delimited(table, ","))
    return _delimited(result.columns(as_text=True), "\t" if format == "tsv" else ",")


def _delimited(table: Table, separator: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(table)
    writer.writerows(zip(*table.values(), strict=True))
    return text.getvalue().encode()


def _alchemy_lines(result: Result) -> Iterator[str]:
    if isinstance(result, QueryResult):
        for answer in result.flattened():
            yield f"{answer.label} {answer.certified.digits}"
    elif isinstance(result, MapResult):
        yield from (f"{atom} 1" for atom in result.true)
    elif isinstance(result, SampleResult):
        for number, world in enumerate(result.worlds, 1):
            yield from [f"// world {number}"] * (len(result.worlds) > 1)
            yield from (f"{atom} 1" for atom in world)
