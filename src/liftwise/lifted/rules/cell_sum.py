"""The cell sum, which lifts every theory whose clauses have at most two variables.

Given the cell of each object, its pairs are independent, so only the number of objects in each
cell matters (Beame, Van den Broeck, Gribkoff and Suciu, 2015).
"""

from liftwise.lifted.cells import CellTable
from liftwise.lifted.circuit import CellSum
from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.theory import Theory


def cell_sum(compiler: Compiler, theory: Theory) -> Steps:
    yield from ()  # The table compiles its own small theories.
    if any(len(clause.domains) > 2 for clause in theory):
        return None
    table = CellTable(compiler, theory)
    if table.is_unsatisfiable:
        return compiler.build.zero
    domains = tuple(cell.domain for cell in table.cells)
    weights = tuple(cell.weight for cell in table.cells)
    return compiler.build.make(CellSum, domains, weights, table.pairs(), *table.by_kind())
