"""Likelihoods and prediction quality, against sums worked by hand."""

import math
from dataclasses import replace

import pandas as pd
import pytest

import liftwise
from liftwise import Facts, InputError
from liftwise.planner import Planner
from liftwise.scoring import average_precision

SMOKERS = liftwise.parse("Smokes(person)\nCancer(person)\n1.5 Smokes(x) => Cancer(x)")
LIKELY = 1 / (1 + math.exp(-1.5))
TRUTH = "Cancer(Anna)\n!Cancer(Bob)\nCancer(Cy)\n!Cancer(Di)\n?Cancer(Ed)"


def test_a_world_is_closed_throughout():
    result = SMOKERS.score(evidence=Facts("Smokes(Anna)"), domains={"person": 1000})
    expected = 999 * 1.5 - 1000 * math.log(3 * math.exp(1.5) + 1)
    assert float(result.log_likelihood) == pytest.approx(expected, abs=1e-10)
    assert (result.closed, result.exact) == (("Cancer", "Smokes"), True)


def test_an_open_predicate_is_summed_out_of_a_world():
    result = SMOKERS.score(evidence=Facts("Smokes(Anna)"), open="Cancer")
    expected = (math.exp(1.5) + 1) / (3 * math.exp(1.5) + 1)
    assert math.exp(result.log_likelihood) == pytest.approx(expected)


def test_a_function_is_the_same_in_every_world():
    model = liftwise.parse("p = {A, B}\nS(p)\np Mother(p)\n1 S(Mother(x)) => S(x)")
    evidence = [Facts("B = Mother(A)\nB = Mother(B)"), {"S": pd.DataFrame({"who": ["A"]})}]
    likelihood = math.exp(model.score(evidence=evidence).log_likelihood)
    assert likelihood == pytest.approx(math.e / (3 * math.e + 1))


def test_ties_are_one_threshold():
    assert average_precision([3, 2, 2, 1], [True, True, False, True]) == (1 + 2 / 3 + 3 / 4) / 3
    assert average_precision([1] * 4, [True, False, False, False]) == 0.25
    assert average_precision([1], [False]) is None


def test_predictions_from_any_form_of_truth(tmp_path):
    frame = pd.DataFrame({"who": ["Anna", "Bob", "Cy", "Di"], "truth": [1, 0, 1, 0]})
    frame.to_csv(tmp_path / "truth.csv")
    for truth in Facts(TRUTH), frame, tmp_path / "truth.csv":
        result = SMOKERS.score("Cancer", evidence=Facts("Smokes(Anna)"), truth=truth)
        assert (result.auc_pr, result.atoms, result.true_atoms) == (0.75, 4, 2)
        expected = (math.log(LIKELY) + 3 * math.log(0.5)) / 4
        assert result.conditional_log_likelihood == pytest.approx(expected)
        assert (result.closed, result.notes) == (("Smokes",), ())


def test_a_surprise_keeps_its_digits():
    result = liftwise.parse("P(t)\n800 P(x)").score(truth=Facts("!P(A)\nP(B)"))
    assert result.conditional_log_likelihood == pytest.approx(-400)


def test_a_few_atoms_of_a_large_predicate():
    model = liftwise.parse("t = {1, ..., 5000}\nR(t, t)\nweight R 1 3")
    result = model.score(truth=Facts("R(1, 2)\n!R(2, 3)"))
    assert result.conditional_log_likelihood == pytest.approx(math.log(3 / 16) / 2)


def test_atoms_that_the_evidence_fixes_are_noted():
    result = SMOKERS.score(evidence=Facts("Cancer(Bob)\nCancer(Anna)"), truth=Facts(TRUTH))
    assert result.conditional_log_likelihood == -math.inf
    assert "fixes 2 of the atoms" in result.notes[0]


def test_an_estimate_of_zero_is_not_fatal(monkeypatch):
    exact = Planner.query
    monkeypatch.setattr(Planner, "query", lambda *given: replace(exact(*given), exact=False))
    result = liftwise.parse("P(t)\n800 P(x)").score(truth=Facts("!P(A)\nP(B)"))
    assert result.conditional_log_likelihood == pytest.approx(math.log(1e-6) / 2)
    assert "no chance" in result.notes[0]


@pytest.mark.parametrize(
    ("queries", "options", "message"),
    [
        ([], {}, "nothing to score"),
        (["Cancer"], {"evidence": Facts("Smokes(A)")}, "--truth"),
        ([], {"evidence": Facts("0.5 Smokes(A)")}, ":1: a soft fact"),
        ([], {"evidence": Facts("Smokes(A)"), "given": "!Smokes(x)"}, r":1: Smokes\(A\)"),
        ([], {"truth": Facts("0.5 Smokes(A)")}, ":1: a soft fact"),
        ([], {"truth": Facts("?Smokes(A)")}, "no true or false atom"),
        (["Smokes"], {"truth": Facts(TRUTH)}, "no atom of Smokes"),
        (["Cancer(Anna)"], {"truth": Facts(TRUTH)}, "names of predicates"),
        ([], {"truth": Facts(TRUTH), "domains": {"person": 1}}, ":2: Bob is not one of"),
    ],
)
def test_refusals(queries, options, message):
    with pytest.raises(InputError, match=message):
        SMOKERS.score(*queries, **options)
