"""Explanations, pictures and notebook pages."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from random_cases import ClauseGenerator, CountingGenerator, OrderGenerator, facts_text, model_text

import liftwise
from liftwise.cli.main import main
from liftwise.lifted import compiler

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
NASTY = 't = 3 {"<b>&\\"x_%"}\nP(t)\nQ(t, t)\nQ("<b>&\\"x_%", y) v P(y) v !P("<b>&\\"x_%").'


def test_the_closed_form_of_the_mothers():
    explanation = liftwise.parse("p = 5\nF\nP(p)\nM(p)\nP(y) ^ F => M(y).").explain()
    assert explanation.formula in (("Z = 3^|p| + (2^|p|)^2",), ("Z = (2^|p|)^2 + 3^|p|",))
    assert [step.rule for step in explanation.steps][:2] == ["shannon", "decomposer"]
    assert explanation.cost.startswith("O(1)")


def test_the_recurrence_of_the_bell_numbers():
    explanation = liftwise.load("example:circles").explain()
    assert explanation.formula[1:] == (
        "f1(n) = 1 if n = 0, else f2(n - 1)",
        "f2(n) = sum[k2 = 0..n] C(n, k2) * f1(n - k2)",
    )
    assert r"\binom{n}{k_{2}} \cdot f_{1}(n - k_{2})" in explanation.latex[2]
    assert explanation.cost.startswith("O(|person|^2)")
    assert "style=dashed" in explanation.dot


def test_why_methods_declined():
    explanation = liftwise.parse(
        "t = 99999\nR(t, t)\nR(x, y) ^ R(y, z) => R(x, z).", name="m"
    ).explain()
    assert (explanation.method, explanation.exact) == ("none", False)
    assert explanation.declined["lifted"].startswith("m:3: no lifting rule")
    assert "grounding needs about" in explanation.declined["ground"]


@pytest.mark.parametrize("seed", range(90))
def test_every_circuit_can_be_explained(seed, monkeypatch):
    monkeypatch.setattr(compiler, "MAX_WORK", 20_000)
    generators = CountingGenerator(seed), OrderGenerator(seed), ClauseGenerator(seed, width=3)
    case = generators[seed % 3].case()
    explanation = liftwise.parse(model_text(case)).explain(
        evidence=liftwise.Facts(facts_text(case))
    )
    numbers = {None, *(step.number for step in explanation.steps)}
    assert all(child in numbers for step in explanation.steps for _, child in step.children)
    assert len(explanation.formula) == len(explanation.latex) > 0
    assert all(line.count("{") == line.count("}") for line in explanation.latex)


@needs_graphviz
def test_names_stay_text_in_pictures():
    picture = ElementTree.fromstring(liftwise.parse(NASTY).explain().picture("svg"))
    assert 'Q(<b>&"x_%,x)' in "".join(picture.itertext())


def test_names_stay_text_in_notebooks():
    model = liftwise.parse(NASTY + "\n1 P(x)")
    for result in model.query("P", "|P|"), model.map(), model.sample(n=9, seed=0), model.explain():
        assert "&lt;b&gt;" in result._repr_html_()
        assert "<b>&" not in result._repr_html_()
    assert "log count" in model.count()._repr_html_()


def test_output_follows_the_extension(tmp_path, capsys):
    for name, start in ("c.dot", "digraph"), ("c.tex", r"\[ Z = "), ("c.txt", "Not used"):
        assert main(["explain", "example:circles", "-o", str(tmp_path / name)]) == 0
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)
    assert main(["explain", "example:circles", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["method"] == "lifted"
