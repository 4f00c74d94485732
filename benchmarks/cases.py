"""What the benchmark runs. `$n` in a text stands for the size."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from random import Random


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    sizes: tuple[int, ...]
    verb: str = "count"
    queries: tuple[str, ...] = ()
    exact: bool = False
    evidence: Callable[[int], Iterable[str]] | None = None
    tables: Callable[[int], Mapping[str, Iterable[str]]] | None = None
    """The lines of some CSV files, by predicate."""
    peer_size: int = 0
    """About the largest size that the best peer finishes in a minute."""
    peers: Mapping[str, str] = field(default_factory=dict)
    """The same model for each peer, by `program:algorithm:extension`."""


def observed(count: int) -> Iterable[str]:
    return (f"{'!' * (i % 3 > 0)}Smokes(P{i})" for i in range(count))


def soft(count: int) -> Iterable[str]:
    random = Random(0)
    return (f"{random.uniform(0.05, 0.95):.5f} Smokes(P{i})" for i in range(count))


def ring(count: int) -> Iterable[str]:
    return (f"Friends(P{i}, P{(i + 1) % count})" for i in range(count))


def training(count: int) -> Iterable[str]:
    """One whole world, in which smokers keep few of their friendships with non-smokers."""
    random = Random(0)
    smokes = [random.random() < 0.3 for _ in range(count)]
    for i in range(count):
        yield f"{'!' * (not smokes[i])}Smokes(P{i})"
        friends = random.sample(range(count), 10)
        kept = (j for j in friends if smokes[j] >= smokes[i] or random.random() < 0.3)
        yield from (f"Friends(P{i}, P{j})" for j in kept)


def network(count: int) -> Mapping[str, Iterable[str]]:
    """Five random friends each, and every fifth person observed."""
    random = Random(0)
    friends = (f"P{i},P{random.randrange(count)}" for i in range(count) for _ in range(5))
    smokes = (f"P{i},{random.random() < 0.4}" for i in range(0, count, 5))
    return {"Friends": chain(["who,whom"], friends), "Smokes": chain(["who,truth"], smokes)}


PEOPLE = "person = $n {}\nSmokes(person)\nFriends(person, person)\n"
SPREADS = "1.1 Smokes(x) ^ Friends(x, y) => Smokes(y)\n"
CANCER = "Cancer(person)\n1.5 Smokes(x) => Cancer(x)\n"
SMOKERS = PEOPLE + CANCER + SPREADS
WEAK = PEOPLE + CANCER + "open Smokes\n1e-9 Smokes(x) ^ Friends(x, y) => Smokes(y)\n"
NETWORK = SMOKERS.replace("1.1", "0.4")
OPEN_RING = WEAK.replace("1e-9", "0.001") + "open Friends\n"
TRIANGLES = f"{PEOPLE}-1 Friends(x, y)\n0.002 Friends(x, y) ^ Friends(y, z) => Friends(x, z)\n"
DRINKERS = (
    f"{PEOPLE}Drinks(person)\n0.3 Smokes(x)\n-0.2 Drinks(x)\n{SPREADS}"
    "-0.7 Drinks(x) ^ Friends(x, y) => Drinks(y)\n"
)
NOBODY_ALONE = (
    f"{PEOPLE}!Friends(x, x).\nFriends(x, y) => Friends(y, x).\nEXIST y Friends(x, y).\n"
    f"-2 Friends(x, y)\n{SPREADS}"
)
W_SPREADS = "1.1 Smokes(X) & Friends(X,Y) -> Smokes(Y)\n"
W_SMOKERS = f"1.5 Smokes(X) -> Cancer(X)\n{W_SPREADS}p = $n\n"
W_DRINKERS = (
    f"0.3 Smokes(X)\n-0.2 Drinks(X)\n{W_SPREADS}-0.7 Drinks(X) & Friends(X,Y) -> Drinks(Y)\np = $n"
)
W_ALONE = (
    "~Friends(X,X).\nFriends(X,Y) -> Friends(Y,X).\n\\exists Y: (Friends(X,Y)).\n"
    f"-2 Friends(X,Y)\n{W_SPREADS}p = $n"
)
HALF = 35
W_HALF = W_SMOKERS + ", ".join(observed(HALF)).replace("!", "~").replace("(P", "(p")
F_HALF = SMOKERS.replace("{}", "{" + ", ".join(f"P{i}" for i in range(HALF)) + "}")
F_HALF += "".join(f"{fact}.\n" for fact in observed(HALF))

GRAPH = "node = $n\nE(node, node)\n!E(x, x).\nE(x, y) => E(y, x).\n"
W_GRAPH = r"\forall X: (~E(X,X)) & \forall X: (\forall Y: (E(X,Y) -> E(Y,X))) & "
FUNCTION = "item = $n\nM(item, item)\nEXIST=1 y M(x, y).\n"
PERMUTATION = FUNCTION + "EXIST=1 x M(x, y).\n"
W_FUNCTION = r"\forall X: (\exists_{=1} Y: (M(X,Y)))"
W_PERMUTATION = W_FUNCTION + r" & \forall Y: (\exists_{=1} X: (M(X,Y)))"
COLOURS = """node = $n
colour = {R, G, B, W}
Has(node, colour!)
E(node, node)
E(x, y) => E(y, x).
E(x, y) => !(Has(x, c) ^ Has(y, c)).
"""
W_COLOURS = r"ExactlyOne[R, G, B, W] & \forall X: (\forall Y: ((E(X,Y) -> E(Y,X)) & (E(X,Y) -> "
W_COLOURS += " & ".join(f"~({c}(X) & {c}(Y))" for c in "RGBW") + ")))"
QUEUE = """place = $n
Front(place)
Back(place)
Leq(place, place)
order Leq linear
!Front(x) v !Back(x).
Front(y) ^ Leq(x, y) => Front(x).
Back(x) ^ Leq(x, y) => Back(y).
"""
W_QUEUE = (
    r"\forall X: (~F(X) | ~B(X)) & "
    r"\forall X: (\forall Y: ((F(Y) & LEQ(X,Y) -> F(X)) & (B(X) & LEQ(X,Y) -> B(Y))))"
)
S4 = """row = $n
column = $n
S(row, column)
weight S 2 3
S(x1, m1) v !S(x2, m1) v S(x2, m2) v !S(x1, m2).
"""
CIRCLES = """person = $n
Friends(person, person)
weight Friends 2 3
Friends(x, y) => Friends(y, x).
Friends(x, y) ^ Friends(y, z) => Friends(x, z).
"""
VOLUNTEERS = """job = $n
person = $n
Gas(job)
Smokes(person)
Assigned(job, person)
Friends(person, person)
weight Gas 2 3
weight Smokes 1 2
weight Assigned 3 2
weight Friends 1 4
Gas(j) ^ Smokes(p) => !Assigned(j, p).
Smokes(p) ^ Friends(p, q) => Smokes(q).
!Assigned(j, p) v !Assigned(j, q) where p != q.
!Assigned(j, p) v !Assigned(k, p) where j != k.
"""
ADVISORS = """professor = 500
student = $n
GoodProf(professor)
GoodStudent(student)
FutureProf(student)
Advises(professor, student)
open GoodStudent
-7 Advises(p, s)
1.2 GoodStudent(s) ^ GoodProf(p) ^ Advises(p, s) => FutureProf(s)
"""


def students(size: int) -> Iterable[str]:
    return (fact.replace("Smokes", "GoodStudent") for fact in observed(size // 2))


def versus_wfomc(
    name: str, model: str, sentence: str, algorithm: str, size: int, larger: int
) -> Case:
    peers = {f"wfomc:{algorithm}:wfomcs": f"{sentence}\nV = $n\n"}
    return Case(name, model, (size, larger), exact=True, peer_size=size, peers=peers)


def versus_both(
    name: str, model: str, wfomc: str, size: int, larger: tuple[int, ...] = (10**6, 10**9)
) -> Case:
    peers = {"forclift::mln": model, "wfomc:fastv2:mln": wfomc}
    return Case(name, model, (size, *larger), peer_size=size, peers=peers)


CASES = [
    Case("small query", SMOKERS, (10,), "query", ("Cancer",)),
    versus_both("start-up", SMOKERS, W_SMOKERS, 10, ()),
    versus_both("smokers", SMOKERS, W_SMOKERS, 100),
    versus_both("smokers and drinkers", DRINKERS, W_DRINKERS, 300),
    versus_both("everybody has a friend", NOBODY_ALONE, W_ALONE, 300),
    Case(
        "smokers, 35 observed",
        SMOKERS + "open Smokes\n",
        (2 * HALF, 10**9),
        evidence=lambda size: observed(HALF),
        peer_size=2 * HALF,
        peers={"forclift::mln": F_HALF, "wfomc:fastv2:mln": W_HALF},
    ),
    Case(
        "weak ties, all marginals", WEAK, (10**3, 10**6, 10**9), "query", ("Smokes,Cancer,Friends",)
    ),
    Case("half observed", WEAK, (10**4, 10**5, 10**6), evidence=lambda size: observed(size // 2)),
    Case("soft evidence on all", WEAK, (200, 2000, 20_000), "query", ("Smokes",), evidence=soft),
    Case("formula query", SMOKERS, (10**3, 10**9), "query", ("EXIST x Smokes(x) ^ !Cancer(x)",)),
    Case("distribution", WEAK, (10**3, 10**4, 10**6), "query", ("|Smokes|",)),
    versus_wfomc(
        "cubic graphs",
        GRAPH + "EXIST=3 y E(x, y).",
        W_GRAPH + r"\forall X: (\exists_{=3} Y: (E(X,Y)))",
        "incremental3",
        184,
        552,
    ),
    versus_wfomc(
        "quartic graphs",
        GRAPH + "EXIST=4 y E(x, y).",
        W_GRAPH + r"\forall X: (\exists_{=4} Y: (E(X,Y)))",
        "incremental3",
        68,
        136,
    ),
    versus_wfomc("permutations", PERMUTATION, W_PERMUTATION, "incremental3", 190, 1900),
    versus_wfomc(
        "derangements",
        PERMUTATION + "!M(x, x).",
        W_PERMUTATION + r" & \forall X: (~M(X,X))",
        "incremental3",
        255,
        2550,
    ),
    versus_wfomc("functions", FUNCTION, W_FUNCTION, "fastv2", 66, 10**6),
    versus_wfomc("four colours", COLOURS, W_COLOURS, "fastv2", 900, 1800),
    Case(
        "two size constraints",
        f"{PEOPLE}{SPREADS}2 * |Smokes| = |person|.\n|Friends| = 2 * |person|.",
        (26, 260, 2600),
        peer_size=26,
        peers={"wfomc:fastv2:mln": f"{W_SPREADS}p = $n\n|Smokes| = 13\n|Friends| = 52"},
    ),
    versus_wfomc("ordered queue", QUEUE, W_QUEUE, "recursive", 950, 9500),
    Case("sample people", WEAK, (10**3, 10**4, 10**5), "sample", ("Smokes,Cancer",)),
    Case("sample a permutation", PERMUTATION, (300, 3000), "sample"),
    Case("best world", DRINKERS, (10**3, 10**9), "map", ("Smokes,Drinks",)),
    Case("network", NETWORK, (10**4, 10**5, 10**6), "query", ("Smokes",), tables=network),
    Case("network, best world", NETWORK, (10**4, 10**5, 10**6), "map", ("Smokes",), tables=network),
    Case("network, sample", NETWORK, (10**4, 10**5), "sample", ("Smokes",), tables=network),
    Case("a long ring", NETWORK, (10**4, 10**5), "query", ("Smokes",), evidence=ring),
    Case("a ring in an open world", OPEN_RING, (5, 200, 2000), "query", ("Smokes",), evidence=ring),
    Case("soft transitivity", TRIANGLES, (50, 200), "query", ("Friends",)),
    Case("learn smokers", PEOPLE + SPREADS[4:], (3000, 30_000), "learn", evidence=training),
    Case("S4", S4, (25, 50), exact=True),
    Case("S4, in balls", S4, (25, 50)),
    Case("symmetric transitivity", CIRCLES, (200,), exact=True),
    Case("symmetric transitivity, in balls", CIRCLES, (200, 2000)),
    Case("volunteers", VOLUNTEERS, (50, 200), exact=True),
    Case("volunteers, in balls", VOLUNTEERS, (200, 400)),
    Case("professors and students", ADVISORS, (5000,)),
    Case("professors and students, half observed", ADVISORS, (5000,), evidence=students),
    Case("compile S4", S4, (50,), "explain"),
    Case("compile symmetric transitivity", CIRCLES, (200,), "explain"),
    Case("compile volunteers", VOLUNTEERS, (200,), "explain"),
    Case(
        "decline transitivity",
        CIRCLES.replace("Friends(x, y) => Friends(y, x).", ""),
        (5000,),
        "explain",
    ),
]
