"""The `examples` command."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from liftwise import examples
from liftwise.cli.tables import aligned
from liftwise.errors import InputError, Source


def run_examples(names: Sequence[str], folder: str | None, as_json: bool) -> Iterable[str]:
    paths = [examples.find(name) for name in names] or list(examples.bundled().values())
    if folder:
        paths = _copy(paths, Path(folder))
    if as_json:
        rows = [{"name": p.name, "path": str(p), "summary": examples.summary(p)} for p in paths]
        return [json.dumps({"examples": rows})]
    if folder:
        return map(str, paths)
    if names:
        return [path.read_text(encoding="utf-8").rstrip() for path in paths]
    listing = aligned([(path.name, examples.summary(path)) for path in paths])
    return [*listing, "", "Print one with its command line: liftwise examples smokers"]


def _copy(paths: Sequence[Path], folder: Path) -> list[Path]:
    copies = [folder / path.name for path in paths]
    try:
        for path, copy in zip(paths, copies, strict=True):
            if copy.exists() and copy.read_bytes() != path.read_bytes():
                raise InputError("this file exists", Source(str(copy)), "Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, copy in zip(paths, copies, strict=True):
            copy.write_bytes(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", Source(str(folder))) from None
    return copies
