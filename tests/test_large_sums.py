"""The bounded search, its strides and its basins, against plain sums of every term."""

import itertools
import math
from decimal import Decimal
from random import Random

import pytest
from flint import arb, ctx

import liftwise
from liftwise.arithmetic.systems import Balls
from liftwise.arithmetic.tape import Tape, Traced
from liftwise.lifted.sums import windows
from liftwise.lifted.sums.bounded import bounded_sum
from liftwise.lifted.sums.terms import Crowd, Pairs, Table
from liftwise.limits import Budget


@pytest.fixture(autouse=True)
def precise():
    with ctx.workprec(200):
        yield


def splits(total, parts):
    if parts == 1:
        return [(total,)]
    return [(k, *rest) for k in range(total + 1) for rest in splits(total - k, parts - 1)]


def plain_sum(crowds, pairs):
    """The sum, and its derivative by each crowd's weight of each cell."""
    axes = [(cell, weight) for _, weights in crowds for cell, weight in weights.items()]
    factorial = [arb.fac_ui(k) for k in range(max(size for size, _ in crowds) + 1)]
    top = math.prod(factorial[size] for size, _ in crowds)
    total, moments = 0, [0] * len(axes)
    for parts in itertools.product(*(splits(size, len(weights)) for size, weights in crowds)):
        counts, term = sum(parts, ()), top
        for u, ((cell, weight), k) in enumerate(zip(axes, counts, strict=True)):
            term *= weight**k * pairs[cell][cell] ** math.comb(k, 2) / factorial[k]
            for v in range(u):
                term *= pairs[cell][axes[v][0]] ** (k * counts[v])
        total += term
        moments = [moment + term * k for moment, k in zip(moments, counts, strict=True)]
    return total, [moment / weight for moment, (_, weight) in zip(moments, axes, strict=True)]


def check(crowds, pairs, is_positive=True):
    tape = Tape()
    traced = [Crowd(n, {c: Traced(tape, w) for c, w in weights.items()}) for n, weights in crowds]
    named = Pairs(pairs, [[id(pair) for pair in row] for row in pairs])
    found = bounded_sum(traced, Table([], {(): 1}), named, [], 10**9, Balls(52, True), Budget())
    tape.differentiate(found)
    total, derivatives = plain_sum(crowds, pairs)
    inputs = [weight for crowd in traced for weight in crowd.weights.values()]
    results = zip([found.value, *(w.adjoint for w in inputs)], [total, *derivatives], strict=True)
    for ball, truth in results:
        assert ball.overlaps(truth)
        assert not is_positive or truth == 0 or ball.rel_accuracy_bits() >= 47


def symmetric(count, entry):
    upper = {(i, j): entry(i, j) for i in range(count) for j in range(i, count)}
    return [[upper[min(i, j), max(i, j)] for j in range(count)] for i in range(count)]


@pytest.mark.parametrize("seed", range(60))
def test_random_sums(seed):
    random = Random(seed)
    shape = random.choice(
        [[(3000, 2)], [(90, 3)], [(25, 4)], [(70, 2), (60, 2)], [(30, 3), (9, 2)]]
    )
    cells = random.randint(max(count for _, count in shape), 4)
    strength = random.choice([1, 3, 10, 1000]) / shape[0][0]
    zeros, signs = random.random() < 0.25, random.random() < 0.2

    def weight(scale):
        return arb(random.uniform(-scale, scale)).exp() * (
            -1 if signs and random.random() < 0.2 else 1
        )

    pairs = symmetric(
        cells, lambda i, j: arb(0) if zeros and random.random() < 0.2 else weight(strength)
    )
    crowds = [(n, {c: weight(2) for c in random.sample(range(cells), count)}) for n, count in shape]
    check(crowds, pairs, is_positive=not signs)


@pytest.fixture
def sampled(monkeypatch):
    """Records the searches, and the weight of each batch of samples."""
    seen, original = [], windows.windows

    def spy(search, budget):
        for volume, terms in original(search, budget):
            seen.append((search, volume))
            yield volume, terms

    monkeypatch.setattr(windows, "windows", spy)
    return seen


@pytest.mark.parametrize("coupling", [-8, -1, 1, 1.9, 2, 2.1, 3])
def test_strides_around_the_critical_point(coupling, sampled):
    size = 8000
    pairs = symmetric(2, lambda i, j: (arb(coupling) / size * (i == j)).exp())
    check([(size, {0: arb(1), 1: arb(1.0001)})], pairs)
    assert max(volume for _, volume in sampled) > 1


def test_a_tilted_sheet_is_summed_as_a_basin(sampled):
    pairs = symmetric(2, lambda i, j: arb(0.4 * (i != j)).exp())
    check([(330, {0: arb(1), 1: arb(1.2)}), (300, {0: arb(1.1), 1: arb(1)})], pairs)
    assert any(search.basins and volume > 1 for search, volume in sampled)


SMOKERS = liftwise.load("example:smokers")
BILLION = {"person": 10**9}


def test_a_billion_smokers_against_the_terms_at_both_ends():
    n, soft, social = 10**9, arb("1.5").exp(), arb("1.1").exp()
    # Any mixed world loses a factor of about exp(-0.4 n), so two terms remain.
    expected = ((1 + soft) ** n + (2 * soft) ** n).log() + n * n * (2 * social).log()
    found = SMOKERS.count(domains=BILLION).log_count
    assert abs(found - Decimal(expected.str(40, radius=False))) < Decimal("1e-12")


def test_a_rare_atom_keeps_its_digits():
    n, soft, social = 10**9, arb("1.5").exp(), arb("1.1").exp()
    alone = (1 + soft) / (2 * soft) * ((1 + social) / (2 * social)) ** (n - 1)
    expected = alone + ((1 + soft) / (2 * soft)) ** n
    answer = SMOKERS.query("Smokes(Anna)", domains=BILLION)[0]
    assert abs(arb(answer.certified.digits) / expected - 1) < 1e-12
    assert answer.log_probability == pytest.approx(float(expected.log()), rel=1e-14)


@pytest.mark.parametrize(
    ("weight", "unnamed"), [("0.01", 0), ("1.1", 0), ("0.002", 900), ("1.1", 900)]
)
def test_soft_evidence_on_many_against_one_count_for_each(weight, unnamed):
    random = Random(weight)
    facts = liftwise.Facts(
        "\n".join(f"{random.uniform(0.05, 0.95):.3f} S(P{i})" for i in range(120))
    )
    model = liftwise.parse(
        f"p = {120 + unnamed}\nS(p)\nF(p, p)\n0.1 S(x)\n{weight} S(x) ^ F(x, y) => S(y)"
    )
    options = {"evidence": facts, "open": "S"}
    total = model.count(**options).log_count
    for literal in "S(P0)", "!S(P0)", "S(P77)", "!S(P119)":
        expected = float((model.count(given=literal, **options).log_count - total).exp())
        assert model.query(literal, **options)[0].probability == pytest.approx(expected, rel=1e-12)


def test_many_cells_and_few_objects_are_not_packed_into_one_polynomial():
    rules = "\n".join(f"P{i}(p)\n0.{i + 1} P{i}(x) ^ F(x, y) => P{i}(y)" for i in range(4))
    model = liftwise.parse(f"p = 3\nF(p, p)\n{rules}")
    facts = liftwise.Facts("0.5 P0(A)\n0.5 P1(B)\n0.5 P2(C)")
    with_halves = model.count(evidence=facts, open="P0,P1,P2", memory_limit=100).log_count
    assert float(model.count().log_count - with_halves) == pytest.approx(math.log(8), abs=1e-12)


def test_terms_that_cancel_to_zero_count_zero():
    model = liftwise.parse(
        "p = 40\nF(p, p)\nS(p)\n0.7 S(x) ^ F(x, y) => S(y)\nF(x, y) => F(y, x).\nEXIST y F(x, y).\n"
        "EXIST y FORALL x !F(x, y)."
    )
    assert model.count().sign == 0
