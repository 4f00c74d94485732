"""The lifting rules, in the order in which the compiler tries them."""

from liftwise.lifted.compiler import Rule
from liftwise.lifted.rules.cell_sum import cell_sum
from liftwise.lifted.rules.decomposer import decomposer
from liftwise.lifted.rules.markers import size_marker
from liftwise.lifted.rules.propositional import independence, shannon, unit_propagation

RULES: tuple[Rule, ...] = (
    unit_propagation,
    independence,
    decomposer,
    shannon,
    size_marker,
    cell_sum,
)
