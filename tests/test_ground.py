"""Each ground method on random models, against enumeration of their worlds."""

import math

import pytest
from checks import Comparison, SampledComparison
from random_cases import (
    ClauseGenerator,
    CountingGenerator,
    Generator,
    LinkGenerator,
    OrderGenerator,
)

from liftwise import UnansweredError, planner
from liftwise.ground import colours, marginals
from liftwise.ground.cells import engines
from liftwise.ground.grounding import groundings
from liftwise.logic import paths


class ShortOrders(OrderGenerator):
    """Grounding an order of five makes tables with millions of entries."""

    def declare(self):
        super().declare()
        while len(self._case.objects["p"]) > 4:
            super().declare()


def any_generator(seed, **options):
    kind = [Generator, CountingGenerator, ClauseGenerator, Generator, ShortOrders][seed % 5]
    return kind(seed, width=2 if kind is ShortOrders else 3, **options)


def check_exactly(generator):
    comparison = Comparison(generator.case(), exact=generator.rational, method="ground")
    comparison.check_count()
    comparison.check_marginals()
    comparison.check_queries([generator.formula([], 3), generator.open_formula(2)])
    if isinstance(generator, CountingGenerator):
        comparison.check_distribution(generator.sizes())


@pytest.mark.parametrize("seed", range(150))
def test_elimination(seed):
    check_exactly(any_generator(seed, rational=seed % 3 == 0))


@pytest.mark.parametrize("seed", range(500, 540))
def test_grounding_by_complements_and_nested_gates(seed, monkeypatch):
    """These ways are otherwise taken only for large types and long formulas."""
    monkeypatch.setattr(groundings, "_JOIN_COST", -2)
    for module in groundings, paths:
        monkeypatch.setattr(module, "MOST_PATHS", 2)
    check_exactly(any_generator(seed))


@pytest.mark.parametrize("seed", range(700, 740))
def test_the_error_bound_of_doubles(seed, monkeypatch):
    monkeypatch.setattr(marginals, "WANTED_ERROR", 1.0)
    comparison = Comparison(any_generator(seed, signed=False).case(), method="ground")
    comparison.digits = 10
    comparison.check_marginals()


def check_chains(seed):
    generator = any_generator(5 * seed + seed % 4, signed=False)
    comparison = SampledComparison(generator.case(), seed)
    comparison.check_marginals()
    comparison.check_formula(generator.formula([], 2))


@pytest.mark.parametrize("seed", range(100))
def test_chains(seed):
    check_chains(seed)


@pytest.mark.usefixtures("always_lazy")
@pytest.mark.parametrize("seed", range(200, 250))
def test_chains_with_lazy_rules(seed):
    check_chains(seed)


def only(monkeypatch, method, engine):
    """So that no other engine answers in its place."""

    def attempts(self, problem):
        yield planner._Attempt(method, engine, self._request)

    monkeypatch.setattr(planner.Planner, "_attempts", attempts)


def is_refused_for_a_hard_rule(comparison, name):
    try:
        comparison.model.query(name, **comparison.options)
    except UnansweredError as refusal:
        assert "a hard rule ties" in str(refusal)
        return True
    return False


@pytest.mark.parametrize("seed", range(100))
def test_linked_objects(seed, monkeypatch):
    generator = LinkGenerator(seed, rational=seed % 4 == 0)
    comparison = Comparison(generator.case(), exact=generator.rational)
    only(monkeypatch, "lifted", engines.LinkedEngine)
    if comparison.worlds.weight() and not is_refused_for_a_hard_rule(comparison, "A"):
        comparison.check_count()
        comparison.check_marginals(comparison.case.predicates.keys() & "AB")
        first, second = (tuple(f"N{t}{i}" for t in comparison.case.predicates["F"]) for i in (0, 1))
        pair, other = ("atom", "F", (first[0], second[1])), ("atom", "F", second)
        comparison.check_queries([pair, ("v", ("!", pair), other)])


@pytest.mark.parametrize("seed", range(60))
def test_chains_on_cells(seed, monkeypatch):
    comparison = SampledComparison(LinkGenerator(seed, signed=False).case(), seed)
    monkeypatch.setattr(engines, "LARGE", 0)
    only(monkeypatch, "mcmc", engines.CellSampler)
    if comparison.worlds.weight() and not is_refused_for_a_hard_rule(comparison, "A"):
        comparison.check_marginals(comparison.case.predicates.keys() & "AB")


@pytest.mark.parametrize("seed", range(50))
def test_lifted_propagation_equals_ground_propagation(seed, monkeypatch):
    case = any_generator(5 * seed + seed % 4, signed=False).case()
    # Weak rules leave one fixed point, which any schedule reaches.
    case.rules = [(str(float(weight or 1) / 20), formula) for weight, formula in case.rules]
    comparison = Comparison(case, method="bp")
    if comparison.worlds.weight():
        lifted = comparison.model.query(*case.predicates, **comparison.options)
        monkeypatch.setattr(colours, "_MOST_ROUNDS", 0)
        ground = comparison.model.query(*case.predicates, **comparison.options)
        assert (lifted.method, lifted.exact) == ("bp", False)
        expected = [answer.probability for answer in ground]
        assert [answer.probability for answer in lifted] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_propagation_is_right_on_trees(seed):
    generator = Generator(seed, signed=False)
    case, random = generator.case(), generator.random
    case.objects = {"p": [f"Np{i}" for i in range(12)]}
    case.predicates, case.exactly_one, case.closed = {"A": ("p",)}, {}, set()
    case.weights, case.facts, case.rules = {"A": ("2", "1.5")}, {("A", ("Np5",)): "0.8 "}, []
    for child in range(1, 12):
        ends = [("atom", "A", (f"Np{i}",)) for i in (random.randrange(child), child)]
        formula = random.choice(["^", "v", "=>", "<=>"]), *ends
        case.rules.append((random.choice(["1.5", "-2", "0.4", None]), formula))
    comparison = Comparison(case, method="bp")
    for answer, atom in zip(
        comparison.model.query("A", **comparison.options), case.atoms(), strict=True
    ):
        expected = float(comparison.worlds.probability(("atom", *atom)))
        assert answer.probability == pytest.approx(expected, abs=1e-6)
    count = comparison.model.count(**comparison.options)
    assert float(count.log_count) == pytest.approx(math.log(comparison.worlds.weight()), abs=1e-5)
