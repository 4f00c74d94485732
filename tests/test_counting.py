"""Counting quantifiers, size constraints and orders, against enumeration and known sequences."""

import math
from fractions import Fraction

import pytest
from checks import Comparison
from random_cases import CountingGenerator, OrderGenerator

import liftwise
from liftwise import InputError, UnansweredError
from liftwise.lifted import evaluation


def check_everything(generator):
    comparison = Comparison(generator.case(), exact=generator.rational)
    comparison.check_count()
    comparison.check_marginals()
    comparison.check_queries([generator.formula([], 2), generator.open_formula(2)])
    comparison.check_distribution(generator.sizes())


@pytest.mark.parametrize("seed", range(400))
def test_counting(seed):
    check_everything(CountingGenerator(seed, rational=seed % 3 == 0))


@pytest.mark.usefixtures("always_search")
@pytest.mark.parametrize("seed", range(1000, 1150))
def test_counting_in_the_search(seed):
    check_everything(CountingGenerator(seed))


@pytest.mark.parametrize("seed", range(150))
def test_orders(seed):
    check_everything(OrderGenerator(seed, rational=seed % 3 == 0))


def count(text, format="mln", **options):
    return liftwise.parse(text, format).count(exact=True, **options).count


GRAPH = "E(n, n)\n!E(x, x).\nE(x, y) => E(y, x).\n"
PERMUTATION = "M(n, n)\nEXIST=1 y M(x, y).\nEXIST=1 x M(x, y).\n"


@pytest.mark.parametrize(
    ("text", "size", "expected"),
    [
        (GRAPH + "EXIST=3 y E(x, y).", 10, 11180820),
        (GRAPH + "EXIST=2 y E(x, y).", 10, 286884),
        (GRAPH + "EXIST=6 y E(x, y).", 10, 11180820),
        (GRAPH + "EXIST<=1 y E(x, y).", 10, 9496),
        (GRAPH + "EXIST>=2 y E(x, y).", 5, 253),
        (PERMUTATION, 300, math.factorial(300)),
        (PERMUTATION + "!M(x, x).", 10, 1334961),
        ("M(n, n!)", 300, 300**300),
        ("M(n, n)\nEXIST<=1 y M(x, y).", 300, 301**300),
        ("M(n, n)\nEXIST>=2 y M(x, y).", 30, (2**30 - 31) ** 30),
        ("P(n)\nQ(n)\n12 * |P| + |Q| <= 12.", 20, 20 + sum(math.comb(20, k) for k in range(13))),
        ("P(n)\nQ(n)\n!P(x).\n|P| = 1.", 5, 0),
        ("P(n)\nQ(n)\n!P(x).\n|P| + |Q| = 1.", 5, 5),
        ("P(n)\n|P| > |n|.", 5, 0),
        ("P(n)\n|P| = 0.5 * |n|.", 6, 20),
        ("P(n)\n2 * |P| = 3.", 6, 0),
        ("L(n, n)\norder L linear", 30, math.factorial(30)),
    ],
    ids=lambda value: "" if isinstance(value, int) else None,
)
def test_known_counts(text, size, expected):
    assert count(text, domains={"n": size}) == expected


def test_colourings_with_and_without_an_exactly_one_argument():
    rules = "E(x, y) => E(y, x).\nE(x, y) => !(Has(x, c) ^ Has(y, c)).\n"
    header = "n = 30\nc = {R, G, B}\nE(n, n)\n"
    splits = [(a, b, 30 - a - b) for a in range(31) for b in range(31 - a)]
    expected = sum(
        math.comb(30, a) * math.comb(b + c, b) << (a * b + b * c + a * c) for a, b, c in splits
    )
    assert count(header + "Has(n, c!)\n" + rules) == expected
    assert count(header + "Has(n, c)\nEXIST=1 c Has(x, c).\n" + rules) == expected


def test_a_small_model_that_does_not_lift_says_that_it_was_ground():
    model = liftwise.parse("t = 3\nR(t, t)\nR(x, y) ^ R(y, z) => R(x, z).")
    assert (model.count(exact=True).count, model.count().method) == (171, "ground")
    with pytest.raises(UnansweredError):
        model.count(method="lifted")


def test_cards_cancel_nothing():
    cards = liftwise.load("example:cards")
    given = "EXIST c In(c, First) ^ Heart(c)"
    query = "EXIST c In(c, Last) ^ Spade(c)"
    assert cards.query(query, given=given, evidence="example:cards.db", exact=True)[
        0
    ].fraction == Fraction(13, 51)
    assert float(cards.count().log_count) > math.lgamma(53)


def test_a_rare_witness_among_a_billion_keeps_its_digits():
    smokers = liftwise.load("example:smokers")
    options = {"given": "Smokes(Bob), Smokes(Cy), Smokes(Di)", "domains": {"person": 10**9}}
    somebody, anna = smokers.query("EXIST x !Smokes(x)", "!Smokes(Anna)", **options)
    assert somebody.log_probability == pytest.approx(
        anna.log_probability + math.log(10**9 - 3), abs=1e-6
    )


@pytest.mark.parametrize("bound", [5, 1200, 1500, 1700])
def test_a_bound_through_the_peak(bound):
    model = liftwise.parse("n = 5000\nP(n)\nweight P 0.3 0.7")
    tail = sum(math.comb(5000, k) * 3**k * 7 ** (5000 - k) for k in range(bound + 1, 5001))
    assert model.query(f"|P| > {bound}")[0].probability == pytest.approx(tail / 10**5000, rel=1e-12)


def test_a_wide_distribution_lists_the_values_that_hold_its_mass():
    answer = liftwise.load("example:disease").query("|SickMan| + |SickWoman|")[0]
    assert answer.mean == pytest.approx(5.2, rel=1e-12)
    assert sum(answer.distribution.values()) == pytest.approx(1, abs=1e-12)
    assert answer.distribution[0] == pytest.approx(math.exp(-5.2), rel=1e-8)


def test_a_distribution_with_two_phases():
    smokers = liftwise.load("example:smokers")
    answer = smokers.query("|Smokes|", given="Smokes(Bob)", domains={"person": 5000})[0]
    assert sum(answer.distribution.values()) == pytest.approx(1, abs=1e-12)
    assert list(answer.distribution) == [1]


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("n = 3\nP(n)\n|Q| = 1.", InputError, "<model>:3: unknown predicate Q"),
        ("n = 3\nP(n)\n2 |P| <= 1.", InputError, "with a star"),
        ("n = 3\nP(n)\norder P linear", InputError, "two arguments of one type"),
        ("n = 1000000\nR(n, n)\n|R| = 1000000000.", UnansweredError, "about [0-9,]{9,} MB"),
        ("n = 1000000000\n" + GRAPH + "EXIST=3 y E(x, y).", UnansweredError, "000,000 steps"),
        ("n = 1000000000\nM(n, n!)", UnansweredError, "about 9,000,000,000 digits"),
    ],
)
def test_refusals(text, error, words):
    with pytest.raises(error, match=words):
        count(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\\forall X: (P(X) -> Q(X) -> R(X))\nV = 2", 25),
        ("\\forall X: (~P(X) & Q(X) | R(X))\nV = 2", 25),
        ("\\forall X: (P(X) | Q(X))  # either\nV = 2\n2.5 -1 P\nP(V0)", 20),
        ("ExactlyOne[A, B, C]\nd = {a, b, c, e}\n2 |A| - |B| <= 0\n|C| != 1\n~A(a), B(b)", 7),
        ("\\forall X: (\\exists_{<=1} Y: (R(X, Y)))\nV = 4", 625),
        ("\\forall X: (\\exists_{>1} Y: (R(X, Y)))\nV = 3", 64),
        ("\\forall X: (\\forall Y: (PRED2(X, Y) -> (H(X) <-> ~H(Y))))\nV = 4", 96),
        ("\\forall X: (\\forall Y: (CIRCULAR_PRED(X, Y) -> (H(X) <-> ~H(Y))))\nV = 4", 48),
        ("P(X) | Q(X).\n~P(X) | ~Q(X).\nV = 3\n|P| = 1", 3),
    ],
)
def test_wfomc_files(text, expected):
    assert count(text, "wfomc") == count(text.replace("\n", "\r\n\r\n"), "wfomc") == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\\forall X: (P(X))\nV = 2\n2 1 Q", ":3: unknown predicate Q"),
        ("\\forall X: (P(X))\nV = 2\n|Q| = 1", ":3: unknown predicate Q"),
        ("\\forall X: (P(X))\nV = 2\nP(V7)", ":3: V7 is not one of"),
        ("\\forall X: (P(X))", "the domain"),
        ("\\forall X: (P(X))\n\\forall X: (Q(X))\nV = 2", ":1: expected a connective"),
        ("\\exists_{1 mod 2} X: (P(X))\nV = 2", "modulo"),
    ],
)
def test_wfomc_errors(text, words):
    with pytest.raises(InputError, match=words):
        count(text, "wfomc")


def log_choose(total, chosen):
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def test_graphs_with_a_million_edges():
    result = liftwise.parse("n = 100000\n" + GRAPH + "|E| = 2000000.").count()
    assert float(result.log_count) == pytest.approx(
        log_choose(math.comb(10**5, 2), 10**6), rel=1e-10
    )


@pytest.mark.parametrize("seed", range(2000, 2150))
def test_counting_without_multiplying_out(seed, monkeypatch):
    monkeypatch.setattr(evaluation, "_LONG_SERIES", 0)
    check_everything(CountingGenerator(seed))


def test_the_distribution_of_one_of_two_tied_predicates():
    model = liftwise.parse("p = 90\nP(p)\nQ(p)\n0.0066 Q(x) ^ P(y)")
    weights = [math.comb(90, k) * (1 + math.exp(0.0066 * k)) ** 90 for k in range(91)]
    expected = {k: weight / sum(weights) for k, weight in enumerate(weights)}
    assert model.query("|Q|")[0].distribution == pytest.approx(expected, rel=1e-11)


def test_wfomc_evidence_is_evidence():
    model = liftwise.parse("\\forall X: (P(X) -> Q(X))\nV = 2\nP(V0)", "wfomc")
    assert [answer.query for answer in model.query("P")] == ["P(V1)"]
    assert model.count().closed == ()


@pytest.mark.parametrize("weights", ["predicate p(D) 1 -0.001", "predicate p(D)\np(X) 1 -0.001"])
def test_a_signed_distribution_lists_every_value(weights):
    answer = liftwise.parse(f"domain D 2600\n{weights}\n", "fg").query("|p|")[0]
    assert list(answer.certified) == list(range(2601))
    assert answer.distribution[2599] == pytest.approx(-2.6 / 0.999**2600)
