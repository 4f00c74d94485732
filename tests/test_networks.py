"""Models too large to enumerate, against closed forms; and how the planner chooses and refuses."""

import math
from itertools import pairwise
from random import Random

import numpy as np
import pytest
from flint import fmpz

import liftwise
from liftwise import Facts, InputError, UnansweredError

SPREADS = "Smokes(p)\nFriends(p, p)\n{} Smokes(x) ^ Friends(x, y) => Smokes(y)\n"


def links(pairs):
    return Facts("\n".join(f"Friends(P{a}, P{b})" for a, b in pairs), "links.db")


def random_links(count, each):
    random = Random(0)
    return [(a, random.randrange(count)) for a in range(count) for _ in range(each)]


def test_a_long_chain_is_exact():
    model = liftwise.parse(SPREADS.format(1.5) + "0.3 Smokes(x)")
    options = {"evidence": links(pairwise(range(500)))}
    step = np.exp([[1.5, 1.8], [0, 1.8]] - np.array(1.8))
    after = np.linalg.matrix_power(step, 499).sum(axis=1) * [1, math.exp(0.3)]
    result = model.query("Smokes(P0)", **options)
    assert (result.method, result.exact) == ("ground", True)
    assert result[0].probability == pytest.approx(after[1] / after.sum(), rel=1e-11)
    log_count = math.log(after.sum()) + 499 * 1.8 + (500**2 - 499) * 1.5
    assert float(model.count(**options).log_count) == pytest.approx(log_count, abs=1e-8)


def test_couples_in_an_open_world_are_lifted():
    weight, couples = 0.05, 40
    pairs = [(2 * i, 2 * i + 1) for i in range(couples)]
    result = liftwise.parse(SPREADS.format(weight)).query(
        "Smokes(P0)", evidence=links(pairs), open="Friends"
    )
    # Each pair of a smoker and a non-smoker costs `unknown`, or `known` if they are a couple.
    unknown, known = (1 + math.exp(-weight)) / 2, math.exp(-weight)
    first_smokes = np.array([0, known / unknown, 1])
    couple = first_smokes + np.array([1, 1, 0])
    others = np.polynomial.polynomial.polypow(couple, couples - 1)
    shared = [unknown ** (k * (2 * couples - k)) for k in range(2 * couples + 1)]
    expected = np.convolve(others, first_smokes) @ shared / (np.convolve(others, couple) @ shared)
    assert (result.method, result.exact) == ("lifted", True)
    assert result[0].probability == pytest.approx(expected, rel=1e-11)


def test_each_component_gets_its_own_method():
    model = liftwise.parse(SPREADS.format(0.1))
    options = {"evidence": links([*random_links(300, 5), (1000, 1001)]), "seed": 1}
    result = model.query("Smokes", **options)
    assert (result.method, result.exact, result.cut_short) == ("mcmc", False, False)
    assert result.diagnostics["r_hat"] < 1.05
    assert 1e-6 < result["Smokes(P0)"].error <= 0.003
    broken = math.exp(-0.1)
    assert result["Smokes(P1000)"].probability == pytest.approx((1 + broken) / (3 + broken), 1e-12)
    assert model.query("Smokes", **options).answers == result.answers
    assert model.explain(**options).method == "mcmc"
    with pytest.raises(UnansweredError, match="too closely linked"):
        model.query("Smokes", method="ground", **options)


@pytest.mark.parametrize("weight", ["800", "1e30"])
def test_huge_weights_keep_small_ones(weight):
    model = liftwise.parse(
        f"A\nB\nC\n{weight} A <=> B\n{weight} !(A <=> B)\n0.5 A ^ B\n{weight} C => A"
    )
    chance = 2 * (math.exp(0.5) + 1) / (2 * (math.exp(0.5) + 1) + 2)
    assert model.query("A", method="ground")[0].probability == pytest.approx(chance, rel=1e-12)


def test_a_tiny_probability_keeps_its_digits():
    model = liftwise.parse("A\nB\n-5000 A\n1 A ^ B")
    expected = -5000 + math.log((1 + math.e) / 2)
    assert model.query("A", method="ground")[0].log_probability == pytest.approx(expected, 1e-14)


def test_rules_that_differ_in_constants_are_ground_together():
    random = Random(1)
    weights = {(w, c): round(random.gauss(0, 1), 2) for w in "ABCD" for c in "XY"}
    rules = "".join(f"{x} Has(p, {w}) => Is(p, {c})\n" for (w, c), x in weights.items())
    model = liftwise.parse("class = {X, Y}\nHas(page, word)\nIs(page, class!)\n" + rules)
    evidence = Facts("Has(P, A)\nHas(P, C)\nHas(Q, B)")
    odds = math.exp(sum(weights[w, "X"] - weights[w, "Y"] for w in "AC"))
    result = model.query("Is(P, X)", evidence=evidence, method="ground")
    assert result[0].probability == pytest.approx(odds / (1 + odds), rel=1e-12)
    best = model.map("Is", evidence=evidence, method="ground")
    assert best.log_weight == model.map("Is", evidence=evidence, method="lifted").log_weight


def test_chains_move_objects_between_classes():
    model = liftwise.parse(
        "p = 12 {A, B}\nS(p, p)\nS(x, x).\nS(x, y) => S(y, x).\nS(x, y) ^ S(y, z) => S(x, z)."
    )
    (answer,) = model.query("S(A, B)", method="mcmc", seed=1)
    expected = int(fmpz.bell_number(11)) / int(fmpz.bell_number(12))
    assert answer.probability == pytest.approx(expected, abs=4 * answer.error)


def test_chains_estimate_a_distribution():
    model = liftwise.parse("p = 6\nA(p)\n0.4 A(x)\n|A| >= 2.")
    expected = model.query("|A|")[0].distribution
    assert model.query("|A|", method="mcmc", seed=1)[0].distribution == pytest.approx(
        expected, abs=0.012
    )


def test_standard_errors_are_calibrated():
    model = liftwise.parse("p = 4 {A}\nS(p)\nF(p, p)\n0.6 S(x) ^ F(x, y) => S(y)\n0.2 S(x)")
    truth = model.query("S(A)")[0].probability
    answers = [model.query("S(A)", method="mcmc", seed=seed)[0] for seed in range(40)]
    scores = np.array([(answer.probability - truth) / answer.error for answer in answers])
    assert abs(scores.mean()) < 0.6 < scores.std() < 1.4


def test_chains_that_disagree_give_no_number():
    model = liftwise.parse("p = 60\nS(p)\n0.01 S(x)\n2 S(x) <=> S(y)", name="m")
    with pytest.raises(UnansweredError, match=r"m:4: the chains still disagree"):
        model.query("S", method="mcmc", seed=1, time_limit=3)


def test_an_answer_that_is_cut_short_says_so():
    model = liftwise.parse("p = 3\nS(p)\n0.2 S(x) <=> S(y)")
    result = model.query("S", method="mcmc", seed=1, accuracy=1e-9, time_limit=3)
    assert result.cut_short
    assert result[0].probability == pytest.approx(0.5, abs=5 * result[0].error)


def test_propagation_is_lifted_and_reports():
    result = liftwise.parse("p = 40\n" + SPREADS.format(0.01)).query("Smokes", method="bp")
    assert result.diagnostics["classes"] == "2 for 1,600 variables"
    assert result.diagnostics["residual"] < 1e-6
    assert result[0].error is None


def test_propagation_that_does_not_settle_gives_no_number():
    random = Random(3)
    pairs = [(a, b) for a in range(12) for b in range(a)]
    rules = "".join(f"{random.gauss(0, 6):.2f} S(P{a}) <=> S(P{b})\n" for a, b in pairs)
    with pytest.raises(UnansweredError, match="does not settle"):
        liftwise.parse("S(p)\n0.1 S(x)\n" + rules).query("S", method="bp")


def test_a_best_world_is_proved_or_has_a_gap():
    model = liftwise.parse(SPREADS.format(1) + "0.5 Smokes(x)")
    facts = [links(random_links(300, 5)), Facts("\n".join(f"!Smokes(P{i})" for i in range(20)))]
    proved = model.map("Smokes", evidence=facts)
    searched = model.map("Smokes", evidence=facts, method="mcmc", seed=1)
    assert (proved.optimal, proved.gap, searched.optimal) == (True, 0, False)
    assert searched.log_weight <= proved.log_weight <= float(searched.log_weight) + searched.gap


def test_a_broken_rule_names_its_rows_among_many():
    model = liftwise.parse(SPREADS.format(1) + "Friends(x, y) => !Friends(y, x).", name="m")
    pairs = [*pairwise(range(3000)), (1501, 1500)]
    with pytest.raises(
        InputError, match=r"m:4: .*\n.*links.db:(1501|3000): .*\n.*links.db:(1501|3000)"
    ):
        model.query("Smokes", evidence=links(pairs))


def test_grounding_is_forecast_before_it_starts():
    model = liftwise.parse("p = 1000000\n" + SPREADS.format(1), name="m")
    with pytest.raises(UnansweredError, match=r"(?s)m:3: grounding needs about .*--closed Friends"):
        model.query("Smokes", method="ground")


@pytest.mark.parametrize(
    "rules", ["R => S(x) ^ !T(x).\n45 R", "45 FORALL x S(x) ^ !T(x)", "60 |S| = 3 ^ |T| = 3"]
)
def test_a_narrow_peak_is_never_silently_missed(rules):
    model = liftwise.parse(f"p = 30 {{A}}\nS(p)\nT(p)\nR\n{rules}")
    truth = model.query("S(A)", method="lifted")[0].probability
    assert abs(truth - 0.5) > 0.3
    try:
        estimate = model.query("S(A)", method="mcmc", seed=1, time_limit=3)[0].probability
    except UnansweredError as refusal:
        assert "disagree" in str(refusal)
    else:
        assert estimate == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("rules", ["1e20 P <=> Q\n1000 P", "1e30 P\n-1e30 P\n1 P"])
def test_doubles_refuse_weights_that_would_erase_others(rules):
    model = liftwise.parse(f"P\nQ\n{rules}")
    assert "P" in model.map().true
    with pytest.raises(UnansweredError, match="would lose the small ones"):
        model.map(method="ground")


def test_propagation_answers_only_atoms():
    with pytest.raises(UnansweredError, match="single atoms only"):
        liftwise.parse("P\nQ\nP <=> Q.").query("P ^ !Q", method="bp")


def test_no_count_is_estimated_under_hard_rules():
    with pytest.raises(UnansweredError, match="too closely linked"):
        liftwise.parse("p = 10\nF(p, p)\nF(x, y) ^ F(y, z) => F(x, z).").count()


def test_a_conflict_of_several_steps_names_its_rows_among_many():
    model = liftwise.parse("Smokes(p)\nFriends(p, p)\nSmokes(x) ^ Friends(x, y) => Smokes(y).")
    evidence = [links(pairwise(range(30_000))), Facts("Smokes(P500)\n!Smokes(P503)", "s.db")]
    with pytest.raises(InputError) as caught:
        model.query("Smokes", evidence=evidence)
    places = {line.split(": ")[0].strip() for line in str(caught.value).splitlines()}
    assert places >= {"s.db:1", "s.db:2", "links.db:501", "links.db:502", "links.db:503"}


def test_a_sparse_formula_lists_only_what_can_hold():
    model = liftwise.parse(SPREADS.format(1))
    options = {"evidence": links(pairwise(range(3000))), "closed": "Friends"}
    assert len(model.query("Smokes(x) ^ Friends(x, y)", **options)) == 2999


def test_a_condition_on_linked_objects_is_still_answered():
    evidence = links((2 * i, 2 * i + 1) for i in range(40))
    model = liftwise.parse(SPREADS.format(0.05))
    result = model.query("Smokes", given="!Smokes(P0)", evidence=evidence, open="Friends")
    assert (result.method, len(result), result["Smokes(P0)"].probability) == ("lifted", 80, 0)


@pytest.mark.parametrize("seed", range(25))
def test_a_minimum_cut_is_the_best_world(seed):
    random, size = Random(seed), 12
    weights = {(a,): round(random.gauss(0, 2), 2) for a in range(size)}
    weights |= {
        tuple(random.sample(range(size), 2)): round(random.uniform(0, 2), 2) for _ in range(30)
    }
    forms = {key: random.choice(["=>", "<=>", "^"]) for key in weights}
    rules = (
        f"{w} " + f" {forms[key]} ".join(f"S(P{a})" for a in key) for key, w in weights.items()
    )
    result = liftwise.parse("\n".join(["S(p)", *rules])).map(method="ground")
    worlds = np.arange(1 << size)[:, None] >> np.arange(size) & 1
    connect = {"=>": np.less_equal, "<=>": np.equal, "^": np.logical_and}
    scores = sum(
        w * (connect[forms[key]](*worlds.T[list(key)]) if key[1:] else worlds[:, key[0]])
        for key, w in weights.items()
    )
    assert result.optimal
    assert float(result.log_weight) == pytest.approx(scores.max())
