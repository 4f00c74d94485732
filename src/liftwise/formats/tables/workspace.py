"""A DuckDB in memory that reaches no file but those in a scratch folder of its own."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import TIMEOUT_MAX, Timer
from typing import NamedTuple

import duckdb

from liftwise.errors import InputError, Source, UnansweredError
from liftwise.limits import Budget

ATTACHED = "attached"


class Workspace(NamedTuple):
    database: duckdb.DuckDBPyConnection
    scratch: Path
    """Users' files are copied to this path, because DuckDB reads a name as a glob or a URL."""


def text_literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def workspace(file: str, budget: Budget, attach: Path | None = None) -> Iterator[Workspace]:
    """DuckDB's failures become messages about `file`."""
    task = f"working on {file}"
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": f"{min(max(budget.megabytes, 200), 1e9):.0f}MB",
    }
    with TemporaryDirectory() as folder, duckdb.connect(config=config) as database:
        alarm = Timer(min(budget.seconds_left, TIMEOUT_MAX), database.interrupt)
        try:
            database.execute("SET enable_progress_bar = false")
            database.execute(f"SET temp_directory = {text_literal(folder)}")
            database.execute(f"SET allowed_directories = [{text_literal(folder)}]")
            if attach:
                path = text_literal(attach.resolve())
                database.execute(f"ATTACH {path} AS {ATTACHED} (TYPE duckdb, READ_ONLY)")
            database.execute("SET enable_external_access = false; SET lock_configuration = true")
            alarm.start()
            yield Workspace(database, Path(folder, "table"))
        except duckdb.OutOfMemoryException:
            cause = f"the memory limit of {budget.megabytes:g} MB ran out while {task}"
            raise UnansweredError(cause, fix="Raise --memory-limit.") from None
        except duckdb.PermissionException:
            fix = "Store its rows in the file, with CREATE TABLE ... AS."
            raise InputError("a view reads from outside this file", Source(file), fix) from None
        except (duckdb.Error, OSError) as error:
            budget.check(task)
            cause = re.sub(r"^[\w ]*Error: ", "", str(error)).partition("\n")[0]
            cause = cause.replace(str(Path(folder, "table")), file)
            raise InputError(f"cannot use it as a table: {cause}", Source(file)) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # This is how DuckDB reports Ctrl-C.
                raise KeyboardInterrupt from None
            raise
        finally:
            alarm.cancel()
