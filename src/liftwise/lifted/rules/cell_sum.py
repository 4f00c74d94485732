"""The cell sum, which lifts every theory whose clauses have at most two variables.

Given the cell of each object, its pairs are independent, so only the number of objects in each
cell matters (Beame, Van den Broeck, Gribkoff and Suciu, 2015). Quotas and orders add a little
more to remember.
"""

from liftwise.lifted.cells import CellTable, fits_cells
from liftwise.lifted.circuit import CellSum, OrderedSum, QuotaSum, RowSum
from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.pairs import PairTable
from liftwise.lifted.theory import Theory


def cell_sum(compiler: Compiler, theory: Theory) -> Steps:
    yield from ()  # The tables compile their own small theories.
    if not fits_cells(theory, compiler.vocabulary):
        return None
    table, make = CellTable(compiler, theory), compiler.build.make
    if table.is_unsatisfiable:
        return compiler.build.zero
    cells, pairs = tuple(cell for cell, _ in table.cells), PairTable(compiler, table)
    if table.ordering:
        links = tuple((placement, pairs.links(placement)) for placement in pairs.placements())
        return make(OrderedSum, cells, table.ordering.domains, links)
    if not any(tally.is_quota for tally in table.quotas):
        totals = tuple(tally.condition for tally in table.totals)
        return make(CellSum, cells, pairs.weights(), pairs.by_kind(), totals)
    if pairs.rows_are_independent:
        return make(RowSum, cells, pairs.by_kind())
    return make(QuotaSum, cells, pairs.links(None))
