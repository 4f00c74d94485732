"""Alchemy's templates, functions, built-ins, includes and clause weights."""

import math
from itertools import product
from random import Random

import pytest

import liftwise
from liftwise import Facts, InputError
from liftwise.formats.files import Document
from liftwise.formats.mln import read_mln

STEPS = "t = {1, ..., 3}\nP(t)\nQ(t)\nweight P 2 3\nweight Q 5 7\n"
FAMILY = (
    "person = {Ann, Bo, Cy}\nS(person)\nweight S 2 3\nperson mother(person)\nyears age(person)\n"
)
MOTHERS = "Ann = mother(Bo)\nBo = mother(Cy)\n"
VALUES = Facts(f"{MOTHERS}Ann = mother(Ann)\n70 = age(Ann)\n40 = age(Bo)\n9 = age(Cy)\n", "e.func")


def log_count(text, format="mln", **options):
    return float(liftwise.parse(text, format).count(**options).log_count)


def same(first, second):
    return first == pytest.approx(second, rel=1e-13)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("0.5 P(+x) => Q(+y)", "0.5 P(x) => Q(y)"),
        ("0.5 +x = y ^ P(x)", "0.5 P(x)"),
        ("1 *P(x) v *Q(x)", "1 P(x) v Q(x)\n1 !P(x) v Q(x)\n1 P(x) v !Q(x)\n1 !P(x) v !Q(x)"),
        ("1 P(x) ^ x = 1\n2 *P(1) ^ !Q(1)", "1 P(1)\n2 !Q(1)"),
        ("1 P(i) <=> Q(i+1)", "1 P(1) <=> Q(2)\n1 P(2) <=> Q(3)"),
        ("P(i) => P(succ(i)).", "P(1) => P(2).\nP(2) => P(3)."),
        ("1 P(i - 1) v Q(i)", "1 P(1) v Q(2)\n1 P(2) v Q(3)"),
        ("1 P(4 - i) ^ i < 2", "1 P(3)"),
        ("1 P(i) ^ i + 1 > 3", "1 P(3)"),
        ("1 P(i) ^ (i + i) >= (j + 3)", "1 P(2)\n3 P(3)"),
        ("1 P(1 + 1 * 2) ^ Q(7 - 4 - 2)", "1 P(3) ^ Q(1)"),
        ("1 P(-7 / 2 + 4) ^ Q(-7 % 2 + 3)", "1 P(1) ^ Q(2)"),
        ("1 P(i) ^ -i < -2\n-1 Q(1)", "1 P(3)\n-1 Q(1)"),
        ("1 P(i) v 6 / (i - 1) = 3", "1 P(2)\n1 3 = 3 + 0"),
        ("1 P(i) ^ Q(j) where j = i + 2", "1 P(1) ^ Q(3)"),
        ("1 P(i) v Q(j) where lessThan(i + 1, j)", "1 P(1) v Q(3)"),
        ("1 P(i) ^ i in {1, j + 2} ^ j = 1", "1 P(1)\n1 P(3)"),
        ("2 * i < 5 => P(i).", "P(1) ^ P(2)."),
        ("1 < i => P(i).", "P(2) ^ P(3)."),
        ("i = -1 + 3 => P(i).", "P(2)."),
        ("1 EXIST i P(i + 1)", "1 P(2) v P(3)"),
        ("1 FORALL i P(i + 1)", "1 P(2) ^ P(3)"),
        ("1 EXIST=1 i P(i / 2)", "1 P(1) ^ !P(1)"),
        ("1 EXIST j Q(j) ^ P(i + 2)", "1 P(3) ^ EXIST j Q(j)"),
        ("1 P(minus(times(i, 2), mod(i, 2))) ^ Q(plus(1, dividedBy(i, 9)))", "1 P(1) ^ Q(1)"),
        ("1 P(i) ^ greaterThan(i, 1) ^ lessThanEq(i, 2) ^ greaterThanEq(i, 0)", "1 P(2)"),
        ("1 P(i) ^ equals(i, 2)", "1 P(2)"),
        ("1 P(i) ^ substr(concat(i, 3), 1231)", "1 P(2)"),
        ("int = {4, ..., 6}\n1 P(1) ^ x < y", "3 P(1)"),
        ("lessThan(t, t)\nlessThan(i, j).", ""),
    ],
)
def test_rules_mean_their_expansions(written, meant):
    assert same(log_count(STEPS + written), log_count(STEPS + meant))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1 S(mother(x))", "2 S(Ann)\n1 S(Bo)"),
        ("1 S(mother(mother(x))) ^ !S(x)", "1 S(Ann) ^ !S(Bo)\n1 S(Ann) ^ !S(Cy)"),
        ("1 S(x) ^ x = mother(Cy)", "1 S(Bo)"),
        ("1 S(x) ^ mother(y) = x", "2 S(Ann)\n1 S(Bo)"),
        ("1 S(x) ^ x = mother(x)", "1 S(Ann)"),
        ("1 S(x) ^ mother(x) = mother(y)", "2 S(Ann)\n2 S(Bo)\n1 S(Cy)"),
        ("1 S(x) where age(x) > age(mother(x)) - 31", "1 S(Ann)\n1 S(Bo)"),
        ("age(x) < 18 => !S(x).", "!S(Cy)."),
        ("EXIST=2 x S(mother(x)).", "S(Ann) ^ !S(Bo)."),
    ],
)
def test_functions_mean_their_values(written, meant):
    counts = [log_count(FAMILY + rules, evidence=VALUES) for rules in (written, meant)]
    assert same(*counts)


def random_term(random, depth):
    """Its text, and its value as a function of the variables; None where there is none."""
    if not depth or random.random() < 0.3:
        name = random.choice("iijj12")
        return name, lambda at: at[name] if name in at else int(name)
    (left, first), (right, second) = random_term(random, depth - 1), random_term(random, depth - 1)
    sign = random.choice("+-*/f")
    if sign == "f":
        return f"f({left})", lambda at: {1: 3, 2: 3, 3: 1}.get(first(at))

    def value(at):
        a, b = first(at), second(at)
        if a is None or b is None or (sign == "/" and not b):
            return None
        return int(a / b) if sign == "/" else {"+": a + b, "-": a - b, "*": a * b}[sign]

    return f"({left} {sign} {right})", value


@pytest.mark.parametrize("seed", range(60))
def test_random_terms_against_enumeration(seed):
    random = Random(seed)
    terms = []
    while len(terms) < 3:
        terms += [term for term in [random_term(random, 2)] if {"i", "j"} & set(term[0])]
    (place, place_of), (left, left_of), (right, right_of) = terms
    sign, is_hard = random.choice(["<", "=", "!="]), random.random() < 0.3
    rule = f"(P(i) <=> Q(j)) v P({place}) ^ {left} {sign} {right}"
    expected = 0
    for bits in product((False, True), repeat=6):
        p, q = (dict(zip((1, 2, 3), half, strict=True)) for half in (bits[:3], bits[3:]))
        weight = math.prod((2 if p[i] else 3) * (5 if q[i] else 7) for i in p)
        for i, j in product(p, p):
            k, a, b = (value({"i": i, "j": j}) for value in (place_of, left_of, right_of))
            if k in p and None not in (a, b):
                holds = p[i] == q[j] or (p[k] and {"<": a < b, "=": a == b, "!=": a != b}[sign])
                weight *= holds if is_hard else math.exp(0.5 * holds)
        expected += weight
    text = f"{STEPS}t f(t)\n{rule}." if is_hard else f"{STEPS}t f(t)\n0.5 {rule}"
    assert same(log_count(text, evidence=Facts("3 = f(1)\n3 = f(2)\n1 = f(3)")), math.log(expected))


@pytest.mark.parametrize("comparison", ["age(x) < age(y)", "age(x) = age(y)", "x = mother(y)"])
def test_both_ways_to_tabulate_agree(comparison, monkeypatch):
    text = f"{FAMILY}1 S(x) ^ !S(y) ^ {comparison}"
    values = Facts(VALUES.text.replace("40", "70"))
    direct = log_count(text, evidence=values)
    monkeypatch.setattr("liftwise.logic.reduction._FEW_ROWS", 0)
    assert same(direct, log_count(text, evidence=values))


def test_functions_in_questions():
    model = liftwise.parse(FAMILY)
    result = model.query("S(mother(Cy)), S(mother(x))", given="S(mother(Bo))", evidence=VALUES)
    assert [(a.query, a.bindings, a.probability) for a in result] == [
        ("S(Bo)", None, 0.4),
        ("S(mother(x))", {"x": "Ann"}, 1),
        ("S(mother(x))", {"x": "Bo"}, 1),
        ("S(mother(x))", {"x": "Cy"}, 0.4),
    ]
    assert model.map("S(mother(Cy))", given="S(Bo)", evidence=VALUES).true == ("S(Bo)",)
    with pytest.raises(InputError, match="by its atoms"):
        model.map("S(mother(x))", evidence=VALUES)


def test_a_world_is_scored_with_its_functions():
    scores = [
        liftwise.parse(FAMILY + rules).score(evidence=[VALUES, Facts("S(Bo)")]).log_likelihood
        for rules in ("1 S(mother(x))", "2 S(Ann)\n1 S(Bo)")
    ]
    assert same(*map(float, scores))


def test_computed_tables_stay_out_of_replies():
    model = liftwise.parse(STEPS + "P(i) => P(i + 1).\nP(1).")
    best = model.map()
    assert (best.true, best.closed) == (("P(1)", "P(2)", "P(3)"), ())
    assert [(a.query, a.bindings) for a in model.query("i > 2")] == [("i > 2", {"i": "3"})]
    assert set(best.true_counts) == {"P", "Q"}
    assert model.sample(seed=1).closed == model.count().closed == ()
    with pytest.raises(InputError) as caught:
        model.query("Q", given="!P(3)")
    assert len(caught.value.cause.splitlines()) == 4
    assert "computed" not in str(caught.value)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1 S(mother(x)) where x != Ann", "1 S(Ann)\n1 S(Bo)"),
        ("x != Ann => S(mother(x)).", "S(Ann) ^ S(Bo)."),
        ("1 EXIST x x != Ann ^ S(mother(x))", "1 S(Ann) v S(Bo)"),
    ],
)
def test_values_that_cannot_matter_may_be_missing(written, meant):
    assert same(log_count(FAMILY + written, evidence=Facts(MOTHERS)), log_count(FAMILY + meant))
    with pytest.raises(InputError, match=r":7: mother\(Ann\) is needed"):
        log_count(f"{FAMILY}{written}\n1 S(mother(x))", evidence=Facts(MOTHERS))


def test_unnamed_objects_have_no_values():
    options = {"evidence": VALUES, "domains": {"person": 10**9}}
    written = log_count(FAMILY + "1 S(mother(x)) where x in {Cy}", **options)
    assert same(written, log_count(FAMILY + "1 S(Bo)", **options))
    with pytest.raises(InputError, match="unnamed objects of type person"):
        log_count(FAMILY + "1 S(mother(x))", **options)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("S(x)", "no weight yet"),
        ("S(+x) => S(+y)", "no weight yet"),
        ("1 EXIST x S(+x)", "quantified"),
        ("1 S(+Ann)", "constant, not a variable"),
        ("1 " + " v ".join(["*S(x)"] * 11), "11 stars"),
        ("1 S(father(x))", "unknown function father"),
        ("1 S(mother(x, y))", "takes 1 argument"),
        ("1 S(succ(x, y))", "takes 1 argument"),
        ("1 S(age(x))", "type years"),
        ("1 mother(x)", "function, not a predicate"),
        ("1 S(S(x))", "predicate, not a function"),
        ("person mother(person)", "declared twice"),
        ("person S(person)", "declared twice"),
        ("1 S(x) ^ x < 3", "Ann is not one"),
        ("1 S(x) ^ age(x) < 1.5", '"1.5" is not one'),
        ("1 S(x) ^ a < b", "cannot tell the type of a"),
        ("1 S(x) ^ age(x) = n ^ n-1 > 3", "Write n - 1"),
        ("1 S(1 + 1)", "not an object of type person"),
        ("1 S(x) ^ 1 / 0 = 1", "divides by zero"),
        ("1 S(x) * (age(x) = 3)", "hybrid formulas"),
        ("1 S(x) * age(x) = 3", "hybrid formulas"),
        ("1:5 S(x)", "utility formulas"),
        (":5 S(x)", "utility formulas"),
        ('#include "other.mln"', "given as text"),
        ('#include "functions.cpp"', "C++"),
        pytest.param("1 S(" + "mother(" * 999 + "x" + ")" * 1000, "limit of 50", id="calls"),
        pytest.param("1 S(x" + " + 1" * 999 + ")", "limit of 50", id="sum"),
    ],
)
def test_model_errors(line, words):
    with pytest.raises(InputError) as caught:
        liftwise.parse(FAMILY + line, name="m.mln").count(evidence=VALUES)
    assert str(caught.value).startswith("m.mln:6: ")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Cy = mother(Bo)", "contradicts e.func:1: Ann = mother(Bo)"),
        ("Cy = mothr(Bo)", "Did you mean mother?"),
        ("Cy = mother(Bo, Bo)", "takes 1 argument"),
        ("cy = mother(Bo)", "Write Cy"),
        ("mother(Bo, Ann)", "function, not a predicate"),
        ("S(Bo) 2.5", "Hybrid"),
        ("Di = mother(Ann)", "Di is not one of the 3 objects"),
    ],
)
def test_evidence_errors(line, words):
    with pytest.raises(InputError) as caught:
        log_count(FAMILY, evidence=Facts(MOTHERS + line, "e.func"), domains={"person": 3})
    assert str(caught.value).startswith("e.func:3: ")
    assert words in str(caught.value)


def test_several_facts_may_share_a_line():
    facts = Facts("S(Ann) !S(Bo) ?S(Cy)")
    assert same(log_count(FAMILY, evidence=facts), math.log(2 * 3 * 5))


def test_large_tables_are_refused_at_once():
    with pytest.raises(liftwise.UnansweredError, match=r":3: .* evaluations"):
        log_count("t = {1, ..., 1000000000}\nP(t)\n1 P(i) ^ P(j) ^ i < j")


def test_what_learning_needs_is_recorded():
    text = "Has(page, word)\nRain\nHas(p, +w) => Has(+q, +w)\nHas(p, w)\nRain\n0 Rain\nRain."
    rules = read_mln(Document(text, "m.mln")).rules
    assert [rule.needs_weight for rule in rules] == [True, True, True, False, False]
    assert [(v.name, v.type) for v in rules[0].per_constant] == [("w", "word"), ("q", "page")]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder / next(iter(files))


def test_includes_are_relative_and_read_once(tmp_path):
    files = {
        "m.mln": '#include "parts/rules.mln"\n#include "parts/base.mln" // again\n2 Q(x)',
        "parts/rules.mln": '#include "base.mln"\n1 P(x) v Q(x)',
        "parts/base.mln": STEPS + "1 P(x)",
    }
    found = liftwise.load(write(tmp_path, files)).count().log_count
    assert same(float(found), log_count(STEPS + "1 P(x)\n1 P(x) v Q(x)\n2 Q(x)"))


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ("\n1 R(x)", r"b\.mln:2: unknown predicate R"),
        ("1 P(x) =>", r"b\.mln:1: expected a formula"),
        ('\n#include "a.mln"', r"b\.mln:2: a\.mln includes itself"),
        ('#include "gone.mln"', r"b\.mln:1: cannot include .*no such file"),
        ('#include "notes.txt"', r"b\.mln:1: only \.mln"),
        ('#include "0.mln"', "limit of 20"),
    ],
)
def test_include_errors(included, message, tmp_path):
    files = {"a.mln": f'{STEPS}#include "b.mln"\n1 P(x)', "b.mln": included, "notes.txt": "A"}
    files |= {f"{i}.mln": f'#include "{i + 1}.mln"' for i in range(25)}
    with pytest.raises(InputError, match=message):
        liftwise.load(write(tmp_path, files))


@pytest.mark.parametrize(("format", "expected"), [("alchemy", 0.731), ("mln", 0.807)])
def test_a_divided_weight_changes_the_answer(format, expected):
    model = liftwise.parse("A\nB\nE\n2 E => A ^ B", format)
    assert model.query("A", given="E")[0].probability == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("3 P(x) ^ Q(x) ^ (P(y) v Q(y))", "1.5 P(x) ^ Q(x)\n1.5 P(y) v Q(y)"),
        ("3 P(x) ^ !Q(y)", "3 P(x) ^ !Q(y)"),
        ("3 P(x) <=> Q(y)", "1.5 P(x) => Q(y)\n1.5 Q(y) => P(x)"),
        ("P(x) <=> Q(x).", "P(x) <=> Q(x)."),
        ("2 P(1) => FORALL y Q(y)", "2 P(1) => Q(y)"),
        ("2 P(1) ^ Q(1) ^ EXIST y Q(y)", "1 P(1) ^ Q(1)\n1 EXIST y Q(y)"),
        ("2 P(i) <=> P(i + 1)", "1 P(i) => P(i + 1)\n1 P(i + 1) => P(i)"),
        ("2 P(x) => Q(x) ^ Q(y) where x != y", "2 P(x) => Q(x)\n1 P(x) => Q(y) where x != y"),
        (
            "8 EXIST y P(y) ^ Q(y)",
            "\n".join(f"1 {a}(1) v {b}(2) v {c}(3)" for a, b, c in product("PQ", repeat=3)),
        ),
    ],
)
def test_alchemy_divides_weights_among_clauses(written, meant):
    assert same(log_count(STEPS + written, "alchemy"), log_count(STEPS + meant))


@pytest.mark.parametrize(
    "rule", [" v ".join(["P(x) ^ Q(y)"] * 50), " <=> ".join(["P(x)"] * 40), "EXIST u R(u) ^ P(1)"]
)
def test_too_many_clauses_are_refused(rule):
    with pytest.raises(InputError, match=r":8: .*limit of 10,000 clauses"):
        log_count(f"{STEPS}u = {{1, ..., 99}}\nR(u)\n1 {rule}", "alchemy")


def test_alchemy_closes_doubtful_predicates():
    text, facts = STEPS + "1 P(x) => Q(x)", Facts("P(1)\n!P(2)")
    assert liftwise.parse(text, "alchemy").query("Q", evidence=facts).closed == ("P",)
    with pytest.raises(InputError, match="unclear"):
        liftwise.parse(text).query("Q", evidence=facts)


@pytest.mark.parametrize("format", ["mln", "alchemy"])
def test_damaged_text_gives_an_answer_or_a_located_error(format):
    random = Random(1)
    rules = "t f(t)\n1 *P(+i) ^ (i + 1) * 2 > f(j) => EXIST k Q(f(k) - i) where j % 2 = 1\n"
    values = Facts("2 = f(1)\n2 = f(2)\n1 = f(3)")
    for _ in range(300):
        start = random.randrange(len(rules))
        patch = random.choice(["", "\n", *"()!.,^=<>|{}-*+/%:v0 i"])
        damaged = rules[:start] + patch + rules[start + random.randint(0, 4) :]
        try:
            assert liftwise.parse(STEPS + damaged, format).count(evidence=values).exact
        except liftwise.LiftwiseError as error:
            assert error.source.line > 0, damaged
