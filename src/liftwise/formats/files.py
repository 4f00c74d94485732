"""Read the text of an input file."""

from pathlib import Path

from liftwise.errors import InputError, Source, suggest


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8 text, with or without a byte-order mark, and with any line ends."""
    source = Source(str(path))
    try:
        with path.open(encoding="utf-8-sig") as file:
            # A pipe has no size on disk, so the read is bounded as well.
            if path.stat().st_size <= max_bytes and len(text := file.read(max_bytes)) < max_bytes:
                return text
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
    raise InputError(f"the file is larger than the limit of {max_bytes // 10**6} MB", source)
