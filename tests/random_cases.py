"""Seeded random models, as oracle cases and as the text that a user would write."""

from functools import reduce
from random import Random

from oracle import SIGNS, Case, free


def spell(formula):
    kind, *parts = formula
    if kind == "atom":
        return f"{parts[0]}({', '.join(parts[1])})" if parts[1] else parts[0]
    if kind == "=":
        return f"{parts[0]} = {parts[1]}"
    if kind == "in":
        return f"{parts[0]} in {{{', '.join(parts[1])}}}"
    if kind == "count":
        return f"(EXIST{parts[2]}{parts[3]} {parts[0]} {spell(parts[1])})"
    if kind == "sizes":
        return f"({spell_sizes(parts[0])} {parts[1]} {parts[2]})"
    if kind == "!":
        return f"!({spell(parts[0])})"
    if kind in ("EXIST", "FORALL"):
        return f"({kind} {parts[0]} {spell(parts[1])})"
    return f"({spell(parts[0])} {kind} {spell(parts[1])})"


def spell_sizes(terms):
    return " ".join(f"{coefficient:+} * |{name}|" for coefficient, name in terms)


def named(case, type_name):
    return [one for one in case.objects[type_name] if not one.startswith("U")]


def model_text(case):
    lines = [f"{t} = {len(o)} {{{', '.join(named(case, t))}}}" for t, o in case.objects.items()]
    for name, types in case.predicates.items():
        marked = [t + "!" * (i in case.exactly_one.get(name, ())) for i, t in enumerate(types)]
        lines.append(spell(("atom", name, marked)))
    for name, kind in case.orders.items():
        lines.append(f"order {name} {kind if isinstance(kind, str) else f'predecessor {kind}'}")
    lines += [f"weight {name} {t} {f}" for name, (t, f) in case.weights.items()]
    for index, (weight, formula) in enumerate(case.rules):
        text = spell(formula)
        if index in case.constrained:  # Its first part is the constraint.
            text = f"{spell(formula[2])} where {spell(formula[1])}"
        lines.append(f"{weight} {text}" if weight else f"{text}.")
    lines += [f"{'closed' if p in case.closed else 'open'} {p}" for p in case.predicates]
    return "\n".join(lines)


def facts_text(case):
    return "\n".join(mark + spell(("atom", *atom)) for atom, mark in case.facts.items())


class Generator:
    """Every formula has at most `width` variables in scope at a time."""

    max_atoms = 17

    def __init__(self, seed, rational=False, width=2, signed=True):
        self.signed = signed
        self.random = Random(seed)
        self.rational = rational
        self.width = width

    def case(self):
        random = self.random
        self.declare()
        case = self._case
        for name, types in case.predicates.items():
            if random.random() < 0.4:
                values = [
                    "2",
                    "0.5",
                    "3",
                    "1",
                    "1.5",
                    *["-1", "-2", "0"] * (self.signed and random.random() < 0.3),
                ]
                case.weights[name] = random.choice(values), random.choice(values)
            if types and name not in case.orders and random.random() < 0.12:
                positions = range(len(types))
                case.exactly_one[name] = random.sample(positions, random.choice([1, 1, len(types)]))
        for _ in range(random.randint(1, 3)):
            is_soft = not self.rational and random.random() < 0.7
            weight = random.choice(["1.5", "-0.7", "0.3", "-2", "4"]) if is_soft else None
            case.rules.append((weight, self.open_formula(random.randint(1, 3))))
        self._observe()
        return case

    def declare(self):
        random = self.random
        while True:
            objects = {}
            for type_name in random.choice(["p", "p", "pq"]):
                size = random.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 5])
                known = random.randint(0, size)
                objects[type_name] = [f"{'NU'[i >= known]}{type_name}{i}" for i in range(size)]
            arities = random.choices([0, 1, 2, 3], [2, 8, 7, 0.5], k=random.randint(1, 4))
            predicates = {
                f"R{i}": tuple(random.choices(list(objects), k=arity))
                for i, arity in enumerate(arities)
            }
            self._case = Case(objects, predicates)
            if max(arities) and len(self._case.atoms()) <= self.max_atoms:
                return

    def _observe(self):
        case, random = self._case, self.random
        for name in case.predicates:
            density = random.choice([0, 0, 0.3, 0.8])
            if density and name not in case.exactly_one and random.random() < 0.3:
                case.closed.add(name)
            for atom in case.atoms():
                is_named = not any(one.startswith("U") for one in atom[1])
                if atom[0] == name and is_named and random.random() < density:
                    case.facts[atom] = random.choice(["", "!", "?", "0.8 ", "0.25 ", "0.6 "])

    def variables(self):
        return [f"{self.random.choice(list(self._case.objects))}{i}" for i in range(self.width)]

    def open_formula(self, depth):
        count = self.random.choice([0, 1, *[self.width] * 4])
        return self.formula(self.variables()[:count], depth)

    def formula(self, scope, depth):
        """Compared and quantified variables also occur in an atom, which gives their type."""
        for _ in range(200):
            formula = self._formula(scope, depth)
            if formula and free(formula) <= _in_atoms(formula):
                return formula
        name, types = next(iter(self._case.predicates.items()))
        formula = "atom", name, tuple(f"{t}0" for t in types)
        for variable in sorted(free(formula) - set(scope)):
            formula = "EXIST", variable, formula
        return formula

    def _formula(self, scope, depth):
        random = self.random
        roll = random.random()
        if depth == 0 or roll < 0.1:
            leaf = self.leaf(scope)
            return ("!", leaf) if leaf and random.random() < 0.4 else leaf
        if roll < 0.35:
            variable = random.choice(self.variables())
            inner = [v for v in scope if v[1] != variable[1]] + [variable]
            body = self._formula(inner, depth - 1)
            return self.quantify(variable, body) if body and variable in _in_atoms(body) else None
        parts = [self._formula(scope, random.randint(0, depth - 1)) for _ in range(2)]
        return (random.choice(["^", "v", "v", "=>", "=>", "<=>"]), *parts) if all(parts) else None

    def quantify(self, variable, body):
        return self.random.choice(["EXIST", "FORALL"]), variable, body

    def leaf(self, scope):
        random, case = self.random, self._case
        if scope and random.random() < 0.15:
            variable = random.choice(scope)
            other = self._term(scope, variable[0])
            members = [one for one in named(case, variable[0]) if random.random() < 0.5]
            return ("in", variable, members) if random.random() < 0.3 else ("=", variable, other)
        name = random.choice(list(case.predicates))
        terms = tuple(self._term(scope, type_name) for type_name in case.predicates[name])
        return ("atom", name, terms) if all(terms) else None

    def _term(self, scope, type_name):
        variables = [variable for variable in scope if variable[0] == type_name]
        constants = named(self._case, type_name)
        pool = (
            constants if constants and (not variables or self.random.random() < 0.1) else variables
        )
        return self.random.choice(pool) if pool else None


def _in_atoms(formula):
    """The free variables that some atom uses."""
    kind, *parts = formula
    if kind == "atom":
        return free(formula)
    if kind in ("=", "in", "sizes"):
        return set()
    if kind in ("EXIST", "FORALL", "count"):
        return _in_atoms(parts[1]) - {parts[0]}
    return set().union(*map(_in_atoms, parts))


class CountingGenerator(Generator):
    """Adds counting quantifiers and size constraints, and rules that link their rows."""

    def case(self):
        case, random = super().case(), self.random
        for name, types in case.predicates.items():
            if len(types) == 2 and name not in case.orders:
                x, y = f"{types[0]}0", f"{types[1]}1"
                atom = "atom", name, (x, y)
                case.rules += [
                    (None, self.quantify(v, atom)) for v in (x, y) if random.random() < 0.3
                ]
                if types[0] == types[1] and random.random() < 0.3:
                    case.rules.append((None, ("=>", atom, ("atom", name, (y, x)))))
        return case

    def quantify(self, variable, body):
        if self.random.random() < 0.2:
            return super().quantify(variable, body)
        return "count", variable, body, self.random.choice(list(SIGNS)), self.random.randint(0, 3)

    def sizes(self):
        names = self.random.choices(list(self._case.predicates), k=self.random.randint(1, 2))
        return [(self.random.choice([1, 1, 1, 2, -1, 12]), name) for name in names]

    def leaf(self, scope):
        if self.random.random() < 0.1:
            return "sizes", self.sizes(), self.random.choice(list(SIGNS)), self.random.randint(0, 4)
        return super().leaf(scope)


class OrderGenerator(CountingGenerator):
    max_atoms = 10

    def declare(self):
        super().declare()
        for kind in self.random.sample(["linear", "circular", 1, 2, 3], self.random.randint(1, 2)):
            self._case.predicates[f"Order{kind}"] = ("p", "p")
            self._case.orders[f"Order{kind}"] = kind


class ClauseGenerator(Generator):
    """Clauses of three or four variables, some under constraints."""

    def case(self):
        case, random = super().case(), self.random
        case.exactly_one.clear()
        case.rules.clear()
        for index in range(random.randint(1, 2)):
            scope = [f"{random.choice(list(case.objects))}{i}" for i in range(self.width)]
            literals = [self._literal(scope) for _ in range(random.randint(2, 4))]
            formula = _joined("v", literals)
            is_soft = not self.rational and random.random() < 0.5
            if free(formula) and random.random() < 0.5:
                case.constrained.add(index)
                constraint = self._constraint(sorted(free(formula)), 2)
                formula = ("^" if is_soft else "=>"), constraint, formula
            case.rules.append((random.choice(["0.7", "-1.2"]) if is_soft else None, formula))
        return case

    def _literal(self, scope):
        name = self.random.choice(list(self._case.predicates))
        terms = (self._term(scope, kind) or f"{kind}9" for kind in self._case.predicates[name])
        leaf = "atom", name, tuple(terms)
        return ("!", leaf) if self.random.random() < 0.5 else leaf

    def _constraint(self, variables, depth):
        random = self.random
        if depth and random.random() < 0.5:
            return random.choice("^v"), *(self._constraint(variables, depth - 1) for _ in range(2))
        variable = random.choice(variables)
        members = [one for one in named(self._case, variable[0]) if random.random() < 0.5]
        others = [other for other in variables if other[0] == variable[0] and other != variable]
        is_equality = others and random.random() < 0.7
        atom = ("=", variable, random.choice(others)) if is_equality else ("in", variable, members)
        return ("!", atom) if random.random() < 0.7 else atom


class S2FO2Generator(Generator):
    """Two-variable rules, in which S meets only unary atoms, and clauses of two S atoms."""

    def declare(self):
        random = self.random
        sizes = random.choice([(2, 3), (3, 2), (3, 3), (2, 2), (1, 3), (2, 4)])
        objects = {
            t: [f"{'NU'[i > 0]}{t}{i}" for i in range(n)] for t, n in zip("pq", sizes, strict=True)
        }
        self._case = Case(objects, {"A": ("p",), "B": ("q",), "S": ("p", "q")})
        if sizes[0] < 3:
            self._case.predicates["F"] = ("p", "p")

    def case(self):
        case, random = super().case(), self.random
        case.exactly_one.clear()
        case.facts = {atom: mark for atom, mark in case.facts.items() if len(atom[1]) == 1}
        case.closed.discard("S")
        unary = [("atom", "A", ("p0",)), ("atom", "B", ("q0",))]
        pools = [[("atom", "S", ("p0", "q0")), *unary]] * 2
        if "F" in case.predicates:
            pools.append([("atom", "F", ("p0", "p1")), unary[0], ("atom", "A", ("p1",))])
        weight = None if self.rational else "0.6"
        case.rules = [
            (random.choice([None, weight]), self._clause(random.sample(pool, random.randint(2, 3))))
            for pool in random.sample(pools, random.randint(0, 2))
        ]
        for _ in range(random.randint(1, 2)):
            second = random.choice([("p0", "q1"), ("p1", "q0"), ("p1", "q1")])
            clause = self._clause([("atom", "S", ("p0", "q0")), ("atom", "S", second)])
            pairs = [(v, f"{v[0]}0") for v in second if v[1] == "1" and random.random() < 0.7]
            case.rules.append((None, _joined("v", [clause, *(("=", *pair) for pair in pairs)])))
        return case

    def _clause(self, atoms):
        return _joined("v", [("!", a) if self.random.random() < 0.5 else a for a in atoms])


def _joined(connective, parts):
    return reduce(lambda left, right: (connective, left, right), parts)


class LinkGenerator(Generator):
    """Quantifier-free rules on one or two objects, with evidence on their relations."""

    def declare(self):
        random = self.random
        sizes, predicates = random.choice(
            [
                ((3,), {"A": "p", "B": "p", "F": "pp"}),
                ((3,), {"A": "p", "B": "p", "F": "pp"}),
                ((4,), {"A": "p", "F": "pp"}),
                ((2, 3), {"A": "p", "B": "q", "F": "qp", "G": "pp"}),
                ((3, 3), {"A": "pq", "F": "pp"}),
            ]
        )
        objects = {
            t: [f"{'NU'[i >= named]}{t}{i}" for i in range(n)]
            for t, n in zip("pq", sizes, strict=False)
            for named in [random.randint(2, n)]
        }
        self._case = Case(objects, {name: tuple(types) for name, types in predicates.items()})

    def case(self):
        case, random = super().case(), self.random
        case.exactly_one, case.rules = {}, []
        own = [
            ("atom", n, (f"{t[0]}{i}",))
            for n, t in case.predicates.items()
            if not t[1:]
            for i in (0, 1)
        ]
        if not own:  # Each object has one of three classes.
            case.exactly_one["A"], case.objects["q"] = [1], ["Nq0", "Nq1", "Nq2"]
            case.closed.discard("A")
            case.facts = {atom: mark for atom, mark in case.facts.items() if atom[0] != "A" or mark}
            own = [("atom", "A", (f"p{i}", value)) for i in (0, 1) for value in ("q2", "Nq0")]
        for _ in range(random.randint(1, 3)):
            name = random.choice([n for n in "FG" if n in case.predicates])
            x, y = (f"{t}{i}" for i, t in enumerate(case.predicates[name]))
            pool = [atom for atom in own if atom[2][0] in (x, y)]
            pool += [("atom", name, (y, x)), ("atom", name, (x, x)), ("=", x, y)] * (x[0] == y[0])
            parts = [("atom", name, (x, y)), *random.sample(pool, random.randint(1, 2))]
            parts = [("!", part) if random.random() < 0.5 else part for part in parts]
            is_hard = self.rational or random.random() < 0.15
            formula = _joined("v" if is_hard else random.choice(["v", "^", "<=>"]), parts)
            case.rules.append((None if is_hard else random.choice(["0.8", "-0.5"]), formula))
        return case
