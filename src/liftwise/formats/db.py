"""Read evidence in Alchemy's `.db` format: `P(A)`, `!P(A)`, `?P(A)`, `0.8 P(A)` or `B = f(A)`."""

import re
from collections.abc import Iterable, Iterator

from liftwise.errors import InputError, Source
from liftwise.formats.formulas import MLN, FormulaParser
from liftwise.formats.tokens import NUMBER, STRING, Tokens, exact_number
from liftwise.limits import Budget
from liftwise.logic.evidence import IS_FALSE, IS_TRUE, IS_UNKNOWN, Evidence
from liftwise.logic.formulas import Naming
from liftwise.logic.model import Arguments, Model, Predicate, Weights, check_arity

_BLOCK_COMMENT = re.compile(rf"({STRING}|//[^\n]*)|/\*[\s\S]*?(\*/|\Z)")
_VALUE = "="
_Statement = tuple[str | None, str, Arguments]
"""The mark before a fact, the predicate and the arguments. A function's value comes last."""


def read_db(text: str, name: str, model: Model, evidence: Evidence, budget: Budget) -> None:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if "/*" in text:
        text = _BLOCK_COMMENT.sub(_blank_comment, text)
    lines = text.split("\n")
    budget.reserve(400 * len(lines), f"reading {name}")
    plain_line = _plain_line(model.naming)
    marks: dict[str | None, Weights] = {None: IS_TRUE, "!": IS_FALSE, "?": IS_UNKNOWN}
    predicates: dict[tuple[str, int], Predicate] = {}
    for number, line in enumerate(lines, 1):
        if not number % 10_000:
            budget.check(f"reading {name}", number, len(lines))
        if match := plain_line.fullmatch(line):
            mark, spelling, inside = match.groups()
            found: Iterable[_Statement] = [
                (mark, spelling, tuple(inside.replace(" ", "").split(",")))
            ]
        else:
            found = _parse(Tokens(line, name, MLN, number), model.naming) if line.strip() else ()
        for mark, spelling, arguments in found:
            if mark == _VALUE:
                source = Source(name, number, line.strip())
                check_arity(model.function(spelling, source), len(arguments) - 1, source)
                evidence.add(spelling, arguments, (IS_TRUE, name, number))
                continue
            if mark and mark not in marks:
                marks[mark] = _soft(mark, Source(name, number, line.strip()))
            predicate = predicates.get((spelling, len(arguments)))
            if predicate is None:
                source = Source(name, number, line.strip())
                predicate = predicates[spelling, len(arguments)] = model.predicate(spelling, source)
                check_arity(predicate, len(arguments), source)
            evidence.add(predicate.name, arguments, (marks[mark], name, number))


def _plain_line(naming: Naming) -> re.Pattern[str]:
    """Nearly every line has this shape, and a match is far quicker than the parser."""
    constant = rf"[{'A-Z' if naming == 'lower' else 'a-z'}0-9][\w'-]*"
    return re.compile(
        rf"\s*(?:([!?]|{NUMBER}(?=\s))\s*)?([A-Za-z][\w'-]*)"
        rf"\( ?({constant}(?:, ?{constant})*) ?\)\s*"
    )


def _blank_comment(match: re.Match[str]) -> str:
    """Keep the line ends of a block comment, so that line numbers hold."""
    if match[1] or not match[2]:
        return match[0]
    return " " + "\n" * match[0].count("\n")


def _parse(tokens: Tokens, naming: Naming) -> Iterator[_Statement]:
    parser = FormulaParser(tokens, naming)
    fix = "Write facts as P(A), !P(A), ?P(A) or 0.8 P(A), and values as Ann = mother(Bo)."
    while not tokens.at("end"):
        mark, value = None, []
        if tokens.peek(1 + tokens.at("-")).kind == "=":
            value = [parser.constant()]
            mark = tokens.take().kind
        elif tokens.at("-", "number"):
            mark = tokens.take().text + tokens.take().text
        elif tokens.peek().kind in ("!", "?", "number"):
            token = tokens.take()
            mark = token.text if token.kind == "number" else token.kind
        name = tokens.expect("name", "a function" if value else "a predicate", fix).text
        arguments = parser.listed(parser.constant, ")") if tokens.skip("(") else ()
        if tokens.at("number") or tokens.at("-", "number"):
            # It might be a hybrid model's value as well as the next fact's probability.
            fix = "Put a probability first on its line. Hybrid models are not supported."
            raise tokens.error("a number follows this fact", fix)
        tokens.skip(".")
        if not (arguments and tokens.peek().kind in ("name", "!", "?")):
            tokens.expect("end", "the end of the line", fix)
        yield mark, name, (*arguments, *value)


def _soft(mark: str, source: Source) -> Weights:
    probability = exact_number(mark, source)
    if not 0 <= probability <= 1:
        raise InputError(f"{mark} is not a probability", source, "Give a number from 0 to 1.")
    return probability, 1 - probability
