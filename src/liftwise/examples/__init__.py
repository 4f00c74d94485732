"""The bundled examples. `example:NAME` stands for one wherever a path is expected."""

import os
from pathlib import Path

from liftwise.errors import InputError, suggest

_PREFIX = "example:"


def bundled() -> dict[str, Path]:
    """The files, by name."""
    paths = sorted(Path(__file__).parent.glob("[!_]*"))
    return {path.name: path for path in paths}


def summary(path: Path) -> str:
    """An example's first line is a comment that says what it shows."""
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("/# ")


def find(name: str) -> Path:
    """A file by its name; a model's extension may be left out."""
    files = bundled()
    models = {path.stem: path for path in files.values() if path.suffix != ".db"}
    if found := files.get(name) or models.get(name):
        return found
    fix = suggest(name, [*models, *files], "List them with: liftwise examples")
    raise InputError(f"there is no example called {name}", fix=fix)


def locate(path: str | os.PathLike[str]) -> Path:
    is_example = isinstance(path, str) and path.startswith(_PREFIX)
    return find(str(path).removeprefix(_PREFIX)) if is_example else Path(path)
