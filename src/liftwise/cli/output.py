"""Write a reply to standard output, or to a file that appears whole or not at all."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from liftwise.errors import InputError, Source


def check_writable(output: str, inputs: Iterable[Path], is_folder: bool) -> None:
    """Fail before the work, not after it."""
    path = Path(output).resolve()
    if not path.parent.is_dir():
        raise InputError("its folder does not exist", Source(output), "Make the folder first.")
    if is_folder and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError("this is in use", Source(output), "Give -o a new or empty folder.")
    if not is_folder and path.is_dir():
        raise InputError("this is a folder", Source(output), "Give -o the name of a file.")
    if path.is_file() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError("this file is an input", Source(output), "Give -o another name.")


def write_reply(lines: Iterable[str], output: str | None) -> None:
    ended = _blocks(iter(lines))
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        sys.stdout.writelines(ended)
        sys.stdout.flush()
    else:
        write_file((block.encode() for block in ended), output)


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    """Writing a million lines one by one would take longer than making them."""
    while block := list(islice(lines, 4096)):
        yield "\n".join(block) + "\n"


def write_file(chunks: Iterable[bytes], output: str) -> None:
    path = Path(output)
    # A device or a pipe cannot be replaced, only written to.
    in_place = path.exists() and not path.is_file()
    path = path if in_place else path.resolve()
    draft = path if in_place else path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        if not in_place:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Source(output)) from None
    finally:
        if not in_place and draft.exists():
            draft.unlink()


def write_folder(files: Mapping[str, Iterable[str]], output: str) -> None:
    """The files are moved in only once all of them are written."""
    from tempfile import TemporaryDirectory  # Slow to import, and seldom needed.

    folder = Path(output).resolve()
    try:
        with TemporaryDirectory(
            ".part", ".", folder if folder.exists() else folder.parent
        ) as draft:
            for name, lines in files.items():
                write_reply(lines, str(Path(draft, name)))
            folder.mkdir(exist_ok=True)
            for name in files:
                Path(draft, name).replace(folder / name)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Source(output)) from None
