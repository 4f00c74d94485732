"""Find and read the files that a model includes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liftwise.errors import InputError, Source
from liftwise.formats.files import Document, read_text
from liftwise.limits import MAX_INCLUDE_DEPTH, MAX_MODEL_BYTES


class Includes:
    def __init__(self, document: Document) -> None:
        self._open = [document.path] if document.path else []
        self._seen: set[str] = set()
        self._length = len(document.text)

    @contextmanager
    def opened(self, name: str, source: Source) -> Iterator[Document]:
        """The file, which is empty if it was included before: its rules must not count twice."""
        path = self._locate(name, source)
        real = os.path.realpath(path)
        if real in map(os.path.realpath, self._open):
            chain = " -> ".join(str(file) for file in (*self._open, path))
            raise InputError(f"{name} includes itself", source, f"Break the cycle {chain}.")
        if len(self._open) > MAX_INCLUDE_DEPTH:
            raise InputError(f"includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}", source)
        text = "" if real in self._seen else self._read(path, source)
        self._seen.add(real)
        self._open.append(path)
        yield Document(text, str(path), path)
        self._open.pop()

    def _locate(self, name: str, source: Source) -> Path:
        if Path(name).suffix.lower() == ".cpp":
            fix = "Declare each function, and give its values as evidence: 2 = min(2, 5)"
            raise InputError("functions linked in from C++ are not supported", source, fix)
        if not self._open:
            fix = "Save the model and load it by its path, or paste the other file's text here."
            raise InputError("a model given as text cannot include files", source, fix)
        path = self._open[-1].parent / name
        # Errors quote lines, so a model must not be able to name just any file.
        if not (name.lower().endswith(".mln") and os.path.realpath(path).lower().endswith(".mln")):
            fix = "Rename it if it is a model. Give evidence with -e."
            raise InputError("only .mln files can be included", source, fix)
        return path

    def _read(self, path: Path, source: Source) -> str:
        try:
            text = read_text(path, MAX_MODEL_BYTES)
        except InputError as error:
            if error.source and error.source.line:
                raise
            raise InputError(f"cannot include {path}: {error.cause}", source, error.fix) from None
        self._length += len(text)
        if self._length > MAX_MODEL_BYTES:
            limit = MAX_MODEL_BYTES // 10**6
            raise InputError(f"with this file, the model is over the limit of {limit} MB", source)
        return text
