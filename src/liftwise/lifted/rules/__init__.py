"""The lifting rules, in the order in which the compiler tries them."""

from liftwise.lifted.compiler import Rule
from liftwise.lifted.rules.atom_counting import atom_counting, role_counting, single_occurrence
from liftwise.lifted.rules.cell_sum import cell_sum
from liftwise.lifted.rules.decomposer import decomposer
from liftwise.lifted.rules.markers import size_marker
from liftwise.lifted.rules.propositional import independence, shannon, unit_propagation
from liftwise.lifted.rules.recursion import clause_cut, domain_recursion, merge, recurrence
from liftwise.lifted.rules.small_domains import single_object, size_bound, size_guard
from liftwise.lifted.rules.subsumption import subsumption

RULES: tuple[Rule, ...] = (
    unit_propagation,
    subsumption,
    size_bound,
    independence,
    size_guard,
    decomposer,
    shannon,
    size_marker,
    role_counting,
    cell_sum,
    # The rest are for clauses of more than two variables.
    single_object,
    recurrence,
    merge,
    single_occurrence,
    atom_counting,
    domain_recursion,
    clause_cut,
)
