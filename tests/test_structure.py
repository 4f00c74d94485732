"""Structure learning: planted models are found, and every reported figure is the compiler's."""

import math
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest

import liftwise
from liftwise.learning.structure import search, workers
from liftwise.learning.structure.assembly import independent
from liftwise.learning.structure.candidates import joint_families, layouts, own_families
from liftwise.learning.structure.census import Census
from liftwise.learning.structure.features import Layout, Measure, ObjectFeature, Trait
from liftwise.learning.structure.fitting import Prior, Setting, StructureLikelihood
from liftwise.learning.structure.ties import TiedLikelihood
from liftwise.learning.structure.wording import Wording
from liftwise.learning.training import prepare
from liftwise.limits import Budget
from liftwise.options import Inputs

SCHOOL = "Teacher(person)\nTall(person)\nAdvises(person, person)\n"
FRIENDS = "Smokes(person)\nCancer(person)\nFriends(person, person)\n"


def school(seed, size):
    """Each pupil has exactly one adviser, who is a teacher. Height is noise."""
    draw = random.Random(seed)
    people = [f"P{seed}x{i}" for i in range(size)]
    teachers, pupils = people[: size // 4], people[size // 4 :]
    facts = [f"Teacher({one})" for one in teachers]
    facts += [f"Tall({one})" for one in people if draw.random() < 0.5]
    return facts + [f"Advises({draw.choice(teachers)}, {one})" for one in pupils]


def friends(seed, size):
    """Friendship is mutual, and smokers get cancer."""
    draw, facts = random.Random(seed), []
    for i in range(size):
        smokes = draw.random() < 0.5
        facts += [f"Smokes(P{i})"] * smokes
        facts += [f"Cancer(P{i})"] * (draw.random() < (0.9 if smokes else 0.1))
        for j in range(i):
            facts += [f"Friends(P{i}, P{j})", f"Friends(P{j}, P{i})"] * (draw.random() < 0.15)
    return facts


def evidence(facts):
    return liftwise.Facts("\n".join(facts))


def score(result, facts):
    scored = liftwise.parse(result.text).score(evidence=evidence(facts))
    assert scored.exact and scored.method == "lifted"
    return float(scored.log_likelihood)


def learned(text, worlds, **options):
    """The result, after checking that its file gives the worlds the likelihood it reports."""
    result = liftwise.parse(text).learn(list(map(evidence, worlds)), structure=True, **options)
    total = sum(score(result, world) for world in worlds)
    assert not any("dropped" in note for note in result.notes)
    assert float(result.log_likelihood) == pytest.approx(total, abs=1e-5)
    return result


def chance(result, query, people):
    return liftwise.parse(result.text).query(query, domains={"person": people})[0].probability


@pytest.mark.parametrize("sizes", [[32], [16, 20, 24]])
def test_finds_one_adviser_for_each_pupil(sizes):
    result = learned(SCHOOL, [school(*world) for world in enumerate(sizes)])
    formulas = [line for line in result.text.splitlines() if "^" in line or "EXIST" in line]
    assert not any("Tall" in line or "x0" in line for line in formulas)
    # The cost of the heights, the roles and the advisers under the true model.
    ideal = -28 * math.log(2) + 7 * math.log(1 / 4) + 21 * math.log(3 / 4) - 21 * math.log(7)
    assert score(result, school(9, 28)) > ideal - 6


def test_recovers_a_model_from_its_own_samples(tmp_path):
    planted = liftwise.parse(
        FRIENDS + "-1 Cancer(x)\n2.5 Smokes(x) ^ Cancer(x)\n-1.5 Smokes(x)\n"
        "-4 Friends(x, y)\n3 Friends(x, y) ^ Friends(y, x)\n"
    )
    worlds = planted.sample(n=4, domains={"person": 30}, seed=1).worlds
    result = learned("person = 30\n" + FRIENDS, worlds)
    assert "Friends(x, y) ^ Friends(y, x)" in result.text
    assert any("Smokes" in line and "Cancer" in line for line in result.text.splitlines())


def test_keeps_the_users_rules_and_does_not_repeat_them():
    rules = "Smokes(x) => Cancer(x)\nFriends(x, y) => Friends(y, x).\n"
    result = learned(FRIENDS + rules, [friends(1, 40)])
    lines = result.text.splitlines()
    assert sum("Smokes" in line and "Cancer" in line for line in lines) == 1
    assert sum("Friends(y, x)" in line for line in lines) == 1
    assert chance(result, "Friends(A, B) ^ !Friends(B, A)", 5) == 0


def test_refuses_a_users_formula_that_does_not_lift():
    model = liftwise.parse(FRIENDS + "Friends(x, y) ^ Friends(y, z) => Friends(x, z)")
    with pytest.raises(liftwise.UnansweredError, match="lift"):
        model.learn([evidence(friends(1, 4))], structure=True, domains={"person": 70})


def test_ties_an_exactly_one_value_to_a_property():
    text = "job = {Cook, Pilot, Clerk}\nFlies(person)\nJob(person, job!)\nRaining\n"
    jobs = ["Cook", "Pilot", "Clerk", "Clerk"] * 15
    facts = [f"Job(P{i}, {job})" for i, job in enumerate(jobs)]
    facts += [f"Flies(P{i})" for i, job in enumerate(jobs) if job == "Pilot"]
    result = learned(text, [facts])
    assert chance(result, "Flies(A) <=> Job(A, Pilot)", 5) > 0.95


def test_finds_that_two_relations_go_together():
    draw = random.Random(0)
    pairs = [f"(P{i}, T{j})" for i in range(20) for j in range(15) if draw.random() < 0.2]
    facts = [f"Likes{pair}" for pair in pairs] + [f"Buys{pair}" for pair in pairs[::2]]
    result = learned("Likes(person, thing)\nBuys(person, thing)", [facts])
    assert "Buys(x, y) ^ Likes(x, y)" in result.text


def test_an_empty_world_and_a_model_without_objects():
    learned(SCHOOL, [[], school(0, 8)])
    learned("Raining\nWet\n", [["Raining"], ["Wet"], []])


def test_the_time_limit_gives_the_best_model_so_far(monkeypatch):
    monkeypatch.setattr(search, "_SEARCH_SHARE", 0)
    assert learned(SCHOOL, [school(0, 20)]).cut_short


def test_ctrl_c_gives_the_best_model_so_far_and_stops_the_workers(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(workers, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(workers, "core_count", lambda: 2)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    results = workers.Workers.results

    def interrupted(self, work, tasks, name):
        for result in results(self, work, tasks, name):
            yield result
            if "joining" in name:
                signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(workers.Workers, "results", interrupted)
    result = learned(SCHOOL, [school(0, 20)])
    assert result.cut_short and "EXIST" in result.text
    assert started and all(process.returncode is not None for process in started)


def test_workers_serve_an_unguarded_script_and_change_nothing(tmp_path, monkeypatch):
    facts = school(0, 20)
    script = tmp_path / "script.py"
    script.write_text(
        "import liftwise\n"
        "from liftwise.learning.structure import workers\n"
        "workers._SECONDS_ALONE, workers.core_count = 0, lambda: 2\n"
        f"world = liftwise.Facts({os.linesep.join(facts)!r})\n"
        f"print(liftwise.parse({SCHOOL!r}).learn([world], structure=True).text, end='')\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    monkeypatch.setattr(workers, "core_count", lambda: 1)
    assert run.stdout == learned(SCHOOL, [facts]).text


@pytest.mark.parametrize("seed", range(3))
def test_arrays_agree_with_the_compiler_on_random_structures(seed):
    draw = random.Random(seed)
    types = {"A": "p", "B": "p", "C": "q", "R": "pp", "S": "pq", "T": "qpr", "V": "pv"}
    model = liftwise.parse("\n".join(f"{n}({', '.join(t)})" for n, t in types.items()))._definition
    inputs = []
    for sizes in {"p": 4, "q": 3, "r": 2, "v": 3}, {"p": 6, "q": 2, "r": 4, "v": 3}:
        facts = [
            f"{name}({', '.join(f'{t.upper()}{draw.randrange(sizes[t])}' for t in kinds)})"
            for name, kinds in types.items()
            for _ in range(len(kinds) ** 2 + 1)
        ]
        inputs.append(Inputs(model, {"evidence": evidence(facts), "domains": sizes}))
    training = prepare(model, [one.pose_world for one in inputs], (), 1.0, inputs[0].request)
    census = Census(training.problems(), list(types), model.types)
    roles = {"p": "A", "q": "C"} if seed % 3 == 0 else {"p": "A"}
    chosen = {
        name: draw.choice(list(layouts(name, census, roles))) if kinds[1:] else Layout()
        for name, kinds in types.items()
    }
    structure = independent(chosen | {"V": Layout((0, 1))}, roles, census).structure
    single = ObjectFeature("p", (), Measure("V", columns=1, is_exact=True))
    named = ObjectFeature("p", ((Trait("V", only=min(census.recurring["v"])), True),))
    structure = structure.adding(single, named)
    families = [*own_families(structure, census), *joint_families(structure, census)]
    structure = structure.adding(*(draw.choice(f) for f in draw.choices(families, k=9) if f))
    weights = np.array([draw.uniform(-1.5, 1) for _ in structure.features])

    worded = [list(Wording(structure, census).rules(feature)) for feature in structure.features]
    rules = tuple(rule for own in worded for rule, _ in own)
    ties = np.array([s * row for row, own in zip(np.eye(len(worded)), worded) for _, s in own])  # noqa: B905
    problems = training._replace(features=rules).problems()
    arrays = StructureLikelihood(structure, Setting(census, 1.0, Budget()))
    arrays.prior = Prior(0 * weights, 0 * weights)
    value, gradient = TiedLikelihood(problems, ties, arrays.prior, Budget()).at(weights)
    assert arrays.at(weights)[0] == pytest.approx(value, abs=1e-8)
    assert arrays.at(weights)[1] == pytest.approx(gradient, abs=1e-8)
    step = 1e-6 * np.array([draw.uniform(-1, 1) for _ in weights])
    change = arrays.at(weights - step)[1] - arrays.at(weights + step)[1]
    assert 2 * arrays.curvature(weights) @ step == pytest.approx(change, abs=1e-9)


@pytest.mark.parametrize("seed", range(18))
def test_counting_a_role_first_agrees_with_grounding(seed, monkeypatch):
    monkeypatch.setattr(sys.modules["liftwise.lifted.rules.atom_counting"], "_FEW_TRAITS", 0)
    draw = random.Random(seed)

    def part():
        bound = draw.choice([">=1", ">=2", "<=1", "=1", "=0", "!=2"])
        row = draw.choice(["R(x, y)", "!R(x, y)", "R(x, y) ^ A(y)", "S(x, y) ^ !A(y)"])
        others = ["A(x)", "!B(x)", "R(x, z)", "R(x, x)", "A(z)", "(EXIST y S(x, y))"]
        return draw.choice([f"(EXIST{bound} y {row})", draw.choice(others)])

    rules = [f"{part()} {draw.choice('^v')} {part()}" for _ in range(3)]
    lines = [f"{rule}." if draw.random() < 0.3 else f"0.7 {rule}" for rule in rules]
    model = liftwise.parse("\n".join(["A(p)\nB(p)\nR(p, p)\nS(p, p)\n0.4 A(y) ^ R(x, y)", *lines]))
    sizes = {"p": 1 + seed % 3}
    lifted, ground = (model.count(domains=sizes, method=way) for way in ("lifted", "ground"))
    assert float(lifted.log_count) == pytest.approx(float(ground.log_count), abs=1e-9)


def test_a_role_lifts_beside_a_count_of_named_values():
    rules = [f"0.1 Teaches(x, c, t) ^ Staff(x) ^ Level(c, {one})" for one in ("Low", "High")]
    rules += ["0.2 Teaches(x, c, t) ^ EXIST=1 u Level(c, u)", "0.3 EXIST>=2 t Teaches(x, c, t)"]
    text = "level = {Low, High}\nStaff(person)\nTeaches(person, course, term)\nLevel(course, level)"
    model = liftwise.parse("\n".join([text, *rules]))
    sizes = {"person": 2, "course": 2, "term": 3}
    lifted, ground = (model.count(domains=sizes, method=way) for way in ("lifted", "ground"))
    assert float(lifted.log_count) == pytest.approx(float(ground.log_count), abs=1e-9)
