"""The commands as a user runs them, and the examples in the docs."""

import csv
import doctest
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import liftwise
from liftwise import examples
from liftwise.cli.json_reply import as_json
from liftwise.cli.main import main
from liftwise.cli.tables import as_table
from liftwise.logic.results import Probability

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Three weakly tied predicates: far more work than any test waits for.
SLOW_MODEL = "p = 2000\nF(p, p)\n" + "".join(
    f"P{i}(p)\n0.000{i + 5} P{i}(x) ^ F(x, y) => P{i}(y)\n" for i in range(3)
)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, model=None):
        if model:
            Path("m.mln").write_text(model, encoding="utf-8")
        code = main(shlex.split(line))
        return code, *capsys.readouterr()

    return run


def test_count_as_json(run):
    code, out, _ = run("count example:mothers -d person=20 --exact --json")
    reply = json.loads(out)
    assert (code, reply["method"], reply["exact"], reply["sign"]) == (0, "lifted", True, 1)
    assert reply["count"] == str((3**20 + 4**20) ** 20)
    assert abs(Decimal(reply["log_count"]) - Decimal(reply["count"]).ln()) < Decimal("1e-12")


def test_counts_beyond_pythons_limit_on_digits(run):
    _, out, _ = run("count m.mln --exact --json", "t = 5000\nP(t)\nweight P 7 3")
    assert json.loads(out)["count"] == "1" + "0" * 5000


def test_a_count_of_zero_is_an_answer(run):
    code, out, _ = run("count m.mln --json", "A\nA.\n!A.")
    assert (code, json.loads(out)["log_count"], json.loads(out)["sign"]) == (0, "-inf", 0)


def test_tiny_probabilities_survive_json(run):
    _, out, _ = run("query m.mln -q A --json", "A\n-5000 A")
    (answer,) = json.loads(out, parse_float=Decimal)["answers"]
    assert abs(answer["probability"] / Decimal(-5000).exp() - 1) < Decimal("1e-12")
    assert answer["log_probability"] == -5000


def test_names_stay_text(run):
    _, out, _ = run("""query m.mln -q P --json""", 't = {"a \\"b\\", c"}\nP(t)')
    assert json.loads(out)["answers"][0]["query"] == 'P("a \\"b\\", c")'


def test_the_table_says_what_was_closed(run):
    Path("e.db").write_text("Smokes(Anna)")
    code, out, _ = run("query example:smokers -e e.db -q Cancer")
    assert code == 0
    assert re.search(r"Cancer\(Anna\) +0\.817574476194", out)
    assert re.search(r"closed +Smokes", out)


def test_output_files_appear_whole_or_not_at_all(run):
    Path("out.json").write_text("earlier")
    assert run("query example:smokers -q Nothing -o out.json")[0] == 2
    assert Path("out.json").read_text() == "earlier"
    assert run("query example:smokers -q Smokes --json -o out.json") == (0, "", "")
    assert len(json.loads(Path("out.json").read_text())["answers"]) == 3
    assert os.listdir() == ["out.json"]


@pytest.mark.parametrize(
    ("line", "model", "code", "words"),
    [
        ("count absent.mln", None, 2, "absent.mln: no such file"),
        ("count example:smoker", None, 2, "Did you mean smokers"),
        ("count example:smokers --exact", None, 2, "rational weights"),
        ("query example:smokers", None, 2, "-q Smokes"),
        ("count m.mln -o m.mln", "A", 2, "is an input"),
        ("count m.mln -o z.result", "A", 2, "count does not write .result"),
        ("query m.mln -q A -o a.xlsx", "A", 2, ".csv, .tsv, .parquet"),
        ("count example:mothers -d person=1e9 --exact", None, 3, "digits"),
        ("count m.mln --time-limit 0.2", SLOW_MODEL, 3, "time limit"),
        ("count m.mln --memory-limit 1", SLOW_MODEL, 3, "memory limit"),
        ("count m.mln", "t = 50\nR(t, t)\nR(x, y) ^ R(y, z) => R(x, z).", 3, "m.mln:3"),
    ],
)
def test_refusals(run, line, model, code, words):
    found, out, err = run(line, model)
    assert (found, out) == (code, "")
    assert words in err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_long_work_shows_progress_and_stops_on_ctrl_c(tmp_path):
    (tmp_path / "m.mln").write_text(SLOW_MODEL)
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "liftwise", "count", tmp_path / "m.mln"],
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"searching" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown


def test_examples_are_copied_but_never_overwritten(run):
    assert "smokers.mln" in run("examples")[1]
    assert run("examples -o copies")[0] == 0
    assert run("count copies/smokers.mln")[0] == 0
    Path("copies/smokers.mln").write_text("edited")
    assert run("examples -o copies")[0] == 2
    assert Path("copies/smokers.mln").read_text() == "edited"


def documented_commands():
    texts = [path.read_text(encoding="utf-8") for path in [*PAGES, *examples.bundled().values()]]
    return sorted(set(re.findall(r"liftwise (\w+ example:[^`\n]*)", "\n".join(texts))))


@pytest.mark.parametrize("line", documented_commands())
def test_documented_commands_run(run, line):
    code, out, _ = run(line)
    assert code == 0
    assert out or " -o " in line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_python_runs(page):
    text = page.read_text(encoding="utf-8").replace("```", "")
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(test).failed == 0


def test_the_package_docstring_runs():
    assert doctest.testmod(liftwise).failed == 0


def test_worlds_are_written_as_evidence(run):
    assert run("sample example:cubic -n 3 --seed 1 -o worlds")[0] == 0
    assert sorted(os.listdir("worlds")) == ["world-1.db", "world-2.db", "world-3.db"]
    assert run("sample example:cubic -n 3 -o worlds")[0] == 2
    _, out, _ = run("count example:cubic -e worlds/world-2.db --exact --json")
    assert json.loads(out)["count"] == "1"


def test_the_best_world_as_json(run):
    reply = json.loads(run("map example:smokers -d person=1e9 -q Smokes(Anna) --json")[1])
    assert (Decimal(reply["log_weight"]), reply["optimal"]) == (1100000001500000000, True)


def test_a_distribution_as_json(run):
    _, out, _ = run("query m.mln -q |P| --exact --json", "t = 2\nP(t)\nweight P 1 3")
    (answer,) = json.loads(out)["answers"]
    assert (answer["distribution"], answer["mean"]) == ({"0": 0.5625, "1": 0.375, "2": 0.0625}, 0.5)


AWKWARD_NAMES = ['a "b", c', "x'); DROP TABLE cells; --", "back\\slash (1)", "NULL", "007", "Zoë"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_answers_are_written_as_tables_that_read_back(run, suffix):
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        rows = [["R", name, "B", f"0.{i + 1}"] for i, name in enumerate(AWKWARD_NAMES)]
        csv.writer(file).writerows([["predicate", "arg1", "arg2", "prob"], *rows])
    code, out, _ = run(f"query m.mln -e in.csv -q R -o R.{suffix}", "R(s, t)")
    assert (code, bool(re.search("closed +R", out))) == (0, True)
    written = duckdb.execute(f"SELECT s, t, prob FROM 'R.{suffix}'").fetchall()
    assert written == [(name, other, float(chance)) for _, name, other, chance in rows]
    assert run(f"query m.mln -e R.{suffix} -q R")[1] == run("query m.mln -e in.csv -q R")[1]


def test_other_answers_as_tables_and_result_lines(run):
    model = "t = 2 {A}\nP(t)\nweight P 1 3"
    assert run("query m.mln -q P -o out.result", model)[0] == 0
    assert Path("out.result").read_text() == "P(A) 0.25\nP(_1) 0.25\n"
    _, out, _ = run("query m.mln -q '|P|' -q 'P(x) ^ P(A)' -o out.csv --json")
    rows = Path("out.csv").read_text().splitlines()
    assert len(json.loads(out)["answers"]) == 3
    assert rows[:2] == ["query,x,prob,error,groundings", "|P| = 0,,0.5625,0.0,1"]
    assert rows[-1] == "P(x) ^ P(A),_1,0.0625,0.0,1"


@pytest.mark.parametrize("command", ["map", "sample --seed 1"])
@pytest.mark.parametrize("table", ["world.csv", "world.parquet"])
def test_a_world_scores_alike_as_a_table_and_as_facts(run, command, table):
    model = "t = {A, B, C}\nP(t)\nR(t, t)\nQ\n1 P(x) ^ R(x, y)\n2 Q"
    replies = []
    for output in table, "world.db":
        assert run(f"{command} m.mln -o {output}", model)[0] == 0
        replies.append(json.loads(run(f"score m.mln -e {output} --json")[1]))
    assert replies[0]["log_likelihood"] == replies[1]["log_likelihood"] < 0


def test_several_worlds_in_one_table(run):
    assert run("sample m.mln -n 2 -o P.tsv", "t = {A}\nP(t)\nP(x).")[0] == 0
    assert Path("P.tsv").read_text() == "world\tt\ttruth\n1\tA\ttrue\n2\tA\ttrue\n"


def test_an_output_never_replaces_a_table_or_the_truth(run):
    Path("data").mkdir()
    Path("data/Smokes.csv").write_text("Anna\nBob\n")
    Path("t.db").write_text("Cancer(Anna)\n!Cancer(Bob)")
    assert "is an input" in run("query example:smokers -e data -q Smokes -o data/Smokes.csv")[2]
    assert "is an input" in run("score example:smokers --truth t.db -o t.db")[2]
    assert "header seems to be missing" in run("count example:smokers -e data")[2]


def test_notes_reach_both_people_and_programs(run):
    Path("P.csv").write_text("Anna\nBob\n")
    _, out, err = run("count m.mln -e P.csv --json", "P(t)")
    assert err == f"liftwise: note: {json.loads(out)['notes'][0]}\n"


@pytest.mark.parametrize("error", [None, 0.00271])
def test_estimates_do_not_look_exact(error):
    chance = Probability(0.123456789, -2.09, error, "0.123456789")
    answers = liftwise.Answer("P", chance), liftwise.Distribution("|P|", {1: chance}, 0.5)
    diagnostics = {"r_hat": float("inf"), "sweeps": 10}
    result = liftwise.QueryResult(
        answers=answers, exact=False, diagnostics=diagnostics, cut_short=True
    )
    reply, table = json.loads("".join(as_json(result))), "\n".join(as_table(result))
    assert [answer["error"] for answer in reply["answers"]] == [error, error]
    assert (reply["diagnostics"], reply["cut_short"]) == ({"r_hat": None, "sweeps": 10}, True)
    assert re.search(r"P +0.1235 +0.0027\n" if error else r"P +0.1235\n", table)
    assert ("standard error" in table, "<" in table) == (bool(error), False)


def test_a_world_that_is_not_proved_best_shows_its_gap():
    result = liftwise.MapResult(
        true=(), true_counts={}, log_weight=Decimal(3), optimal=False, gap=0.5
    )
    assert json.loads("".join(as_json(result)))["gap"] == 0.5
    assert "at most 0.5 higher" in next(as_table(result))
