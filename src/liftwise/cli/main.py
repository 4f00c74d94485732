"""Run one command, and turn its outcome into an exit code."""

import argparse
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from liftwise import api
from liftwise.cli.arguments import build_parser
from liftwise.cli.examples import run_examples
from liftwise.cli.json_reply import as_json
from liftwise.cli.output import check_writable, write_file, write_folder, write_reply
from liftwise.cli.progress import progress_bar
from liftwise.cli.tables import aligned, as_table, summary, world_files
from liftwise.errors import InputError, Source, UnansweredError
from liftwise.limits import CLOCK, rare_collections
from liftwise.logic.display import PICTURE_FORMATS
from liftwise.logic.results import Explanation, LearnResult, Result, SampleResult


def main(words: Sequence[str] | None = None) -> int:
    # Our matrices are small, and on a busy machine BLAS's threads make them 100 times slower.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = build_parser()
    arguments = parser.parse_args(words)
    try:
        if arguments.command is None:
            parser.print_help()
        elif arguments.command == "examples":
            write_reply(run_examples(arguments.names, arguments.output, arguments.json), None)
        else:
            _reply(arguments)
    except InputError as error:
        return _fail(f"error: {error}", 2)
    except UnansweredError as error:
        return _fail(f"no answer: {error}", 3)
    except MemoryError:
        return _fail(
            "no answer: the machine ran out of memory\nTry smaller sizes with --domain.", 3
        )
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:
        # The reader has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _note(text: str) -> None:
    print(f"liftwise: note: {text}", file=sys.stderr)


def _fail(message: str, code: int) -> int:
    print(f"liftwise: {message}", file=sys.stderr)
    return code


@rare_collections()
def _reply(arguments: argparse.Namespace) -> None:
    output, command = arguments.output, arguments.command
    suffix = Path(output or "").suffix.lower().lstrip(".")
    is_data = _is_data_format(suffix, arguments)
    is_json = arguments.json or suffix == "json"
    is_folder = command == "sample" and arguments.n > 1 and output and not (is_json or is_data)
    model = api.load(arguments.model, arguments.format)
    if output is not None:
        truth = [arguments.truth] if command == "score" and arguments.truth else []
        worlds = getattr(arguments, "train", [])
        inputs = api.files_read(
            [arguments.model, *model.sources, *arguments.evidence, *truth, *worlds]
        )
        check_writable(output, inputs, bool(is_folder))
    CLOCK.on_excuse = partial(_note, "compiling kernels, which happens once for each method")
    result = _answer(model, arguments)
    for note in result.notes:
        _note(note)
    if isinstance(result, LearnResult) and not (is_data or suffix == "json"):
        if output or not is_json:
            write_reply(result.text.splitlines(), output)
        if output or is_json:
            write_reply(as_json(result) if is_json else aligned(summary(result)), None)
    elif is_data:
        write_file([api.encode_result(result, suffix)], output)
        # The file has no place for how the answer was obtained.
        write_reply(as_json(result) if is_json else aligned(summary(result)), None)
    elif is_json:
        write_reply(as_json(result), output)
    elif is_folder and isinstance(result, SampleResult):
        write_folder(world_files(result), output)
    elif isinstance(result, Explanation) and suffix in PICTURE_FORMATS:
        write_file([result.picture(suffix)], output)
    elif isinstance(result, Explanation) and suffix in ("dot", "tex"):
        write_reply(
            [result.dot] if suffix == "dot" else (rf"\[ {x} \]" for x in result.latex), output
        )
    else:
        write_reply(as_table(result), output)


def _is_data_format(suffix: str, arguments: argparse.Namespace) -> bool:
    """Refuses an extension that promises a format which would not be written."""
    formats: tuple[str, ...] = () if arguments.command == "explain" else api.TABLE_FORMATS
    if arguments.command in ("query", "map", "sample"):
        formats += api.ALCHEMY_FORMATS
    known = (*api.TABLE_FORMATS, *api.ALCHEMY_FORMATS, "duckdb", "xlsx", "xls", "ods")
    if suffix in known and suffix not in formats:
        fix = f"End the name in .{', .'.join([*formats, 'json'])} or .txt."
        cause = f"{arguments.command} does not write .{suffix} files"
        raise InputError(cause, Source(arguments.output), fix)
    return suffix in formats


def _answer(model: api.Model, arguments: argparse.Namespace) -> Result:
    with progress_bar() as progress:
        options = api.Options(
            evidence=arguments.evidence,
            given=arguments.given,
            domains=dict(arguments.domain),
            open=arguments.open,
            closed=arguments.closed,
            method=arguments.method,
            seed=arguments.seed,
            accuracy=arguments.accuracy,
            memory_limit=arguments.memory_limit,
            progress=progress,
        )
        if arguments.time_limit is not None:
            options["time_limit"] = arguments.time_limit
        if arguments.command in ("learn", "score"):
            plan = {name: getattr(arguments, name) for name in ("objective", "structure", "prior")}
            if arguments.command == "learn":
                return model.learn(arguments.train, *arguments.query, **plan, **options)
            if arguments.train and not arguments.truth:
                return model.cross_validate(arguments.train, *arguments.query, **plan, **options)
            if arguments.train or plan != {"objective": "auto", "structure": False, "prior": None}:
                fix = "To cross-validate, give two or more worlds with --train, and no --truth."
                raise InputError("these options of score do not go together", fix=fix)
        if arguments.command == "count":
            return model.count(exact=arguments.exact, **options)
        if arguments.command == "explain":
            return model.explain(*arguments.query, **options)
        if arguments.command == "map":
            return model.map(*arguments.query, **options)
        if arguments.command == "sample":
            return model.sample(*arguments.query, n=arguments.n, **options)
        if arguments.command == "score":
            return model.score(*arguments.query, truth=arguments.truth, **options)
        return model.query(*arguments.query, exact=arguments.exact, **options)
