"""The rules that the compiler applied, each with the theory that it was applied to."""

from collections.abc import Iterator, Sequence

from liftwise.lifted.circuit import Condition
from liftwise.lifted.compiler import Compiler, Step
from liftwise.lifted.rules.propositional import unit_propagation
from liftwise.lifted.rules.subsumption import subsumption
from liftwise.lifted.theory import CONTRADICTION, Literal, Tally, Theory
from liftwise.lifted.translation.encoding import Encoding
from liftwise.lifted.translation.shattering import Shattering
from liftwise.lifted.vocabulary import ONE, VARIABLE_NAMES, Vocabulary
from liftwise.logic.display import ExplainedStep

MOST_STEPS = 80
_MOST_LINES = 8


def steps(compiler: Compiler, root: Theory) -> tuple[ExplainedStep, ...]:
    """Numbered from 1, nearest the root first. A theory that is met twice is listed once."""
    order, numbers, explained = [root], {root: 1}, []
    for theory in order:
        step, children = compiler.steps.get(theory), []
        for index, child in enumerate(_following(compiler, step) if step else ()):
            assert step
            if child not in numbers and len(order) < MOST_STEPS:
                order.append(child)
                numbers[child] = len(order)
            children.append(
                (step.branches[index] if index < len(step.branches) else "", numbers.get(child))
            )
        if step and step.rule:
            rule, reason = (
                step.rule.__name__.replace("_", " "),
                (step.rule.__doc__ or "").partition("\n")[0],
            )
        else:
            rule, reason = (
                ("false", "No world is left.")
                if theory.parts
                else ("true", "Nothing is left to satisfy.")
            )
        lines = _lines(compiler.vocabulary, theory)
        explained.append(
            ExplainedStep(
                numbers[theory], rule, step.detail() if step else "", reason, lines, tuple(children)
            )
        )
    return tuple(explained)


def _following(compiler: Compiler, step: Step) -> Sequence[Theory]:
    """Rounds of unit propagation, or of subsumption, are shown as one step."""
    while step.rule in (unit_propagation, subsumption):
        inner = compiler.steps.get(step.children[0])
        if inner is None or inner.rule is not step.rule:
            break
        step = inner
    return step.children


def _lines(vocabulary: Vocabulary, theory: Theory) -> tuple[str, ...]:
    if CONTRADICTION in theory.clauses:
        return ()
    clauses = sorted(theory.clauses, key=lambda clause: (len(clause.domains), clause))
    lines = [
        _scope(vocabulary, clause.domains)
        + (" v ".join(_literal(vocabulary, x) for x in clause.literals) or "false")
        for clause in clauses[:_MOST_LINES]
    ]
    lines += [f"... and {len(clauses) - _MOST_LINES} more clauses"] * (len(clauses) > _MOST_LINES)
    lines += sorted(_tally(vocabulary, tally) for tally in theory.tallies)[:_MOST_LINES]
    for ordering in theory.orderings:
        lines.append(
            f"{', '.join(map(vocabulary.domain_text, sorted(ordering.domains)))} stand in a line"
        )
    return tuple(lines)


def _scope(vocabulary: Vocabulary, domains: tuple[int, ...]) -> str:
    by_domain: dict[int, list[str]] = {}
    for name, domain in zip(VARIABLE_NAMES, domains, strict=False):
        by_domain.setdefault(domain, []).append(name)
    parts = [
        f"{' != '.join(names)} in {vocabulary.domain_text(d)}" for d, names in by_domain.items()
    ]
    return f"for {', '.join(parts)}:  " if parts else ""


def _literal(vocabulary: Vocabulary, literal: Literal) -> str:
    relation, sign, arguments = literal
    return "!" * (not sign) + vocabulary.atom_text(relation, [VARIABLE_NAMES[v] for v in arguments])


def _tally(vocabulary: Vocabulary, tally: Tally) -> str:
    terms = []
    for term in tally.terms[:_MOST_LINES]:
        arity = len(vocabulary.relations[term.relation].domains)
        names = [VARIABLE_NAMES[term.row.index(i)] if i in term.row else "*" for i in range(arity)]
        scale = "" if term.coefficient == 1 else f"{term.coefficient} "
        terms.append(
            f"{scale}|{'!' * (not term.sign)}{vocabulary.atom_text(term.relation, names)}|"
        )
    terms += ["..."] * (len(tally.terms) > _MOST_LINES)
    guard = f"{_literal(vocabulary, tally.guard)} <=> " if tally.guard else ""
    scope, total = _scope(vocabulary, tally.domains), " + ".join(terms)
    return f"{scope}{guard}{total} {condition_text(tally.condition)}"


def condition_text(condition: Condition) -> str:
    return " or ".join(
        f"= {least}"
        if least == most
        else f"<= {most}"
        if least is None
        else f">= {least}"
        if most is None
        else f"from {least} to {most}"
        for least, most in condition.ranges()
    )


def legend(
    shattering: Shattering, encoding: Encoding, shown: Sequence[ExplainedStep]
) -> dict[str, str]:
    """What the names mean that the user did not write."""
    text = " ".join(line for step in shown for line in step.theory)
    signs = {"{P(_)}": "the objects for which P holds", ONE: "one object that a rule singled out"}
    return dict(_meanings(shattering, encoding)) | {s: m for s, m in signs.items() if s[0] in text}


def _meanings(shattering: Shattering, encoding: Encoding) -> Iterator[tuple[str, str]]:
    for domain, block in list(shattering.layout.blocks.items())[:_MOST_LINES]:
        groups = f" in {len(block.group_sizes):,} groups" if len(block.group_sizes) > 1 else ""
        yield (
            shattering.vocabulary.domain_text(domain),
            f"{block.size:,} object{'s' * (block.size != 1)}{groups}",
        )
    helpers = [(name, symbol) for name, symbol in encoding.symbols.items() if symbol.meaning]
    for name, symbol in helpers[: 3 * _MOST_LINES]:
        yield name.replace(" ", ""), symbol.meaning
