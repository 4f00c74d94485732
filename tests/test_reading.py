"""Models and evidence, as people write them and as they get them wrong."""

import math
from fractions import Fraction
from random import Random

import pytest

import liftwise
from liftwise import Facts, InputError

HEADER = "person = 2 {Anna}\nSmokes(person)\nCancer(person)\nFriends(person, person)\n"


def count(text, **options):
    return liftwise.parse(text).count(exact=True, **options).count


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("A v B ^ C", "A v (B ^ C)"),
        ("!A ^ B", "(!A) ^ B"),
        ("A => B => C", "(A => B) => C"),
        ("A <=> B => C", "A <=> (B => C)"),
        ("A v B => C", "(A v B) => C"),
        ("A | B", "A v B"),
        ("[A v B] ^ C", "(A v B) ^ C"),
        ("A ^\n  B v\n  C", "(A ^ B) v C"),
        ("A\n  ^ B\n  v C", "(A ^ B) v C"),
        ("A\n  | B", "A v B"),
        ("A /* so\n it goes */ v B", "A v B"),
        ("exist x P(x) ^ A v B", "EXIST x ((P(x) ^ A) v B)"),
        ("!FORALL x P(x) v A", "!(FORALL x (P(x) v A))"),
        ("P(v) v A", "P(x) v A"),
        ("!x = y v P(x) v P(y)", "(x != y) v P(x) v P(y)"),
        ('P("K") v A', "P(K) v A"),
        ("P(x) v EXIST x !P(x) ^ A", "P(x) v EXIST y !P(y) ^ A"),
        ("x not in {K} => P(x)", "x = K v P(x)"),
    ],
)
def test_binding_and_spelling(written, meant):
    header = (
        "t = 3 {K}\nA\nB\nC\nP(t)\nweight A 2 3\nweight B 5 7\nweight C 11 13\nweight P 17 19\n"
    )
    assert count(f"{header}{written}.") == count(f"{header}{meant}.")


def test_numbers_are_exact_decimals():
    assert count("A\nweight A 1.1 -2e-3") == count("A 1.1 -2e-3") == Fraction(1098, 1000)


@pytest.mark.parametrize("weight", ["2", "2.", "+2", "2.0", "2e0", ".2E1", "   2"])
def test_ways_to_write_a_weight(weight):
    result = liftwise.parse(f"A\n{weight} A // a comment").count()
    assert float(result.log_count) == pytest.approx(math.log(1 + math.e**2), abs=1e-12)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "  \t\n\n  "),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: "// A title\n/* and\nmore */\n" + text,
        lambda text: text.replace("Anna", "Zoë"),
        lambda text: text.replace("Anna", '"Anna, \\"B\\" (//)"'),
        lambda text: text.replace("Smokes(Anna)", "SMOKES(Anna)"),
    ],
)
def test_files_as_users_save_them(save, tmp_path):
    model, facts = HEADER + "Smokes(x) => Cancer(x).\n", "Smokes(Anna)\n0.25 Friends(Anna, Bob)\n"
    expected = count(model, evidence=Facts(facts), open="Friends")
    (tmp_path / "m.MLN").write_bytes(save(model).encode())
    (tmp_path / "e.db").write_bytes(save(facts).encode())
    result = liftwise.load(tmp_path / "m.MLN").count(
        evidence=tmp_path / "e.db", open="Friends", exact=True
    )
    assert result.count == expected == 16


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1.5 Smokes(x) => => Cancer(x)", "expected a formula"),
        ("1.5 Smokes(x) =>", "end of the line"),
        ("1.5 (Smokes(x) => Cancer(x)", "brackets"),
        ("1.5 Smokes(x) Cancer(x)", "end of the statement"),
        ("Smokes(x) => Cancer(x)", "no weight yet"),
        ("1.5 Smokes(x).", "both a weight and a full stop"),
        ("1,5 Smokes(x)", "decimal comma"),
        ("1.5 Smoke(x)", "Did you mean Smokes?"),
        ("1.5 Smokes(x, y)", "takes 1 argument"),
        ("1.5 Smokes(x) & Cancer(x)", "Write ^"),
        ("1.5 Smokes(x) -> Cancer(x)", "--format wfomc"),
        ("1.5 Smokes(_1)", "unnamed object"),
        ("1 EXIST X Smokes(X)", "constant, not a variable"),
        ("weight Smoke 2 1", "Did you mean Smokes?"),
        ("weight Smokes 2", "two numbers"),
        ("Smokes(person)", "declared twice"),
        ("person = 5", "declared twice"),
        ("day = {7, ..., 1}", "upwards"),
        ("day = {mon}", "Write Mon"),
        ("day = -1", "from 0"),
        ("day = 2.5", "integer"),
        ("day = 1e19", "10^18"),
        ("/* Smokes(x).", "Close the comment"),
        ("1e999999999 Smokes(x)", "exponent"),
        ("1e31 Smokes(x)", "hard"),
        ("1 Friends(Bob, Cy)", "Cy is not one of the 2 objects"),
        pytest.param("(" * 101 + "Smokes(x)" + ")" * 101 + ".", "limit of 100", id="brackets"),
        pytest.param("Smokes(x) => " * 5000 + "Smokes(x).", "limit of 100", id="chain"),
    ],
)
def test_model_errors_name_the_line_and_the_cause(line, words):
    with pytest.raises(InputError) as caught:
        liftwise.parse(HEADER + line, name="m.mln").count()
    assert str(caught.value).startswith("m.mln:5: ")
    assert words in str(caught.value)


def test_nesting_up_to_the_limit_is_answered():
    formula = "A"
    for level in range(98):
        formula = f"!({'A <=>' if level % 2 else 'B v'} {formula})"
    assert count(f"A\nB\n{formula}.") + count(f"A\nB\n!({formula}).") == 4


def test_a_variable_cannot_have_two_types():
    with pytest.raises(InputError, match="who has type person in Smokes but type page in Cited"):
        liftwise.parse(HEADER + "Cited(page)\n1 Smokes(who) => Cited(who)")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Smoke(Anna)", "Did you mean Smokes?"),
        ("Smokes(anna)", "Write Anna"),
        ("Smokes(Anna, Bob)", "takes 1 argument"),
        ("Smokes(Anna", "')'"),
        ("Smokes(Anna Lee)", "double quotes"),
        ("Smokes(Anna) ^ Cancer(Anna)", "Write facts as"),
        ("1.2 Smokes(Anna)", "not a probability"),
        ("-0.2 Smokes(Anna)", "not a probability"),
        ("!Cancer(Anna)", "contradicts e.db:1"),
        ("Friends(Bob, Cy)", "Cy is not one of the 2 objects"),
        ("/* Smokes(Anna)", "Close the comment"),
    ],
)
def test_evidence_errors_name_the_line_and_the_cause(line, words):
    with pytest.raises(InputError) as caught:
        count(HEADER, evidence=Facts(f"Cancer(Anna)\n/* a\n b */\n{line}", "e.db"))
    assert str(caught.value).startswith("e.db:4: ")
    assert words in str(caught.value)


def test_other_encodings_are_refused_by_name(tmp_path):
    (tmp_path / "m.mln").write_bytes(HEADER.encode("utf-16"))
    with pytest.raises(InputError, match="UTF-8"):
        liftwise.load(tmp_path / "m.mln")


@pytest.mark.parametrize("seed", range(10))
def test_damaged_text_gives_an_answer_or_a_located_error(seed):
    random = Random(seed)
    text = HEADER + "d = {1, ..., 3}\nOn(person, d!)\nweight Smokes 2 1\nopen Cancer\n"
    text += "1.5 Smokes(x) ^ x != y => EXIST z Friends(y, z)\n!Smokes(Anna) v x in {Anna}."
    for _ in range(150):
        start = random.randrange(len(text))
        patch = random.choice(["", "\n", *'()!.,^=<>|{}"-*+v1 x'])
        damaged = text[:start] + patch + text[start + random.randint(0, 4) :]
        try:
            assert liftwise.parse(damaged).count().exact
        except liftwise.LiftwiseError as error:
            assert error.source.line > 0, damaged
