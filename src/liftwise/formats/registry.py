"""The table of languages, and the choice among them by name or file extension."""

from collections.abc import Callable
from pathlib import Path

from liftwise.errors import InputError, Source
from liftwise.formats.files import Document
from liftwise.formats.mln import read_alchemy, read_mln
from liftwise.formats.parfactors import read_parfactors
from liftwise.formats.wfomc import read_wfomc
from liftwise.logic.model import Model

READERS: dict[str, Callable[[Document], Model]] = {
    "mln": read_mln,
    "alchemy": read_alchemy,
    "wfomc": read_wfomc,
    "wmc": read_parfactors,
    "fg": read_parfactors,
}
"""By format."""
_EXTENSIONS = {".mln": "mln", ".wfomcs": "wfomc", ".wmc": "wmc", ".fg": "fg"}


def reader_for(format_name: str) -> Callable[[Document], Model]:
    if format_name not in READERS:
        raise InputError(f"unknown format {format_name}", fix=f"Choose from {', '.join(READERS)}.")
    return READERS[format_name]


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _EXTENSIONS:
        raise InputError(
            "cannot tell the language of this model from its extension",
            Source(str(path)),
            f"Use {', '.join(_EXTENSIONS)}, or say --format with one of {', '.join(READERS)}.",
        )
    return _EXTENSIONS[path.suffix.lower()]
