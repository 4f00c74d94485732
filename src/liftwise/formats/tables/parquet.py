"""Write a table as Parquet."""

import math
from collections.abc import Sequence

from liftwise.formats.tables.workspace import text_literal, workspace
from liftwise.limits import Budget
from liftwise.logic.tabular import Table

_KNOWN_TYPES = {"prob": "DOUBLE", "error": "DOUBLE", "truth": "BOOLEAN"}


def parquet_bytes(table: Table, as_csv: bytes) -> bytes:
    """The rows come as CSV, which DuckDB takes far more quickly than Python's objects."""
    types = ", ".join(
        f"{text_literal(name)}: '{_KNOWN_TYPES.get(name) or _sql_type(cells)}'"
        for name, cells in table.items()
    )
    with workspace("the Parquet file", Budget(math.inf, math.inf)) as space:
        target = space.scratch.with_suffix(".parquet")
        space.scratch.write_bytes(as_csv)
        space.database.execute(
            f"""COPY (FROM read_csv(
                {text_literal(space.scratch)}, auto_detect = false, header = true, delim = ',',
                quote = '"', escape = '"', columns = {{{types}}}, hive_partitioning = false
            )) TO {text_literal(target)} (FORMAT parquet)"""
        )
        return target.read_bytes()


def _sql_type(cells: Sequence[object]) -> str:
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, int):
        fits = all(abs(cell) < 2**63 for cell in cells if isinstance(cell, int))
        return "BIGINT" if fits else "DOUBLE"
    return "DOUBLE" if isinstance(first, float) else "VARCHAR"
