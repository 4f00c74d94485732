"""Read evidence in Alchemy's `.db` format: `P(A)`, `!P(A)`, `?P(A)` or `0.8 P(A)` on each line."""

import re

from liftwise.errors import InputError, Source
from liftwise.formats.formulas import MLN, FormulaParser
from liftwise.formats.tokens import NUMBER, STRING, Tokens, exact_number
from liftwise.limits import Budget
from liftwise.logic.evidence import IS_FALSE, IS_TRUE, IS_UNKNOWN, Evidence
from liftwise.logic.formulas import Naming
from liftwise.logic.model import Arguments, Model, Predicate, Weights, check_arity

_BLOCK_COMMENT = re.compile(rf"({STRING}|//[^\n]*)|/\*[\s\S]*?(\*/|\Z)")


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
            arguments = tuple(inside.replace(" ", "").split(","))
        elif parsed := _parse(line, name, number, model):
            mark, spelling, arguments = parsed
        else:
            continue
        if mark not in marks:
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


def _parse(
    line: str, name: str, number: int, model: Model
) -> tuple[str | None, str, Arguments] | None:
    if not line.strip():
        return None
    tokens = Tokens(line, name, MLN, first_line=number)
    if tokens.at("end"):
        return None
    if tokens.at("name", "=") or tokens.at("string", "="):
        raise tokens.error("functions are not supported", "Write a fact, such as Mother(Bo, Ann).")
    mark = None
    if tokens.at("-", "number"):
        mark = tokens.take().text + tokens.take().text
    elif tokens.peek().kind in ("!", "?", "number"):
        token = tokens.take()
        mark = token.text if token.kind == "number" else token.kind
    fix = "A line holds one fact: P(A), !P(A), ?P(A) or 0.8 P(A)."
    predicate = tokens.expect("name", "a predicate", fix).text
    arguments: Arguments = ()
    if tokens.skip("("):
        parser = FormulaParser(tokens, model.naming)
        arguments = () if tokens.at(")") else parser.separated(parser.constant)
        tokens.expect(")", "',' or ')'", "Put a name with spaces or punctuation in double quotes.")
    tokens.skip(".")
    tokens.expect("end", "the end of the line", fix)
    return mark, predicate, arguments


def _soft(mark: str, source: Source) -> Weights:
    probability = exact_number(mark, source)
    if not 0 <= probability <= 1:
        raise InputError(f"{mark} is not a probability", source, "Give a number from 0 to 1.")
    return probability, 1 - probability
