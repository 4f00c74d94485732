"""Say how a problem was lifted: the steps, the cost and the formula."""

from liftwise.lifted.counting import CompiledProblem
from liftwise.lifted.explanation.cost import cost
from liftwise.lifted.explanation.formula import equations
from liftwise.lifted.explanation.notation import Latex, Plain
from liftwise.lifted.explanation.steps import legend, steps
from liftwise.logic.results import Explanation


def explanation(compiled: CompiledProblem) -> Explanation:
    shattering = compiled.shattering
    shown = steps(compiled.compiler, shattering.theory)
    return Explanation(
        steps=shown,
        legend=legend(shattering, compiled.encoding, shown),
        cost=cost(compiled.root, shattering.vocabulary),
        formula=equations(compiled.root, shattering, Plain()),
        latex=equations(compiled.root, shattering, Latex()),
    )
