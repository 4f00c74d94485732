"""The cell sum, which lifts every theory whose clauses have at most two variables.

Given the cell of each object, its pairs are independent, so only the number of objects in each
cell matters (Beame, Van den Broeck, Gribkoff and Suciu, 2015). Quotas and orders add a little
more to remember.
"""

from functools import partial

from liftwise.lifted.cells import NO_QUOTA, CellTable, fits_cells
from liftwise.lifted.circuit import (
    Builder,
    Cell,
    CellSum,
    Links,
    Node,
    OrderedSum,
    QuotaSum,
    RowSum,
)
from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.domains import is_known
from liftwise.lifted.pairs import PairTable
from liftwise.lifted.rules.atom_counting import is_general, unary_relations
from liftwise.lifted.theory import Theory

_SHORT = 1000


def cell_sum(compiler: Compiler, theory: Theory) -> Steps:
    """Given the cell of each object, pairs are independent, so only the counts matter."""
    yield from ()  # The tables compile their own small theories.
    if not fits_cells(theory, compiler.vocabulary) or _is_inner_loop(compiler, theory):
        return None
    table, build = CellTable(compiler, theory), compiler.build
    compiler.note(partial(_cells_text, compiler, table.examples))
    empty = [compiler.vocabulary.for_each(domain, build.zero) for domain in table.barren]
    if build.zero in empty or not table.cells:
        return build.product(empty)
    return build.product([_over_cells(compiler, table), *empty])


def _cells_text(compiler: Compiler, examples: list[list[tuple[int, bool]]]) -> str:
    text = compiler.vocabulary.atom_text
    cells = (" ^ ".join("!" * (not value) + text(r) for r, value in cell) for cell in examples[:6])
    listed = "; ".join(f"cell {i}: {cell or 'everybody'}" for i, cell in enumerate(cells, 1))
    return listed + f"; and {len(examples) - 6} more" * (len(examples) > 6)


def _is_inner_loop(compiler: Compiler, theory: Theory) -> bool:
    """A short sum that is evaluated at many sizes is quicker as plain atom counting."""
    vocabulary = compiler.vocabulary
    varies = not all(map(is_known, theory.domains))
    varies = varies or any(vocabulary.relations[r].if_true.sizes for r in theory.relations)
    is_short = (
        vocabulary.largest_size <= _SHORT and 0 < len(unary_relations(vocabulary, theory)) <= 2
    )
    return varies and is_short and is_general(compiler, theory)


def _over_cells(compiler: Compiler, table: CellTable) -> Node:
    make = compiler.build.make
    cells, pairs = tuple(cell for cell, _ in table.cells), PairTable(compiler, table)
    if table.ordering:
        links = tuple((placement, pairs.links(placement)) for placement in pairs.placements())
        return make(OrderedSum, cells, table.ordering.domains, links)
    if not any(tally.is_quota for tally in table.quotas):
        totals = tuple(tally.condition for tally in table.totals)
        return make(CellSum, cells, pairs.weights(), pairs.by_kind(), totals)
    if pairs.rows_are_independent:
        return make(RowSum, cells, pairs.by_kind())
    if compiler.vocabulary.keeps_worlds:
        return make(QuotaSum, cells, pairs.links(None))
    return make(QuotaSum, *_deferred(cells, pairs.links(None), compiler.build))


def _deferred(
    cells: tuple[Cell, ...], links: Links, build: Builder
) -> tuple[tuple[Cell, ...], Links]:
    """Merge the cells of a domain if they differ only in the one link that each object can make.

    An object then picks its cell when it links or leaves, and no state counts the cells apart.
    """
    for domain in dict.fromkeys(cell.domain for cell in cells):
        members = [i for i, cell in enumerate(cells) if cell.domain == domain]
        others = [i for i in range(len(cells)) if i not in members]
        example, quotas = members[0], cells[members[0]].quotas
        bounded = [slot for slot, bounds in enumerate(quotas) if bounds != NO_QUOTA]
        if len(members) < 2 or len(bounded) != 1 or quotas[bounded[0]].most != 1:
            continue
        slot = bounded[0]
        idle = [
            [[link for link in options if not link.first[slot]] for options in links[i]]
            for i in members
        ]
        is_alike = all(cells[i].quotas == quotas and not cells[i].weight.varying for i in members)
        is_apart = all(
            links[i][j] == links[example][example] == tuple(idle[0][example])
            for i in members
            for j in members
        )
        if not (is_alike and is_apart and all(row == idle[0] for row in idle)):
            continue
        row = [
            (
                *idle[0][j],
                *(
                    link._replace(weight=build.product([cells[i].weight, link.weight]))
                    for i in members
                    for link in links[i][j]
                    if link.first[slot]
                ),
            )
            for j in [*others, example]
        ]
        table = [
            (*(links[i][j] for j in others), tuple(link.reversed() for link in row[k]))
            for k, i in enumerate(others)
        ]
        merged = Cell(domain, build.one, (), quotas, build.sum(cells[i].weight for i in members))
        return (*(cells[i] for i in others), merged), (*table, tuple(row))
    return cells, links
