"""The commands and their options."""

import argparse
import re
from decimal import Decimal

from liftwise import __version__
from liftwise.api import FORMATS, METHODS, OBJECTIVES
from liftwise.limits import (
    DEFAULT_ACCURACY,
    DEFAULT_MEGABYTES,
    DEFAULT_SECONDS,
    DEFAULT_STRUCTURE_SECONDS,
)

_SIZE = re.compile(r"\s*([^=\s]+)\s*=\s*([0-9][0-9_,]{0,40}(?:\.[0-9]+)?(?:[eE]\+?[0-9]{1,2})?)\s*")


def _size(text: str) -> tuple[str, int]:
    match = _SIZE.fullmatch(text)
    if match and re.fullmatch(r"[^,]*|[0-9]{1,3}(,[0-9]{3})+", match[2]):
        size = Decimal(match[2].replace(",", "").replace("_", ""))
        if size == int(size):
            return match[1], int(size)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a type and a whole number, such as person=1000 or person=1e9"
    )


def _add_output(command: argparse.ArgumentParser, output_help: str) -> None:
    command.add_argument("-o", "--output", metavar="PATH", help=output_help)
    command.add_argument("--json", action="store_true", help="reply with one JSON object")


def _add_problem(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="a model file, or example:NAME")
    for flags, metavar, text in [
        (("-e", "--evidence"), "PATH", "a .db file, a table, or a folder of tables"),
        (("-g", "--given"), "FORMULA", "condition on a formula"),
        (("--open",), "P,Q", "unlisted atoms of these predicates are unknown"),
        (("--closed",), "P,Q", "unlisted atoms of these predicates are false"),
    ]:
        add(*flags, metavar=metavar, action="append", default=[], help=f"{text} (repeatable)")
    text = "the size of a type, named objects included (repeatable)"
    add("-d", "--domain", metavar="TYPE=N", action="append", default=[], type=_size, help=text)
    add("--method", choices=METHODS, default="auto", help="a named method answers or refuses")
    add("--format", choices=FORMATS, help="the model's language, if not its extension's")
    add("--seed", type=int, help="for random draws; exact answers do not depend on it")
    for flag, metavar, default, text in [
        ("--accuracy", "ERROR", DEFAULT_ACCURACY, "the standard error at which a sampler stops"),
        ("--memory-limit", "MB", DEFAULT_MEGABYTES, "work that needs more is refused"),
    ]:
        text += " (default: %(default)g)"
        add(flag, metavar=metavar, type=float, default=default, help=text)
    text = f"(default: {DEFAULT_SECONDS:g}, or {DEFAULT_STRUCTURE_SECONDS:g} with --structure)"
    add(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        help=f"an answer that it cuts short says so {text}",
    )
    _add_output(command, "write to a file: .csv, .tsv, .parquet, .result, .json, or else text")


def _add_learning(command: argparse.ArgumentParser, train_help: str) -> None:
    add = command.add_argument
    add("--train", metavar="WORLD", nargs="+", action="extend", default=[], help=train_help)
    text = "by default conditional with -q, else likelihood if the model lifts, else pseudo"
    add("--objective", choices=OBJECTIVES, default="auto", help=text)
    add("--structure", action="store_true", help="learn formulas too")
    text = "the standard deviation of each weight's prior (default: 10 for likelihood, else 2)"
    add("--prior", metavar="DEVIATION", type=float, help=text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="liftwise",
        description="Exact lifted probabilistic inference.",
        epilog='Try: liftwise query example:smokers -q Cancer -g "Smokes(Anna)"',
    )
    parser.add_argument("--version", action="version", version=f"liftwise {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    count = command("count", "the weighted model count, under the evidence")
    query = command("query", "conditional probabilities")
    best = command("map", "a most probable world")
    explain = command("explain", "the method, its cost, its formula and its circuit")
    explain.epilog = (
        "With -o FILE.dot, .svg, .png or .pdf, draws the circuit; with .tex, the formula."
    )
    sample = command("sample", "worlds drawn from the model")
    sample.add_argument(
        "-n", type=int, default=1, help="how many (default: 1); for more, -o is a table or a folder"
    )
    score = command("score", "the log-likelihood of a world, or the quality of predictions")
    text = "true and false atoms to predict, as a .db file or tables; without it, -e is a world"
    score.add_argument("--truth", metavar="PATH", help=text)
    _add_learning(score, "cross-validate: score each world under what the others teach")
    learn = command("learn", "weights, and with --structure formulas too, from whole worlds")
    _add_learning(learn, "a .db file or a folder of tables; each is its own world (repeatable)")
    for verb, text in [
        (learn, "the predicates to predict, given the others"),
        (score, "the predicates to predict, instead of all that --truth has"),
        (query, "predicate names, an atom, a formula or a count such as |Smokes|"),
        (explain, "a query, which decides only which predicates are closed"),
        (best, "predicate names or atoms to report, instead of all"),
        (sample, "predicate names or atoms to report, instead of all"),
    ]:
        verb.add_argument(
            "-q",
            "--query",
            metavar="TEXT",
            action="append",
            default=[],
            help=f"{text} (repeatable)",
        )
    for verb in count, query, best, sample, learn, score, explain:
        _add_problem(verb)
    for verb in count, query:
        verb.add_argument("--exact", action="store_true", help="a fraction; needs rational weights")

    examples = command("examples", "list the bundled examples, print some, or copy them out")
    examples.add_argument("names", metavar="NAME", nargs="*", help="(default: all)")
    _add_output(examples, "copy the examples into this folder")
    return parser
