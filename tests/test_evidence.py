"""Which objects exist, what unlisted atoms mean, and what is said of impossible evidence."""

import pytest

import liftwise
from liftwise import Facts, InputError, UnansweredError

MODEL = liftwise.parse(
    """
    person = {Anna, Bob, Cy}
    face = {One, Two}
    Smokes(person)
    Cancer(person)
    Tall(person)
    Rolls(person, face!)
    1 Smokes(x) => Cancer(x)
    """
)


@pytest.mark.parametrize(
    ("facts", "query", "options", "closed"),
    [
        ("", "Cancer", {}, ()),
        ("Smokes(Anna)", "Cancer", {}, ("Smokes",)),
        ("Smokes(Anna)", "Cancer", {"open": "Smokes"}, ()),
        ("Smokes(Anna)", "Smokes(Bob)", {}, ()),
        ("Smokes(Anna)", "Smokes", {"closed": "Smokes"}, ("Smokes",)),
        ("!Tall(Anna)", "Tall", {}, ("Tall",)),
        ("Rolls(Anna, One)", "Cancer", {}, ()),
        ("", "Cancer", {"given": "Smokes(Anna)"}, ()),
        ("Smokes(Anna)\n!Smokes(Bob)\n0.5 Smokes(Cy)", "Cancer", {}, ("Smokes",)),
    ],
)
def test_open_and_closed(facts, query, options, closed):
    assert MODEL.query(query, evidence=Facts(facts), **options).closed == closed


@pytest.mark.parametrize(
    ("facts", "query", "given"),
    [
        ("!Smokes(Anna)", "Cancer", ()),
        ("0.5 Smokes(Anna)", "Cancer", ()),
        ("Smokes(Anna)", "EXIST x Smokes(x) ^ Cancer(x)", ()),
        ("Smokes(Anna)", "Cancer", "Smokes(Bob)"),
    ],
)
def test_doubt_about_unlisted_atoms_is_refused(facts, query, given):
    with pytest.raises(InputError, match=r"--open Smokes .* --closed Smokes"):
        MODEL.query(query, evidence=Facts(facts), given=given)


def test_evidence_enlarges_a_listed_type_and_says_so():
    result = MODEL.count(evidence=Facts("Smokes(Dan)"))
    assert (result.sizes["person"], result.added) == (4, {"person": ("Dan",)})


def test_a_new_constant_takes_an_unnamed_place():
    result = MODEL.query("Smokes(Eve)", evidence=Facts("Smokes(Dan)"), domains={"person": 5})
    assert (result.sizes["person"], result.added) == (5, {})


@pytest.mark.parametrize(
    ("query", "options", "words"),
    [
        ("Smokes(Dan)", {}, "Dan is not one of the 3 objects of type person"),
        ("Smokes", {"evidence": Facts("Rolls(Anna, Three)")}, "Three is not one of the 2"),
        ("Smokes", {"domains": {"person": 2}}, "its size cannot be 2"),
        ("Smokes", {"domains": {"persons": 9}}, "Did you mean person?"),
        ("Smokes", {"open": "Tall", "closed": "Tall"}, "both open and closed"),
    ],
)
def test_objects_that_do_not_fit(query, options, words):
    with pytest.raises(InputError, match=words):
        MODEL.query(query, **options)


def test_a_range_of_a_billion_is_not_spelt_out():
    model = liftwise.parse("n = {1, ..., 1000000000}\nP(n)\nweight P 1 3")
    assert model.query("P(999999999)")[0].probability == 0.25
    with pytest.raises(UnansweredError, match="1,000,000,000 answers"):
        model.query("P")


def test_a_query_by_name_skips_facts_and_shares_a_row_among_the_unnamed():
    result = MODEL.query("Smokes", evidence=Facts("Smokes(Anna)"), domains={"person": 10})
    rows = [(answer.query, answer.groundings) for answer in result]
    assert rows == [("Smokes(Bob)", None), ("Smokes(Cy)", None), ("Smokes(_1)", 7)]


def test_impossible_evidence_names_just_the_conflict():
    model = liftwise.parse(
        "t = 1000\nA(t)\nB(t)\nC(t)\nA(x) => B(x).\n2 C(x)\nA(x) v C(x).\nB(x) => C(x).", name="m"
    )
    facts = Facts("\n".join([*(f"A(K{i})" for i in range(200)), "!C(K77)"]), "e")
    with pytest.raises(InputError) as caught:
        model.query("B", evidence=facts, open="A,C")
    lines = [line.strip() for line in str(caught.value).splitlines()[1:-1]]
    assert lines == [
        "m:5: A(x) => B(x).",
        "m:7: A(x) v C(x).",
        "m:8: B(x) => C(x).",
        "e:201: !C(K77)",
    ]
    assert model.count(evidence=facts, open="A,C").sign == 0


def test_a_conflict_with_the_closed_world_says_so():
    model = liftwise.parse("t = 3\nA(t)\nB(t)\nA(x).")
    with pytest.raises(InputError, match="unlisted atoms are false; see --open A"):
        model.query("B", evidence=Facts("A(K)"))
