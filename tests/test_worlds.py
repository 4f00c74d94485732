"""Samples against enumerated probabilities, and best worlds against enumerated weights."""

import math
from collections import Counter
from decimal import Decimal
from itertools import combinations

import pytest
from checks import Comparison
from oracle import decimal
from random_cases import CountingGenerator, Generator, OrderGenerator

import liftwise
from liftwise import InputError

DRAWS = 400


def small_case(seed, method):
    # Chains cannot move through orders, and refuse them.
    kinds = [Generator, CountingGenerator, Generator if method == "mcmc" else OrderGenerator]
    generator = kinds[seed % 3](seed, signed=False)
    generator.max_atoms -= 4
    comparison = Comparison(generator.case(), method=method)
    del comparison.options["exact"]
    return comparison


def check_samples(seed, method="lifted"):
    comparison = small_case(seed, method)
    worlds, total = comparison.worlds, comparison.worlds.weight()
    if not total:
        with pytest.raises(InputError, match="impossible"):
            comparison.model.sample(**comparison.options)
        return
    result = comparison.model.sample(n=DRAWS, seed=seed, **comparison.options)
    drawn = Counter({comparison.world(atoms): n for atoms, n in Counter(result.worlds).items()})
    assert all(worlds.weight(world) for world in drawn)
    # Atoms, pairs of atoms, and the commonest whole world.
    events = [*worlds.holds.values(), *(a & b for a, b in combinations(worlds.holds.values(), 2))]
    for event in [*events, drawn.most_common(1)[0][0]]:
        chance = float(decimal(worlds.weight(event)) / decimal(total))
        hits = sum(times for world, times in drawn.items() if event & world)
        assert abs(hits - DRAWS * chance) <= 5 * math.sqrt(DRAWS * abs(chance * (1 - chance))) + 5


def check_best(seed, method="lifted"):
    comparison = small_case(seed, method)
    weights = comparison.worlds.by_weight
    if not weights:
        with pytest.raises(InputError, match="impossible"):
            comparison.model.map(**comparison.options)
        return
    result = comparison.model.map(**comparison.options, seed=seed)
    assert result.optimal == result.exact == (result.gap == 0)
    best = max(decimal(scale).ln() + decimal(exponent) for scale, exponent in weights)
    world = comparison.world(result.true)  # Several, if its atoms do not fix the order.
    found = decimal(comparison.worlds.weight(world) / world.bit_count()).ln()
    assert abs(result.log_weight - best) < Decimal("1e-12") > abs(found - best)
    assert sum(result.true_counts.values()) == len(result.true)


@pytest.mark.parametrize("seed", range(120))
def test_samples(seed):
    check_samples(seed)


@pytest.mark.parametrize("seed", range(300))
def test_best_worlds(seed):
    check_best(seed)


@pytest.mark.parametrize("method", ["ground", "mcmc"])
@pytest.mark.parametrize("seed", range(2000, 2050))
def test_worlds_of_a_grounding(seed, method):
    check_samples(seed, method)
    check_best(seed, method)


@pytest.mark.usefixtures("nothing_narrow")
@pytest.mark.parametrize("seed", range(3000, 3120))
def test_best_worlds_by_integer_programs(seed):
    check_best(seed, "ground")


@pytest.mark.usefixtures("nothing_narrow", "always_lazy")
@pytest.mark.parametrize("seed", range(4010, 4070))
def test_best_worlds_with_lazy_rules(seed):
    check_best(seed, "ground")


@pytest.mark.usefixtures("always_search")
@pytest.mark.parametrize("seed", range(1000, 1100))
def test_worlds_from_the_search(seed):
    check_samples(seed)
    check_best(seed)


def test_regular_graphs_are_drawn_uniformly():
    model = liftwise.parse("n = 6\nE(n, n)\n!E(x, x).\nE(x, y) => E(y, x).\nEXIST=3 y E(x, y).")
    drawn = Counter(model.sample(n=3500, seed=1).worlds)
    assert len(drawn) == 70
    assert sum((times - 50) ** 2 / 50 for times in drawn.values()) < 120  # Chi-squared, 69 degrees.


def test_a_seed_fixes_the_worlds_and_they_read_back():
    model = liftwise.load("example:courses")
    first, again = (model.sample(seed=3).worlds[0] for _ in range(2))
    assert first == again != model.sample(seed=4).worlds[0]
    assert model.count(evidence=liftwise.Facts("\n".join(first)), closed="Takes,Level").sign == 1


def test_named_objects_among_a_billion():
    model = liftwise.load("example:survey")
    options = {"evidence": "example:survey.db", "domains": {"resident": 10**6 + 1}}
    result = model.sample("Agrees", "Talks(Cleo, Ben)", n=1500, seed=0, **options)
    assert result.omitted == ("resident",)
    for answer in model.query("Agrees(Cleo)", "Agrees(Eli)", "Talks(Cleo, Ben)", **options):
        share = sum(answer.query in world for world in result.worlds) / 1500
        assert share == pytest.approx(answer.probability, abs=0.05)


def test_the_best_world_of_a_billion():
    model = liftwise.parse("p = 1000000000\nS(p)\nF(p, p)\n1 S(x)\n2 S(x) ^ F(x, y) ^ !S(y)")
    result = model.map("S")
    assert result.true_counts["S"] in (500_000_000, 500_000_001)
    assert result.log_weight == 500_000_000 + 2 * 500_000_000**2


def test_witnesses_at_a_size_too_large_to_count_without_subtraction():
    model = liftwise.parse(
        "p = 150\nS(p)\nF(p, p)\nF(x, y) => F(y, x).\nEXIST y F(x, y).\n"
        "-1.7 F(x, y)\n0.1 S(x) ^ F(x, y) => S(y)"
    )
    (world,) = model.sample("F", seed=0).worlds
    assert len({atom.partition(",")[0] for atom in world}) == 150


def test_negative_weights_have_no_worlds():
    with pytest.raises(InputError, match="negative weight"):
        liftwise.parse("A\nweight A -1 2").sample()


def test_a_long_queue_is_drawn_without_listing_its_order():
    model = liftwise.parse("p = 400\nF(p)\nL(p, p)\norder L linear\nF(y) ^ L(x, y) => F(x).")
    lengths = [len(world) for world in model.sample("F", n=60, seed=0).worlds]
    assert sum(lengths) / 60 == pytest.approx(200, abs=60)  # Uniform from 0 to 400.
