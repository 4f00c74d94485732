"""Run one command, and turn its outcome into an exit code."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from liftwise import api
from liftwise.cli.arguments import build_parser
from liftwise.cli.examples import run_examples
from liftwise.cli.json_reply import as_json
from liftwise.cli.output import check_writable, write_file, write_folder, write_reply
from liftwise.cli.progress import progress_bar
from liftwise.cli.tables import as_table, world_files
from liftwise.errors import InputError, UnansweredError
from liftwise.logic.display import PICTURE_FORMATS
from liftwise.logic.results import Explanation, Result, SampleResult


def main(words: Sequence[str] | None = None) -> int:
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


def _fail(message: str, code: int) -> int:
    print(f"liftwise: {message}", file=sys.stderr)
    return code


def _reply(arguments: argparse.Namespace) -> None:
    output = arguments.output
    is_folder = arguments.command == "sample" and arguments.n > 1 and output and not arguments.json
    check_writable(output, [arguments.model, *arguments.evidence], bool(is_folder))
    result, suffix = _answer(arguments), Path(output or "").suffix.lower().lstrip(".")
    if is_folder and isinstance(result, SampleResult):
        write_folder(world_files(result), output)
    elif isinstance(result, Explanation) and not arguments.json and suffix in PICTURE_FORMATS:
        write_file([result.picture(suffix)], output)
    elif isinstance(result, Explanation) and not arguments.json and suffix in ("dot", "tex"):
        write_reply(
            [result.dot] if suffix == "dot" else (rf"\[ {x} \]" for x in result.latex), output
        )
    else:
        write_reply(as_json(result) if arguments.json else as_table(result), output)


def _answer(arguments: argparse.Namespace) -> Result:
    with progress_bar() as progress:
        model = api.load(arguments.model, arguments.format)
        options = api.Options(
            evidence=arguments.evidence,
            given=arguments.given,
            domains=dict(arguments.domain),
            open=arguments.open,
            closed=arguments.closed,
            method=arguments.method,
            seed=arguments.seed,
            accuracy=arguments.accuracy,
            time_limit=arguments.time_limit,
            memory_limit=arguments.memory_limit,
            progress=progress,
        )
        if arguments.command == "count":
            return model.count(exact=arguments.exact, **options)
        if arguments.command == "explain":
            return model.explain(*arguments.query, **options)
        if arguments.command == "map":
            return model.map(*arguments.query, **options)
        if arguments.command == "sample":
            return model.sample(*arguments.query, n=arguments.n, **options)
        return model.query(*arguments.query, exact=arguments.exact, **options)
