"""Tables as evidence, in every format and as people save them."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import liftwise
from liftwise import Facts, InputError, UnansweredError

DATA = liftwise.parse("Knows(person, person)\nSmokes(person)\nTakes(person, course)\nRaining")
KNOWS = {"Knows(Anna,Bob)": 0.25, "Knows(Bob,Cy)": 1}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def possible(evidence, query="Knows(x, y)", model=DATA):
    return {a.query: a.probability for a in model.query(query, evidence=evidence) if a.probability}


def database(statements):
    with duckdb.connect("facts.duckdb") as connection:
        connection.execute(statements)
    return "facts.duckdb"


@pytest.mark.parametrize(
    "text",
    [
        "who,whom,prob\nAnna,Bob,0.25\nBob,Cy,1\n",
        "\ufeffwho,whom,prob\r\nAnna,Bob,0.25\r\nBob,Cy,1",
        "who,whom,prob\rAnna,Bob,0.25\r\nBob,Cy,1\n",
        "WHO;WHOM;Prob\nAnna;Bob;0,25\nBob;Cy;1,0\n",
        "sep=|\nwho|whom|probability\nAnna|Bob|25%\nBob|Cy|100 %\n",
        "who\twhom\tprob\nAnna\tBob\t2.5E-01\nBob\tCy\t1\n",
        "Who knows whom,,\n,,\n\nwho,whom,prob\n\nAnna,Bob,.25\n,,\n  \nBob,Cy,1\n\n",
        ' who , whom , prob \nAnna ,   "Bob", 0.25 \n\xa0Bob, "Cy",1\n',
        '"who","whom","prob"\n"Anna","Bob","0,25"\n"Bob","Cy","1"\n',
        ",who,whom,prob,\n0,Anna,Bob,0.25,\n1,Bob,Cy,1,,,\n",
        "Unnamed: 0,prob,who,whom\n0,0.25,Anna,Bob\n1,1,Bob,Cy\n",
        'who,"known\nperson",prob\nAnna,Bob,0.25\nBob,Cy,1\nBob,Cy,1\n',
    ],
)
def test_saved_files_read_as_clean_ones(text):
    assert possible(save("knows.CSV", text)) == KNOWS


def test_spellings_of_truth():
    words = ["TRUE", "yes", "1", "1.0", "False", "N", "0", "?"]
    save("Smokes.tsv", "who\ttruth\n" + "".join(f"P{i}\t{w}\n" for i, w in enumerate(words)))
    answers = DATA.query("Smokes(x)", evidence="Smokes.tsv")
    assert [answer.probability for answer in answers] == [1, 1, 1, 1, 0, 0, 0, 0.5]


def test_probabilities_are_exact_decimals_and_multiply_with_facts():
    evidence = [save("Smokes.csv", "who,prob\nAnna,0.1\n"), Facts("0.7 Smokes(Anna)")]
    assert DATA.query("Smokes", evidence=evidence, exact=True)[0].fraction == Fraction(7, 34)
    assert possible(save("Raining.csv", "prob\n0.3\n"), "Raining") == {"Raining": 0.3}


def test_columns_named_after_types_may_come_in_any_order():
    table = save("Takes.csv", "Course,Person\nLogic,Anna\n")
    assert possible(table, "Takes(x, y)") == {"Takes(Anna,Logic)": 1}


@pytest.mark.parametrize(
    ("cells", "names"), [("007 7", ["007", "7"]), ("10.0 2.0", ["10", "2"]), ("1.0 1.5", None)]
)
def test_numbers_as_names(cells, names):
    table = save("Smokes.csv", "\n".join(["id", *cells.split()]))
    found = DATA.query("Smokes(x)", evidence=table)
    assert found.columns()["person"] == (names or cells.split())
    assert bool(found.notes) == ("007" in cells)


@pytest.mark.parametrize("text", ["who\n", "", "who,truth\n,\n"])
def test_an_empty_table_is_evidence(text):
    assert DATA.count(evidence=save("Smokes.csv", text)).closed == ("Smokes",)
    assert DATA.count(evidence={"Smokes": pd.DataFrame()}).closed == ("Smokes",)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Knows", "Anna,Bob\nBob,Cy\n", "Knows.csv:1: the header seems to be missing"),
        ("Knows", "P1,P2\nP3,P4\n", "Knows.csv:1: the header seems to be missing"),
        ("Knows", "a,b\nb,c\n", "Knows.csv:1: the header seems to be missing"),
        ("Smokes", "1\n22\n", "Smokes.csv:1: the header seems to be missing"),
        ("Smokes", "Anna,true\nBob,false\n", "Smokes.csv:1: Smokes takes 1 argument"),
        ("Smokes", "Smokers\n\nEmployee\nAnna\n", "Smokes.csv:1: it is unclear"),
        ("Knows", "who,whom\nAnna,Bob\nwho,whom\n", "repeat of the header"),
        ("Knows", "who\nAnna\n", "Knows.csv:1: Knows takes 2 arguments"),
        ("Knows", "who,whom\n\n\nAnna,Bob,Cy\n", "Knows.csv:4: this row has more columns"),
        ("Knows", "Title\nwho,whom\n\nAnna\n", "Knows.csv:4: this row has nothing in the column"),
        ("Knows", "who,whom,\nAnna,Bob,1\n", "Knows.csv:2: column 3 is not an argument"),
        ("Knows", 'who,whom\nAnna,Bob\n"Bob,Cy\n', "Knows.csv:3: a quoted cell"),
        ("Knows", 'who,whom\nA,B\n"Bob\nB",Cy\n', "Knows.csv:3: a quoted cell holds a line"),
        ("Knows", "whom,who\nAnna,Bob\n", "suggest another order"),
        ("Knows", "person_2,person_1\nAnna,Bob\n", "suggest another order"),
        ("Smokes", "id,name,truth\n1,Anna,1\n", "Smokes takes 1 argument"),
        ("Smokes", '"who\nAnna\n', "Smokes.csv:1: a quoted cell"),
        ("Takes", "course,who\nLogic,Anna\n", "do not follow the arguments"),
        ("Smoke", "who\nAnna\n", "Smoke.csv: unknown predicate Smoke"),
        ("Smokes", "who,prob\nAnna,0\nBob,1.5\n", "Smokes.csv:3: 1.5 is not a probability"),
        ("Smokes", "who,prob\nAnna,nan\n", "Smokes.csv:2: nan is not a probability"),
        ("Smokes", "who,prob\nAnna,\n", "Smokes.csv:2: the probability is missing"),
        ("Smokes", "who,prob\nAnna,1e-400\n", "Smokes.csv:2: this probability is so near"),
        ("Smokes", "who,truth\nAnna,0.5\n", "Smokes.csv:2: '0.5' is not a truth value"),
        ("Smokes", "who,truth,prob\n", "more than one truth or prob"),
        ("Smokes", "who,truth\nAnna,1\n\nAnna,0\n", "csv:4: this fact contradicts Smokes.csv:2"),
        ("Smokes", "who\nAnna\n\x000\n", "Smokes.csv:3: .* control character"),
        ("Smokes", "id\n1.23457E+11\n", "Smokes.csv:2: .* rounded number"),
        ("world", "predicate,arg1\nSmokes,A\nSmoke,B\n", "world.csv:3: unknown predicate Smoke"),
        ("world", "predicate,arg1,arg2\nSmokes,A,B\n", "world.csv:2: column 3"),
    ],
)
def test_bad_tables_name_the_row(name, text, message):
    with pytest.raises(InputError, match=message):
        DATA.count(evidence=save(f"{name}.csv", text))


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ("Anna\nBob\n", "'Anna' was read as the header"),
        ("Anna\nname\nBob\n", "'Anna' was skipped as a title"),
        ("who\nBob\n#N/A\n", "Smokes.csv:3: #N/A was read as a name"),
        ('who\n"1,001"\n', "not as a number with separators"),
        ("who\nBob\nBOB\n", "Bob and BOB were read as different"),
        ("", "read as an empty table"),
        ("Name\nBob\n", ""),
        ("employee\nBob\n", ""),
    ],
)
def test_what_may_be_misread_is_noted(text, noted):
    notes = DATA.count(evidence=save("Smokes.csv", text)).notes
    assert noted in notes[0] if noted else not notes


def test_a_frame_that_lost_its_first_row_is_noted():
    frame = pd.read_csv(save("Knows.csv", "Anna,Bob\nBob,Anna\n"))
    assert "named like a fact" in DATA.count(evidence={"Knows": frame}).notes[0]


def test_ids_too_long_for_their_floats_are_refused():
    with pytest.raises(InputError, match="rounded number"):
        DATA.count(evidence={"Smokes": pd.DataFrame({"id": [2**53 + 1, None]})})


def test_an_accent_is_the_same_however_it_is_typed():
    table = save("Smokes.csv", "who\nZoe\u0308\nZo\u00eb\n")
    assert possible(table, "Smokes(x)") == {"Smokes(Zo\u00eb)": 1}


def test_evidence_that_breaks_a_hard_rule_names_the_row():
    model = liftwise.parse("Smokes(person)\nCancer(person)\nSmokes(x) => Cancer(x).")
    save("data/Smokes.csv", "who\nAnna\nBob\n")
    save("data/Cancer.csv", "who,truth\nBob,no\n")
    with pytest.raises(InputError, match=r"(?s)Cancer.csv:2: !Cancer\(Bob\).*Smokes.csv:3"):
        model.query("Cancer", evidence="data")


def test_a_folder_is_its_tables_and_its_name_is_no_pattern():
    save("it's [a]*/Knows.csv", "who,whom,prob\nAnna,Bob,0.25\nBob,Cy,1\n")
    save("it's a/Knows.csv", "who,whom\nDi,Di\n")
    for other in "._Knows.csv", "README.md", "more.db":
        save(f"it's [a]*/{other}", "?")
    assert possible("it's [a]*") == KNOWS
    (note,) = DATA.count(evidence="it's [a]*").notes
    assert "more.db was skipped" in note


@pytest.mark.parametrize("library", ["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def test_frames_mix_with_paths(library):
    module, maker = library.split(".")
    make = getattr(pytest.importorskip(module), maker)
    frame = make({"a": [1.0, 2.0], "b": ["Anna", "Bob"], "truth": [True, False]})
    evidence = [{"Knows": frame}, {"knows": save("export.csv", "who,whom\n2,1\n")}]
    assert possible(evidence) == {"Knows(1,Anna)": 1, "Knows(2,1)": 1}
    with pytest.raises(InputError, match="<table Smokes>:2: this row has nothing"):
        DATA.count(evidence={"Smokes": make({"who": [1.0, float("nan")], "prob": [1, 1]})})
    with pytest.raises(InputError, match="with its predicate"):
        DATA.count(evidence=frame)


def test_parquet_and_duckdb_files():
    file = database("""
        CREATE TABLE knows AS FROM (VALUES ('Anna', 'Bob', 0.25), ('Bob', 'Cy', 1)) t(a, b, prob);
        CREATE VIEW Smokes AS SELECT a FROM knows;
        CREATE TABLE invoices (amount INT);
        COPY knows TO 'Knows.parquet'""")
    before = Path(file).read_bytes()
    assert possible(file) == possible("Knows.parquet") == KNOWS
    assert possible(file, "Smokes(x)") == {"Smokes(Anna)": 1, "Smokes(Bob)": 1}
    assert "invoices was skipped" in DATA.count(evidence=file).notes[0]
    assert Path(file).read_bytes() == before


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("CREATE VIEW Smokes AS FROM 'other.csv'", "reads from outside"),
        ("CREATE MACRO m() AS TABLE FROM 'other.csv'; CREATE VIEW Smokes AS FROM m()", "outside"),
        ("CREATE TABLE Raining (prob INT); CREATE TABLE Smoke (a INT)", "Did you mean Smokes"),
    ],
)
def test_bad_databases(statements, message):
    save("other.csv", "who\nAnna\n")
    with pytest.raises(InputError, match=message):
        DATA.count(evidence=database(statements))


def test_an_endless_view_meets_the_time_limit():
    file = database("CREATE VIEW Smokes AS SELECT max(hash(range)) FROM range(10000000000000)")
    with pytest.raises(UnansweredError, match="time limit"):
        DATA.count(evidence=file, time_limit=0.3)


@pytest.mark.parametrize("suffix", ["parquet", "duckdb", "xlsx"])
def test_files_that_are_not_what_they_say(suffix):
    with pytest.raises(InputError, match=f"^Smokes.{suffix}: "):
        DATA.count(evidence=save(f"Smokes.{suffix}", "who\nAnna\n"))


@pytest.mark.parametrize(
    ("evidence", "unwanted"), [("e.db", {"numpy", "duckdb"}), ("Smokes.csv", {"pandas", "pyarrow"})]
)
def test_the_command_line_loads_only_what_it_needs(evidence, unwanted):
    save("e.db", "Smokes(Anna)")
    save("Smokes.csv", "who\nAnna\n")
    words = ["query", "example:smokers", "-e", evidence, "-q", "Cancer", "-o", "out.csv"]
    code = f"import sys; from liftwise.cli.main import main; main({words}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert Path("out.csv").exists()
    assert not unwanted & set(loaded)
