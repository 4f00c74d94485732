"""Pictures and notebook pages for results. Users' text is escaped in each."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from textwrap import wrap
from typing import NamedTuple

from liftwise.errors import InputError

PICTURE_FORMATS = ("svg", "png", "pdf")
_MOST_ROWS = 200
_SYMBOLS = {
    " v ": " \N{LOGICAL OR} ",
    " != ": " ≠ ",
    " ^ ": " ∧ ",
    " in ": " ∈ ",
    "<=>": "⇔",
    "<=": "≤",
    ">=": "≥",
    "!": "¬",
}
# What each rule does with the counts of the theories below it, and the colour of that.
_OPERATIONS = {
    "shannon": ("add the two cases", "#fde9c8"),
    "size guard": ("pick by size", "#fde9c8"),
    "size bound": ("pick by size", "#fde9c8"),
    "domain recursion": ("pick by size", "#fde9c8"),
    "atom counting": ("sum over how many", "#fde9c8"),
    "cell sum": ("sum over cell counts", "#fde9c8"),
    "independence": ("multiply the parts", "#d6e8f7"),
    "decomposer": ("one factor for each object", "#d6e8f7"),
    "unit propagation": ("multiply by their weights", "#d6e8f7"),
    "recurrence": ("call a function of the sizes", "#e4dcf3"),
    "merge": ("call a function of the sizes", "#e4dcf3"),
    "true": ("counts 1", "#dcefd8"),
    "false": ("counts 0", "#f6d9d6"),
}


class ExplainedStep(NamedTuple):
    number: int
    rule: str
    detail: str
    """What the rule chose, such as an atom or a domain."""
    reason: str
    theory: tuple[str, ...]
    children: tuple[tuple[str, int | None], ...]
    """The case that each smaller theory stands for, and its step, unless that is left out."""


def dot(steps: Sequence[ExplainedStep], legend: Mapping[str, str], formula: Sequence[str]) -> str:
    """The circuit in Graphviz's language: each box is a theory, and the rule that counts it."""
    lines = ["digraph circuit {", 'node [shape=plain fontname="Helvetica" fontsize=11]']
    lines.append('edge [fontname="Helvetica" fontsize=10 color="#555555"]')
    for step in steps:
        operation, colour = _OPERATIONS.get(step.rule, ("same count, simpler theory", "#ececec"))
        title = f"<b>{step.number}. {escape(step.rule.capitalize())}</b>"
        title += "".join(f"<br/>{escape(line)}" for line in wrap(_symbolic(step.detail), 60)[:3])
        cells = [f'<td bgcolor="{colour}">{title}<br/><i>{operation}</i></td>']
        cells[:0] = [_left_aligned(map(_symbolic, step.theory))] if step.theory else []
        lines.append(f"s{step.number} [label={_box(cells)}]")
        for case, child in step.children:
            target = f"s{child}" if child else f"more{step.number}"
            lines += [] if child else [f'{target} [label="..."]']
            is_back = (
                child is not None and child <= step.number and step.rule in ("recurrence", "merge")
            )
            style = " style=dashed constraint=false" if is_back else ""
            label = f"< {escape(case or 'again, smaller')}>" if case or is_back else '""'
            lines.append(f"s{step.number} -> {target} [label={label}{style}]")
    if legend:
        rows = (line for name, meaning in legend.items() for line in wrap(f"{name}: {meaning}", 70))
        lines.append(f"legend [label={_box(['<td><b>Names</b></td>', _left_aligned(rows)])}]")
    if steps and len(formula) <= 12:
        rows = (line for x in formula for line in wrap(x, 70, subsequent_indent="      "))
        lines.append(f"formula [label={_box(['<td><b>Count</b></td>', _left_aligned(rows)])}]")
        lines.append("legend -> formula [style=invis]" if legend else "")
    return "\n".join([*lines, "}"])


def _symbolic(text: str) -> str:
    for plain, symbol in _SYMBOLS.items():
        text = text.replace(plain, symbol)
    return text


def _left_aligned(lines: Iterable[str]) -> str:
    return "<td>" + "".join(f'{escape(line)}<br align="left"/>' for line in lines) + "</td>"


def _box(cells: Iterable[str]) -> str:
    rows = "".join(f"<tr>{cell}</tr>" for cell in cells)
    return f'<<table border="0" cellborder="1" cellspacing="0" cellpadding="5">{rows}</table>>'


def picture(source: str, format: str) -> bytes:
    import shutil
    import subprocess

    if format not in PICTURE_FORMATS:
        raise InputError(
            f"unknown picture format {format}", fix=f"Choose from {', '.join(PICTURE_FORMATS)}."
        )
    if (program := shutil.which("dot")) is None:
        raise InputError(
            "drawing a picture needs Graphviz's dot", fix="Install Graphviz, or write a .dot file."
        )
    drawn = subprocess.run(
        [program, f"-T{format}"], input=source.encode(), capture_output=True, check=False
    )
    if drawn.returncode:
        raise InputError(f"Graphviz failed: {drawn.stderr.decode(errors='replace').strip()}")
    return drawn.stdout


def html_table(rows: Sequence[Sequence[str]], heading: Sequence[str] = ()) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:left">{escape(c)}</{tag}>' for c in cells)
            + "</tr>"
        )

    more = [[f"... and {len(rows) - _MOST_ROWS:,} more"]] if len(rows) > _MOST_ROWS else []
    body = "".join(row(cells, "td") for cells in [*rows[:_MOST_ROWS], *more])
    return f"<table>{row(heading, 'th') if heading else ''}{body}</table>"
