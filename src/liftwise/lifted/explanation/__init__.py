"""Say how a problem was lifted: the steps, the cost and the formula."""

from liftwise.lifted.counting import Counter
from liftwise.lifted.explanation.cost import cost
from liftwise.lifted.explanation.formula import equations
from liftwise.lifted.explanation.notation import Latex, Plain
from liftwise.lifted.explanation.steps import legend, steps
from liftwise.logic.results import Explanation


def explanation(counter: Counter) -> Explanation:
    shattering = counter.shattering
    shown = steps(counter.compiler, shattering.theory)
    return Explanation(
        steps=shown,
        legend=legend(shattering, counter.encoding, shown),
        cost=cost(counter.root, shattering.vocabulary),
        formula=equations(counter.root, shattering, Plain()),
        latex=equations(counter.root, shattering, Latex()),
    )
