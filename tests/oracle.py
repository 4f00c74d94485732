"""The truth, by enumerating worlds. Nothing here comes from liftwise.

A set of worlds is an integer with one bit for each world, so a million worlds take milliseconds.
Formulas are tuples:

    ("atom", name, terms)   ("=", term, term)   ("in", term, constants)   ("!", f)
    ("^" | "v" | "=>" | "<=>", f, g)            ("EXIST" | "FORALL", variable, f)
    ("count", variable, f, sign, bound)         ("sizes", [(coefficient, name)], sign, bound)

A variable is named after its type: `p1` and `p2` range over the type `p`.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import reduce
from operator import and_, eq, ge, gt, le, lt, ne, or_

SIGNS = {"=": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


@dataclass
class Case:
    objects: dict  # Type to all of its objects. Those that start with U have no name in the model.
    predicates: dict  # Name to argument types.
    exactly_one: dict = field(default_factory=dict)  # Name to marked positions.
    weights: dict = field(default_factory=dict)  # Name to two decimal strings.
    rules: list = field(default_factory=list)  # A decimal string or None, and a formula.
    facts: dict = field(default_factory=dict)  # (name, objects) to "", "!", "?" or "0.8 ".
    constrained: set = field(default_factory=set)  # Rules that are written with `where`.
    closed: set = field(default_factory=set)
    orders: dict = field(default_factory=dict)  # Name to "linear", "circular" or a distance.

    def atoms(self):
        return [
            (name, objects)
            for name, types in self.predicates.items()
            if name not in self.orders
            for objects in itertools.product(*(self.objects[t] for t in types))
        ]


def is_variable(term):
    return term[0].islower()


def free(formula):
    kind, *parts = formula
    if kind in ("atom", "=", "in"):
        terms = {"atom": parts[1], "=": parts, "in": parts[:1]}[kind]
        return {term for term in terms if is_variable(term)}
    if kind == "sizes":
        return set()
    if kind in ("EXIST", "FORALL", "count"):
        return free(parts[1]) - {parts[0]}
    return set().union(*map(free, parts))


class Worlds:
    def __init__(self, case):
        self.case = case
        self.holds = {}
        self.every = 1
        for index, atom in enumerate(case.atoms()):
            size = 1 << index
            self.holds = {other: bits | bits << size for other, bits in self.holds.items()}
            self.holds[atom] = self.every << size
            self.every |= self.every << size
        self._add_orders()
        self.by_weight = {(Fraction(1), Fraction(0)): self.every}  # scale * exp(exponent)
        for weight, formula in case.rules:
            for binding in self.bindings(formula):
                where = self.where(formula, binding)
                self._weigh(where, 1, int(weight is not None), Fraction(weight or 0))
        self._weigh_declarations()
        self._weigh_facts()

    def _add_orders(self):
        """Copy the worlds once for each way to line up the objects of the type p."""
        if not self.case.orders:
            return
        objects, block, width = self.case.objects["p"], self.every, self.every.bit_length()
        lines = list(itertools.permutations(objects))
        copies = sum(1 << width * index for index in range(len(lines)))
        self.holds = {atom: bits * copies for atom, bits in self.holds.items()}
        self.every *= copies
        for (name, kind), x, y in itertools.product(self.case.orders.items(), objects, objects):
            gaps = [line.index(y) - line.index(x) for line in lines]
            truths = {
                "linear": [gap >= 0 for gap in gaps],
                "circular": [(gap - 1) % len(objects) == 0 for gap in gaps],
            }.get(kind, [gap == kind for gap in gaps])
            self.holds[name, (x, y)] = sum(block << width * i for i, t in enumerate(truths) if t)

    def _weigh_declarations(self):
        for name, marked in self.case.exactly_one.items():
            types = self.case.predicates[name]
            others = [i for i in range(len(types)) if i not in marked]
            for row in itertools.product(*(self.case.objects[types[i]] for i in others)):
                options = [
                    bits
                    for (other, objects), bits in self.holds.items()
                    if other == name and tuple(objects[i] for i in others) == row
                ]
                self._weigh(self._by_count(options).get(1, 0), 1, 0)
        for (name, _), bits in self.holds.items():
            self._weigh(bits, *map(Fraction, self.case.weights.get(name, (1, 1))))

    def _weigh_facts(self):
        for atom, bits in self.holds.items():
            mark = self.case.facts.get(atom, "!" if atom[0] in self.case.closed else "?")
            if mark != "?":
                chance = Fraction({"": 1, "!": 0}.get(mark, mark))
                self._weigh(bits, chance, 1 - chance)

    def _weigh(self, where, if_true, if_false, bonus=0):
        weighed = defaultdict(int)
        for (scale, exponent), bits in self.by_weight.items():
            weighed[scale * if_true, exponent + bonus] |= bits & where
            weighed[scale * if_false, exponent] |= bits & ~where
        self.by_weight = {key: bits for key, bits in weighed.items() if bits and key[0]}

    def by_size(self, terms):
        """The worlds, by a weighted sum of the sizes of relations."""
        atoms = [(c, bits) for c, p in terms for (name, _), bits in self.holds.items() if name == p]
        return self._by_count([bits for _, bits in atoms], [c for c, _ in atoms])

    def _by_count(self, events, amounts=None):
        """The worlds, by how many of the events hold."""
        by_count = {0: self.every}
        for event, amount in zip(events, amounts or [1] * len(events), strict=True):
            counted = defaultdict(int)
            for count, bits in by_count.items():
                counted[count + amount] |= bits & event
                counted[count] |= bits & ~event
            by_count = counted
        return by_count

    def bindings(self, formula):
        variables = sorted(free(formula))
        for objects in itertools.product(*(self.case.objects[v[0]] for v in variables)):
            yield dict(zip(variables, objects, strict=True))

    def where(self, formula, binding):
        kind, *parts = formula
        if kind == "atom":
            return self.holds[parts[0], tuple(binding.get(term, term) for term in parts[1])]
        if kind in ("=", "in"):
            options = [parts[1]] if kind == "=" else parts[1]
            found = binding.get(parts[0], parts[0]) in [binding.get(o, o) for o in options]
            return self.every * found
        if kind in ("count", "sizes"):
            *what, sign, bound = parts
            if kind == "count":
                ones = self.case.objects[what[0][0]]
                counts = self._by_count(
                    [self.where(what[1], {**binding, what[0]: o}) for o in ones]
                )
            else:
                counts = self.by_size(what[0])
            return reduce(or_, [bits for n, bits in counts.items() if SIGNS[sign](n, bound)], 0)
        if kind in ("EXIST", "FORALL"):
            variable, body = parts
            objects = self.case.objects[variable[0]]
            cases = [self.where(body, {**binding, variable: one}) for one in objects]
            return reduce(or_, cases, 0) if kind == "EXIST" else reduce(and_, cases, self.every)
        first, *rest = (self.where(part, binding) for part in parts)
        if kind == "!":
            return self.every & ~first
        second = rest[0]
        results = {"^": first & second, "v": first | second, "=>": ~first | second}
        return self.every & results.get(kind, ~(first ^ second))

    def weight(self, where=-1):
        """A Fraction where it is rational, and otherwise a Decimal."""
        scales = defaultdict(Fraction)
        for (scale, exponent), bits in self.by_weight.items():
            scales[exponent] += scale * (bits & where).bit_count()
        if not any(scale for exponent, scale in scales.items() if exponent):
            return scales[0]
        with localcontext(prec=60):
            return sum(decimal(scale) * decimal(e).exp() for e, scale in scales.items())

    def probability(self, formula, binding=None):
        weight, total = self.weight(self.where(formula, binding or {})), self.weight()
        if isinstance(weight, Fraction) and isinstance(total, Fraction):
            return weight / total
        return decimal(weight) / decimal(total)


def decimal(number):
    return number if isinstance(number, Decimal) else Decimal(number.numerator) / number.denominator
