"""Learning on groundings, against enumeration and against weights that are known."""

import math
from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest
from oracle import Worlds, decimal
from random_cases import CountingGenerator, Generator, facts_text, model_text

import liftwise
from liftwise.ground.sampling.convergence import Runner
from liftwise.learning import curvature, openings
from liftwise.learning.completions import Completions
from liftwise.learning.conditional import Conditional
from liftwise.learning.openings import opened
from liftwise.learning.studies import Study
from liftwise.learning.training import Training
from liftwise.limits import Budget
from liftwise.options import Inputs

SEEDS = range(24)


class Example:
    """A random model, with a world that it allows."""

    def __init__(self, seed, hidden=0.0):
        random, kind = Random(seed), CountingGenerator if seed % 3 == 2 else Generator
        while True:
            generator = kind(random.random(), width=2 + seed % 2, signed=False)
            generator.max_atoms = 10
            case = generator.case()
            objects = {t: [one.replace("U", "N") for one in case.objects[t]] for t in case.objects}
            rules = sorted(case.rules, key=lambda rule: rule[0] is None)
            self.case = replace(case, objects=objects, rules=rules, facts={}, closed=set())
            self.worlds = Worlds(self.case)
            possible = sum(self.worlds.by_weight.values())
            if rules[0][0] and "R" in str(rules) and possible.bit_count() > 8:
                break
        self.world = random.choice([i for i in range(possible.bit_length()) if possible >> i & 1])
        self.facts = {
            atom: "?" if random.random() < hidden else "" if self.world >> i & 1 else "!"
            for i, atom in enumerate(self.case.atoms())
        }
        used = [name for name in case.predicates if name in str(rules)]
        self.predicted = tuple(name for name in used if name == used[0] or random.random() < 0.7)
        self.weights = np.array([float(weight) for weight, _ in rules if weight])
        text, facts = model_text(self.case), facts_text(replace(self.case, facts=self.facts))
        print(text, facts, self.predicted, sep="\n---\n")  # Shown if the test fails.
        model = liftwise.parse(text)._definition
        inputs = Inputs(model, {"evidence": liftwise.Facts(facts)})
        features, hard = model.rules[: len(self.weights)], model.rules[len(self.weights) :]
        self.training = Training(
            replace(model, rules=hard),
            features,
            [inputs.pose_world],
            self.predicted,
            2,
            inputs.request,
        )
        (self.problem,) = self.training.problems()

    def study(self):
        return Study(opened(self.problem, self.training), np.random.default_rng(0), Budget())

    def sums(self, free=()):
        """The log weight of the worlds that agree with the facts, and their mean counts."""
        worlds, agree = self.worlds, self.worlds.every
        for atom, mark in self.facts.items():
            if mark != "?" and atom not in free:
                agree &= ~worlds.holds[atom] if mark else worlds.holds[atom]
        total = decimal(worlds.weight(agree))
        counts = [
            sum(
                decimal(worlds.weight(agree & worlds.where(formula, binding))) / total
                for binding in worlds.bindings(formula)
            )
            for _, formula in self.case.rules[: len(self.weights)]
        ]
        return np.array([total.ln(), *counts], float)

    def variables(self):
        found = {}
        for name, objects in self.facts:
            marked = self.case.exactly_one.get(name, ())
            row = tuple(one for i, one in enumerate(objects) if i not in marked)
            if name in self.predicted:
                found.setdefault((name, row), []).append((name, objects))
        return list(found.values())


def check(objective, weights, expected):
    value, gradient = objective.at(weights)
    assert [value, *gradient] == pytest.approx(expected, abs=1e-9)


def check_curvature(objective, example):
    weights = example.weights
    matrix = sum(scale * part.matrix() for scale, part in objective.curvature(weights))
    for row, step in zip(matrix, 1e-5 * np.eye(len(weights)), strict=True):
        difference = objective.at(weights - step)[1] - objective.at(weights + step)[1]
        assert row == pytest.approx(difference / 2e-5, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_completions_and_conditional_likelihood(seed):
    example = Example(seed, hidden=0.3 * (seed % 4))
    weights, own = example.weights, example.sums()
    check(Completions(example.problem, len(weights), Budget()), weights, own)
    objective = Conditional([example.study()])
    check(objective, weights, own - example.sums([a for v in example.variables() for a in v]))
    check_curvature(objective, example)


@pytest.mark.parametrize("seed", SEEDS)
def test_pseudo_likelihood(seed, request):
    if seed % 2:
        request.getfixturevalue("always_lazy")
    example = Example(100 + seed)
    if any(weight is None and "count" in str(formula) for weight, formula in example.case.rules):
        return  # A hard count of one makes a variable too, which `variables` does not know.
    study, own = example.study(), example.sums()
    choices = study.choices(study.opening.seen)
    check(
        choices, example.weights, sum(own - example.sums(v) for v in example.variables()) + 0 * own
    )
    check_curvature(choices, example)
    assert study.counts(example.weights) == pytest.approx(own[1:])


def learn(text, worlds, *queries, **options):
    facts = [liftwise.Facts(world) for world in worlds]
    return liftwise.parse(text).learn(facts, *queries, seed=1, **options)


def figures(result):
    return np.array([(one.weight, one.error) for one in result.formulas]).T


def check_recovers(result, truth, widest):
    weights, errors = figures(result)
    assert result.converged
    assert (abs(weights - truth) < 3.5 * errors).all()
    assert errors.max() < widest


def chain_world(seed, length, hidden=0.0):
    """An exact draw from a chain with the weights 1.2 for agreeing and -0.4 for being on."""
    random = np.random.default_rng(seed)
    step = np.exp(1.2 * np.eye(2) - 0.4 * np.arange(2))
    ahead = [np.ones(2)]
    for _ in range(length - 1):
        ahead.append(step @ ahead[-1] / ahead[-1].sum())
    lines, odds = [f"Next(N{i}, N{i + 1})" for i in range(length - 1)], np.exp([0, -0.4])
    for i, rest in enumerate(reversed(ahead)):
        is_on = int(random.random() < (odds * rest)[1] / (odds @ rest))
        lines.append(f"{'?' if random.random() < hidden else '' if is_on else '!'}On(N{i})")
        odds = step[is_on]
    return "\n".join(lines)


CHAIN = "On(node)\nNext(node, node)\nNext(x, y) => (On(x) <=> On(y))\nOn(x)"


@pytest.mark.parametrize("objective", ["conditional", "pseudo"])
@pytest.mark.parametrize("hidden", [0, 0.3])
def test_recovers_weights_from_several_worlds(objective, hidden):
    worlds = [chain_world(seed, 700 * seed, hidden) for seed in (1, 2)]
    result = learn(CHAIN, worlds, "On", objective=objective)
    check_recovers(result, [1.2, -0.4], 0.15)
    assert result.exact == (objective == "conditional" or not hidden)
    assert (result.log_likelihood is None) != result.exact


@pytest.mark.parametrize("hidden", [0, 0.3])
def test_chains_find_the_exact_optimum(hidden, request):
    worlds = [chain_world(3, 300, hidden)]
    weights, errors = figures(learn(CHAIN, worlds, "On"))
    request.getfixturevalue("nothing_narrow")
    result = learn(CHAIN, worlds, "On")
    assert (result.method, result.exact, result.log_likelihood) == ("mcmc", False, None)
    assert result.converged
    assert (abs(figures(result)[0] - weights) < 0.3 * errors).all()
    assert figures(result)[1] == pytest.approx(errors, rel=0.2)


def test_chains_with_lazy_and_hard_rules(request):
    text = """p = {A, B, C, D}\nF(p, p)\nKind(p, kind!)\nkind = {K, L, M}
        F(x, y) => F(y, x).\nF(x, y) ^ F(y, z) => F(x, z)\nF(x, y) ^ Kind(x, K)"""
    links = ["AB AC BC", "AB CD AA", "AD BB", "AB BC CD DD"]
    worlds = [
        "\n".join(f"F({x}, {y})\nF({y}, {x})" for x, y in line.split())
        + "\nKind(A, K)\nKind(B, L)\nKind(C, M)\nKind(D, K)"
        for line in links
    ]
    exact = learn(text, worlds, "F", "Kind")
    assert exact.exact
    request.getfixturevalue("always_lazy")
    result = learn(text, worlds, "F", "Kind")
    assert (result.method, result.converged) == ("mcmc", True)
    assert (abs(figures(result)[0] - figures(exact)[0]) < 0.4 * figures(exact)[1]).all()
    assert [one.true_groundings for one in result.formulas] == [
        one.true_groundings for one in exact.formulas
    ]


def test_pseudo_errors_allow_for_counting_each_link_twice():
    errors = figures(learn(CHAIN, [chain_world(4, 600)], "On", objective="pseudo"))[1]
    least = figures(learn(CHAIN, [chain_world(4, 600)], "On"))[1]
    assert (least < errors).all()
    assert (errors < 3 * least).all()


@pytest.mark.parametrize(
    ("rule", "mirrored"), [("F(x, y) ^ F(y, x)", 300), ("F(x, y) => F(y, x).", 900)]
)
def test_false_atoms_of_a_large_relation_are_sampled(rule, mirrored, monkeypatch):
    random = Random(5)
    pairs = [(random.randrange(300), random.randrange(300)) for _ in range(900)]
    lines = [f"F(N{x}, N{y})" for x, y in pairs + [pair[::-1] for pair in pairs[:mirrored]]]
    lines += [f"S(N{x})" for x in range(100)]
    text = f"F(p, p)\nS(p)\n{rule}\nF(x, y) ^ S(x) => S(y)"
    exact = learn(text, ["\n".join(lines)], objective="pseudo")
    monkeypatch.setattr(openings, "MOST_OPEN", 1000)
    result = learn(text, ["\n".join(lines)], objective="pseudo")
    assert (exact.exact, result.exact, result.log_likelihood) == (True, False, None)
    assert (abs(figures(result)[0] - figures(exact)[0]) < figures(exact)[1]).all()
    assert [one.true_groundings for one in result.formulas] == [
        one.true_groundings for one in exact.formulas
    ]


@pytest.mark.parametrize("objective", ["conditional", "pseudo"])
def test_many_weights_need_no_matrix(objective, monkeypatch):
    random = Random(6)
    text = "class = {A, B, C}\nHas(page, word)\nTopic(page, class!)\nHas(p, +w) ^ Topic(p, +c)"
    lines = [f"Has(P{p}, W{w})" for p, w in product(range(60), range(8)) if random.random() < 0.3]
    lines += [f"Topic(P{p}, {random.choice('ABC')})" for p in range(60)]
    weights, errors = figures(learn(text, ["\n".join(lines)], "Topic", objective=objective))
    monkeypatch.setattr(curvature, "DENSE_STEPS", 0)
    monkeypatch.setattr(curvature, "DENSE_ERRORS", 0)
    result = learn(text, ["\n".join(lines)], "Topic", objective=objective)
    assert result.converged
    assert figures(result)[0] == pytest.approx(weights, abs=1e-2)
    assert figures(result)[1] == pytest.approx(errors, rel=0.3)


@pytest.mark.parametrize("objective", ["conditional", "pseudo"])
def test_separable_data_and_an_idle_formula(objective):
    text = "A(p)\nB(p)\nC(p)\nA(x) ^ B(x)\n0.7 C(x) ^ B(x)"
    result = learn(text, ["A(X)\nB(X)\nA(Y)\nB(Y)\n!A(Z)"], "B", objective=objective)
    weights, errors = figures(result)
    assert result.converged
    assert 0 < weights[0] < 5
    assert (weights[1], errors[1]) == (0.7, 2)
    assert any("keeps its prior" in note for note in result.notes)


def test_pseudo_likelihood_flips_equal_atoms_together():
    text, world = "F(p, p)\nF(x, y) => F(y, x).", "F(A, B)\nF(B, A)\n!F(C, C)"
    pseudo, exact = learn(text, [world], objective="pseudo"), learn(text, [world], "F")
    assert pseudo.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-3)
    assert figures(pseudo)[0] == pytest.approx(figures(exact)[0], abs=1e-3)


def test_pseudo_likelihood_says_when_hard_rules_pin_the_atoms():
    result = learn(
        "F(p, p)\nEXIST=2 y F(x, y).",
        ["F(A, A)\nF(A, B)\nF(B, A)\nF(B, C)\nF(C, A)\nF(C, C)"],
        objective="pseudo",
    )
    assert any("from changing alone" in note for note in result.notes)


def test_lifted_likelihood_sums_unknown_atoms_out():
    world = "\n".join([*(f"A(N{i})" for i in range(30)), *(f"?A(M{i})" for i in range(50))])
    world += "\n" + "\n".join(f"!A(K{i})" for i in range(10))
    result = learn("A(p)", [world], prior=1000)
    assert (result.method, result.exact) == ("lifted", True)
    assert result.formulas[0].weight == pytest.approx(math.log(3), abs=1e-3)
    assert result.formulas[0].true_groundings == pytest.approx(30 + 50 * 0.75, abs=0.05)
    assert result.log_likelihood == pytest.approx(30 * math.log(0.75) + 10 * math.log(0.25))


def test_the_time_limit_leaves_the_best_weights(nothing_narrow, monkeypatch):
    answers = iter([True] * 10)
    monkeypatch.setattr(Runner, "run", lambda *_: next(answers, False))
    result = learn(CHAIN, [chain_world(7, 100)], "On")
    assert (result.converged, result.cut_short) == (False, True)
    assert np.isfinite([one.weight for one in result.formulas]).all()


def test_links_that_split_the_model_into_phases_are_held_back():
    lines = [f"Next(N{x}, N{y})" for x, y in product(range(60), repeat=2) if x // 30 == y // 30]
    lines += [f"On(N{x})" for x in range(30)]
    result = learn(CHAIN, ["\n".join(lines)], "On")
    assert (result.method, result.converged, result.cut_short) == ("mcmc", False, False)
    assert any("held back" in note for note in result.notes)
    assert result.formulas[0].weight > 0
    evidence = liftwise.Facts("\n".join(lines[:-30]))
    assert len(list(liftwise.parse(result.text).query("On", evidence=evidence, seed=1))) == 60
