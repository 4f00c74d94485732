"""Theories beyond two variables, constraints and Forclift's formats, against enumeration."""

import math
from fractions import Fraction
from itertools import accumulate

import pytest
from checks import Comparison
from oracle import Case
from random_cases import ClauseGenerator, S2FO2Generator

import liftwise
from liftwise import InputError, UnansweredError
from liftwise.lifted import compiler


def check_s2fo2(seed):
    """`Comparison` insists on the lifted method."""
    comparison = Comparison(S2FO2Generator(seed, rational=seed % 2).case(), exact=seed % 2)
    comparison.check_count()
    if seed % 5 == 0:
        comparison.check_marginals()


def check_clauses(seed):
    """Whether the theory lifted."""
    generator = ClauseGenerator(seed, rational=seed % 3 == 0, width=3 + (seed % 4 == 0))
    comparison = Comparison(generator.case(), exact=generator.rational)
    try:
        comparison.check_count()
        if seed % 3 == 1:
            comparison.check_marginals()
    except UnansweredError:
        return False
    return True


@pytest.mark.parametrize("seed", range(150))
def test_s2fo2_lifts(seed):
    check_s2fo2(seed)


@pytest.mark.parametrize("batch", range(12))
def test_clauses_of_many_variables(batch, monkeypatch):
    monkeypatch.setattr(compiler, "MAX_WORK", 20_000)
    assert sum(check_clauses(25 * batch + seed) for seed in range(25)) >= 20


def atom(name, *terms):
    return "atom", name, terms


def objects(**sizes):
    return {t: [f"{'NU'[i > 1]}{t}{i}" for i in range(size)] for t, size in sizes.items()}


S4 = (
    "=>",
    ("^", atom("S", "p1", "q0"), atom("S", "p0", "q1")),
    ("v", atom("S", "p0", "q0"), atom("S", "p1", "q1")),
)
TRANSITIVE = "=>", ("^", atom("F", "p0", "p1"), atom("F", "p1", "p2")), atom("F", "p0", "p2")
SYMMETRIC = "=>", atom("F", "p0", "p1"), atom("F", "p1", "p0")
SPREADS = "=>", ("^", atom("A", "p0"), atom("F", "p0", "p1")), atom("A", "p1")
FACTS = [{}, {("A", ("Np0",)): ""}, {("A", ("Np0",)): "0.25 ", ("A", ("Np1",)): "!"}]


@pytest.mark.parametrize("sizes", [(0, 2), (1, 3), (2, 2), (3, 4), (4, 4)])
@pytest.mark.parametrize("weight", [None, "0.4"])
def test_s4(sizes, weight):
    case = Case(objects(p=sizes[0], q=sizes[1]), {"S": ("p", "q")}, weights={"S": ("2", "3")})
    case.rules = [(None, S4), *[(weight, atom("S", "p0", "q0"))] * bool(weight)]
    comparison = Comparison(case, exact=not weight)
    comparison.check_count()
    comparison.check_marginals()


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("weight", [None, "1.3"])
@pytest.mark.parametrize("facts", FACTS)
def test_circles_of_smokers(size, weight, facts):
    case = Case(
        objects(p=size), {"F": ("p", "p"), "A": ("p",)}, weights={"F": ("2", "3")}, facts=facts
    )
    case.rules = [(None, TRANSITIVE), (None, SYMMETRIC), (weight, SPREADS)]
    comparison = Comparison(case, exact=not weight)
    comparison.check_count()
    comparison.check_marginals()
    comparison.check_queries([("^", atom("A", "Np1"), atom("F", "Np0", "Np1"))])


def test_recurrences_go_deeper_than_pythons_stack():
    model = liftwise.parse(
        "p = 400\nF(p, p)\nF(x, x).\nF(x, y) => F(y, x).\nF(x, y) ^ F(y, z) => F(x, z)."
    )
    row = [1]
    for _ in range(400):  # Bell's triangle.
        row = list(accumulate(row, initial=row[-1]))
    assert model.count(exact=True).count == row[0]


def test_volunteers_share_the_work_of_their_starts():
    jobs, people = 12, 14
    expected = sum(
        math.comb(people, k)
        * 2 ** (people**2 - k * (people - k))
        * math.comb(k, a)
        * math.comb(people - k, b)
        * math.perm(jobs, a + b)
        * 2 ** (jobs - a)
        for k in range(people + 1)
        for a in range(k + 1)
        for b in range(people - k + 1)
        if a + b <= jobs
    )
    result = liftwise.load("example:volunteers").count(
        exact=True, domains={"job": jobs, "volunteer": people}
    )
    assert (result.count, result.method) == (expected, "lifted")


def test_a_theory_that_does_not_lift_is_named():
    model = liftwise.parse(
        "t = 50\nP(t)\nR(t, t)\nP(x) v R(x, y).\nR(x, y) ^ R(y, z) => R(x, z).", name="m"
    )
    with pytest.raises(UnansweredError, match="m:5: no lifting rule"):
        model.count()


def test_a_thousand_constants_in_a_constraint_are_one_group():
    members = ", ".join(f"C{i}" for i in range(1000))
    model = liftwise.parse(
        f"d = 5000 {{{members}}}\nR(d, d, d)\n1 R(x, y, z) where x in {{{members}}} ^ y != z"
    )
    inside = 1000 * 5000 * 4999
    expected = inside * math.log(1 + math.e) + (5000**3 - inside) * math.log(2)
    assert float(model.count().log_count) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("1 P(x) where x in {A, Bee}", "Bee, which is not an object of type d"),
        ("1 P(x) where x != K", "It is of type e"),
        ("1 P(x) ^ Q(y) where x = y", "has type"),
        ("1 P(x) where y != A", "not a free variable"),
        ("1 P(x) where P(A)", "only compare"),
    ],
)
def test_bad_constraints(rule, words):
    with pytest.raises(InputError, match=f"<model>:5: .*(\n.*)*{words}"):
        liftwise.parse(f"d = 9 {{A, B}}\ne = {{K}}\nP(d)\nQ(e)\n{rule}").count()


HEADER = "domain D 2 {a}\npredicate p(D)\npredicate f_{1}(D, D) 2 1\npredicate r\n"


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        ("", 648),
        ("p(X) \N{LOGICAL OR} ¬f_{1}(X,Y), X≠Y, Y != a", 432),
        ("!p(X) V !p(Y), X != Y", 486),
        ("p(a) | r", 486),
        ("p(X) and !r 3 0.5", 81 * (Fraction(7, 2) ** 2 + 1)),
        ("!p(X) v r 3 0", 81 * (36 + 9)),
        ("p(X) and p(Y) 2 3, X != Y", 162 * (4 + 3 * 9)),
        ("r 0.55 0.45", 324),
        ("if r then p(X) 0.6", 81 * 2),
        ("if r then p(X) 0.7 else 0.01", Fraction(81, 2)),
    ],
)
def test_parfactors(factor, expected):
    assert liftwise.parse(HEADER + factor, "fg").count(exact=True).count == expected


def test_questions_follow_the_models_own_letter_case():
    model = liftwise.parse(HEADER + "p(X) v r", "wmc")
    answers = model.query("p(a)", given="!r", evidence=liftwise.Facts("f_{1}(a, a)"), open="f_{1}")
    assert [(answer.query, answer.probability) for answer in answers] == [("p(a)", 1)]


def test_trailing_constraints_in_markov_logic():
    header = "d = {1 ,..., 3}\nS(d)\nT(d)\n"
    written, meant = "0.5 S(x) v T(y), x != y, x != 1", "0.5 (S(x) v T(y)) ^ x != y ^ x != 1"
    assert liftwise.parse(header + written).count() == liftwise.parse(header + meant).count()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("q(X) v r", "unknown predicate q"),
        ("predicate s(E)", "unknown domain E"),
        ("p(X) v r 1.2", "second weight"),
        ("p(X) v r and r", "weight"),
        ("p(X) v\nr r", "weight"),
        ("if r then p(X) 1.5", "from 0 to 1"),
        ("p(X), X != b", "not an object"),
    ],
)
def test_parfactor_errors(line, words):
    with pytest.raises(InputError, match=f":[56]: .*{words}"):
        liftwise.parse(HEADER + line, "fg").count()
