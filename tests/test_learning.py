"""Weights by exact likelihood, the learned file, and cross-validation."""

import json
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from oracle import Worlds, decimal
from random_cases import ClauseGenerator, CountingGenerator, Generator, OrderGenerator, model_text

import liftwise
from liftwise import Facts, InputError
from liftwise.cli.main import main
from liftwise.formats.writer import declarations, number_text, rule_text
from liftwise.lifted.partition import Partition
from liftwise.limits import Budget
from liftwise.logic.problem import pose

SMOKERS = "Smokes(p)\nCancer(p)\nFriends(p, p)\n"
FORMULAS = ["Smokes(x)", "Cancer(x)", "Friends(x, y)", "Smokes(x) => Cancer(x)"]
FORMULAS.append("Smokes(x) ^ Friends(x, y) => Smokes(y)")


def world(*facts):
    return Facts("\n".join(facts), "world.db")


@pytest.mark.parametrize("seed", range(120))
def test_expected_counts_equal_enumerated_ones(seed):
    case = [Generator, CountingGenerator][seed % 2](seed, signed=False).case()
    case.facts, case.closed = {}, set()
    case.rules.sort(key=lambda rule: rule[0] is None)
    soft, worlds = [rule for rule in case.rules if rule[0]], Worlds(case)
    if worlds.weight():
        problem = pose(liftwise.parse(model_text(case))._definition, {}, (), (), {}, {})
        weights = [float(weight) for weight, _ in soft]
        log, means = Partition(problem, len(soft), Budget()).at(weights, Budget())
        assert float(log) == pytest.approx(float(decimal(worlds.weight()).ln()), abs=1e-9)
        expected = [
            sum(float(worlds.probability(f, b)) for b in worlds.bindings(f)) for _, f in soft
        ]
        assert list(map(float, means)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(160))
def test_a_written_model_reads_back(seed):
    kind = [Generator, CountingGenerator, OrderGenerator, ClauseGenerator][seed % 4]
    case = kind(seed, width=3 if kind is ClauseGenerator else 2).case()
    case.facts = {}
    model = liftwise.parse(model_text(case))._definition
    rules = [
        f"{number_text(rule.factor.exponent)} {rule_text(rule)}"
        if rule.factor
        else f"{rule_text(rule)}."
        for rule in model.rules
    ]
    text = "\n".join([*declarations(model), *rules])
    result, expected = liftwise.parse(text).count(method="ground"), Worlds(case).weight()
    assert result.sign == (expected > 0) - (expected < 0), text
    assert not expected or abs(result.log_count - abs(decimal(expected)).ln()) < 1e-12, text


def test_functions_built_ins_and_odd_names_are_written_back():
    header = 't = {1, ..., 4}\nw = {"a b", "x\\"y"}\nP(t)\nHas(t, w)\nt next(t)\n'
    rules = "P(i) ^ i < j => P(j) v P(i * 2 - 1)\nHas(i, +w) => P(next(i))\n!(i >= 2) ^ P(i)\n"
    facts = world("P(2)", 'Has(1, "a b")', *(f"{i % 4 + 1} = next({i})" for i in range(1, 5)))
    first = liftwise.parse(header + rules).learn(facts)
    again = liftwise.parse(first.text).learn(facts)
    assert [one.formula for one in again.formulas] == [one.formula for one in first.formulas]
    assert 'Has(i, "x\\"y") => P(next(i))' in first.text


@pytest.mark.parametrize("sizes", [[150], [20, 30, 40, 50, 60]])
def test_known_weights_are_recovered(sizes):
    weights = [-0.4, -1.0, -3.0, 1.5, 0.1]
    truth = liftwise.parse(SMOKERS + "\n".join(map("{} {}".format, weights, FORMULAS)))
    worlds = []
    for size in sizes:
        drawn = truth.sample(domains={"p": size}, seed=size).worlds[0]
        absent = (f"!Cancer(P{i})" for i in range(1, size + 1) if f"Cancer(P{i})" not in drawn)
        worlds.append(world(*drawn, *absent))
    result = liftwise.parse(SMOKERS + "\n".join(FORMULAS)).learn(worlds)
    assert (result.objective, result.exact, result.converged) == ("likelihood", True, True)
    for found, weight in zip(result.formulas, weights, strict=True):
        assert abs(found.weight - weight) < 4 * found.error < 6
    scores = [liftwise.parse(result.text).score(evidence=one).log_likelihood for one in worlds]
    assert result.log_likelihood == pytest.approx(float(sum(scores)), abs=1e-6)
    assert result.log_likelihood > sum(truth.score(evidence=one).log_likelihood for one in worlds)


def test_a_rate_and_its_standard_error():
    facts = world(*(f"{'!' * (i >= 30)}Smokes(P{i})" for i in range(100)))
    (found,) = liftwise.parse("Smokes(p)").learn(facts, prior=1e4).formulas
    expected = math.log(30 / 70), math.sqrt(1 / 30 + 1 / 70), 30
    assert found[1:] == pytest.approx(expected, abs=1e-4)


def test_a_weight_for_each_constant():
    model = liftwise.parse("face = {1, ..., 3}\nOutcome(throw, face!)\nOutcome(t, +f)")
    facts = world(*(f"Outcome(T{i}, {1 + (i >= 10) + (i >= 30)})" for i in range(60)))
    result = model.learn(facts, prior=100)
    answers = liftwise.parse(result.text).query("Outcome", domains={"throw": 1})
    assert [answer.probability for answer in answers] == pytest.approx([1 / 6, 2 / 6, 3 / 6], 1e-3)
    assert "T0" not in result.text


def test_unknown_atoms_are_summed_out():
    model = liftwise.parse(SMOKERS + FORMULAS[3])
    facts = world(
        "Smokes(A)", "Cancer(A)", "?Smokes(B)", "Cancer(B)", "?Cancer(C)", "Friends(A, D)"
    )
    result = model.learn(facts, prior=2)
    learned = liftwise.parse(result.text)._definition

    def posterior(weights):
        rules = [
            replace(r, factor=r.factor._replace(exponent=Fraction(w)))
            for r, w in zip(learned.rules, weights, strict=True)
        ]
        score = liftwise.Model(replace(learned, rules=tuple(rules))).score(evidence=facts)
        return float(score.log_likelihood) - weights @ weights / 8

    best = np.array([one.weight for one in result.formulas])
    assert result.log_likelihood - best @ best / 8 == pytest.approx(posterior(best))
    assert all(
        posterior(best + step) < posterior(best) for step in [*np.eye(4) / 50, *-np.eye(4) / 50]
    )


def test_fixed_multipliers_count_in_the_likelihood():
    facts = world("Smokes(A)", "!Smokes(B)", "!Smokes(C)")
    result = liftwise.parse("Smokes(p)\nweight Smokes 3 2").learn(facts)
    score = liftwise.parse(result.text).score(evidence=facts)
    assert result.log_likelihood == pytest.approx(float(score.log_likelihood))


def test_separable_data_gives_finite_weights_and_an_idle_formula_keeps_its_prior():
    model = liftwise.parse("Smokes(p)\nOwns(p, car)\n0.7 Owns(x, c) => Smokes(x)")
    result = model.learn(world("Smokes(A)", "Smokes(B)"))
    idle, smokes, _ = result.formulas
    assert (idle.weight, idle.error) == pytest.approx((0.7, 10))
    assert 2 < smokes.weight < 10
    assert "keeps its prior: Owns(x, c) => Smokes(x)" in result.notes[0]


def test_a_model_that_does_not_lift_is_learned_by_pseudo_likelihood():
    model = liftwise.parse("F(p, p)\nF(x, y) ^ F(y, z) => F(x, z)")
    result = model.learn(world(*(f"F(P{i}, P{j})" for i in range(9) for j in range(i % 3, 9, 3))))
    assert result.objective == "pseudo"
    assert "learned by pseudo-likelihood" in result.notes[0]
    assert result.formulas[0].weight > 0


@pytest.mark.parametrize(
    ("facts", "options", "message"),
    [
        (["Friends(A, B)", "Friends(B, A)"], {}, r"(?s)m:4: .*world.db:1: .*world.db:2"),
        (["0.5 Smokes(A)"], {}, "world.db:1: a soft fact"),
        (["Smokes(A)"], {"objective": "conditional"}, "nothing to predict"),
        (["Smokes(A)"], {"prior": 0}, "standard deviation"),
    ],
)
def test_bad_training_input(facts, options, message):
    model = liftwise.parse(SMOKERS + "Friends(x, y) => !Friends(y, x).", name="m")
    with pytest.raises(InputError, match=message):
        model.learn(world(*facts), **options)


def test_learning_and_cross_validation_on_the_command_line(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.mln").write_text("Smokes(p)")
    for name, smokers in ("a", 1), ("b", 3):
        facts = (f"{'!' * (i >= smokers)}Smokes(P{i})\n" for i in range(5))
        (tmp_path / f"{name}.db").write_text("".join(facts))
    assert main(["learn", "m.mln", "--train", "a.db", "-o", "out.mln", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["text"] == (tmp_path / "out.mln").read_text()
    assert main(["learn", "m.mln", "--train", "a.db", "-o", "a.db"]) == 2
    assert main(["score", "m.mln", "--train", "a.db", "b.db", "--prior", "1e4", "--json"]) == 0
    reply = json.loads(capsys.readouterr().out)
    expected = [math.log(0.6) + 4 * math.log(0.4), 3 * math.log(0.2) + 2 * math.log(0.8)]
    assert [fold["log_likelihood"] for fold in reply["folds"]] == pytest.approx(expected, abs=0.01)
    assert reply["log_likelihood"] == pytest.approx(sum(expected), abs=0.01)
    assert main(["score", "m.mln", "--train", "a.db", "b.db", "-q", "Smokes", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["atoms"] == 10


def test_an_included_file_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"m.mln": '#include "types.mln"', "types.mln": "Smokes(p)", "a.db": "Smokes(A)"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert main(["learn", "m.mln", "--train", "a.db", "-o", "types.mln"]) == 2
    assert (tmp_path / "types.mln").read_text() == "Smokes(p)"
