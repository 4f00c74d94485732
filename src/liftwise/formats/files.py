"""Find input files, and read their text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from liftwise.errors import InputError, Source, suggest


class Document(NamedTuple):
    """The text of a model, and its name in messages."""

    text: str
    name: str
    path: Path | None = None
    """None for text that was not read from a file. Such a model may open no files."""


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8 text, with or without a byte-order mark, and with any line ends."""
    check_file(path, max_bytes)
    with _reading(path), path.open(encoding="utf-8-sig") as file:
        # A pipe has no size on disk, so its read is bounded instead.
        text = file.read(-1 if path.is_file() else max_bytes + 1)
    _check_size(path, len(text), max_bytes)
    return text


def check_file(path: Path, max_bytes: int | None = None) -> int:
    """The size of a file that exists and is within the limit."""
    with _reading(path):
        size = path.stat().st_size
    _check_size(path, size, max_bytes)
    return size


def list_folder(folder: Path) -> list[Path]:
    """Without hidden files, and the locks that spreadsheets leave beside open ones."""
    with _reading(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def _check_size(path: Path, size: int, max_bytes: int | None) -> None:
    if max_bytes and size > max_bytes:
        cause = f"the file is larger than the limit of {max_bytes // 10**6:,} MB"
        raise InputError(cause, Source(str(path)))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    source = Source(str(path))
    try:
        yield
    except FileNotFoundError:
        neighbours = (str(other) for other in path.parent.glob(f"*{path.suffix}"))
        fix = suggest(str(path), neighbours, "Check the path.")
        raise InputError("no such file", source, fix) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", source) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        fix = "Save the file with UTF-8 encoding."
        raise InputError("this is not UTF-8 text", Source(str(path), line), fix) from None
