"""The weighted count of a grounding: exact, or for wide components Bethe's estimate."""

from decimal import Decimal

from liftwise.arithmetic import Number
from liftwise.arithmetic.certification import certified
from liftwise.arithmetic.rounding import log_decimal, sign_of, to_fraction
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.ground.solver import Solver
from liftwise.logic.results import CountResult


def exact_part(solver: Solver) -> Number:
    """The count of everything but the wide components."""

    def evaluate(numbers: Arithmetic) -> list[Number]:
        if not solver.parts:
            return [0]
        lone = solver.lone_weights(solver.parts.lone, numbers)
        factors = [true + false for true, false in zip(lone[::2], lone[1::2], strict=True)]
        if solver.narrow:
            factors += list(solver.narrow.precise(numbers, solver.budget).totals)
        factors.append(solver.weights.together(solver.parts.constants(), (), numbers))
        return [product([*factors, solver.weights.of_unused(False, numbers)])]

    return certified(evaluate, solver.request.exact, solver.weights.guard_bits)[0]


def is_possible(solver: Solver) -> bool:
    """Whether any world keeps the hard rules."""
    if not (solver.parts and solver.parts.linked):
        return solver.parts is not None
    from liftwise.ground.best.program import any_world

    return any_world(solver.parts.linked, solver.budget) is not None


def count(solver: Solver) -> CountResult:
    if solver.wide and solver.wide.hard.any() and solver.request.method == "auto":
        solver.must_be_exact = True  # Under hard rules, Bethe's estimate can be wildly wrong.
    solver.check_exact()
    total = exact_part(solver) if not solver.wide or is_possible(solver) else 0
    if total == 0 or not solver.wide:
        fraction = to_fraction(total) if solver.request.exact else None
        return CountResult(
            method="ground", log_count=log_decimal(total), sign=sign_of(total), count=fraction
        )
    from liftwise.ground.propagation import propagate_on

    estimate = propagate_on(solver.wide, solver.budget)[1]
    log = Decimal(estimate.log_total + solver.grounding.offsets[solver.wide.origin[1:]].sum())
    return CountResult(
        method="bp",
        exact=False,
        log_count=round(log_decimal(total) + log, 6),
        sign=1,
        notes=("this is Bethe's estimate, whose error is not known",),
        diagnostics=solver.shares() | estimate.report,
    )
