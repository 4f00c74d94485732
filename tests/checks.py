"""Compare liftwise's answers on a random case with the oracle's."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from operator import and_

import pytest
from oracle import Worlds, decimal, free
from random_cases import facts_text, model_text, spell, spell_sizes

import liftwise


class Comparison:
    def __init__(self, case, exact=False, method="lifted"):
        self.case = case
        self.digits = 13 if method == "lifted" else 12
        self.worlds = Worlds(case)
        print(model_text(case), facts_text(case), sep="\n---\n")  # Shown if the test fails.
        self.model = liftwise.parse(model_text(case))
        self.options = {
            "evidence": liftwise.Facts(facts_text(case)),
            "exact": exact,
            "method": method,
        }

    def check_count(self):
        result, expected = self.model.count(**self.options), self.worlds.weight()
        assert (result.method, result.exact) == (self.options["method"], True)
        assert result.sign == (expected > 0) - (expected < 0)
        if self.options["exact"]:
            assert result.count == expected
        if expected:
            assert abs(result.log_count - abs(decimal(expected)).ln()) < Decimal("2e-13")

    def check_queries(self, formulas):
        print(*map(spell, formulas), sep="\n")
        if not self.worlds.weight():
            with pytest.raises(liftwise.InputError, match=r"impossible|sum to zero"):
                self.model.query(*map(spell, formulas), **self.options)
            return
        for formula in formulas:
            self._check_query(formula)

    def check_marginals(self, names=None):
        if not self.worlds.weight():
            return
        names = sorted(names or self.case.predicates)
        answers = self.model.query(*names, **self.options)
        seen = 0
        for answer in answers:
            name, _, inside = answer.query.rstrip(")").partition("(")
            texts, types = inside.split(",") if inside else [], self.case.predicates[name]
            objects = tuple(self._object(*pair) for pair in zip(texts, types, strict=True))
            self._compare(answer, self.worlds.probability(("atom", name, objects)))
            seen += answer.groundings or 1
        assert seen == sum(self._is_listed(atom) for atom in self.worlds.holds if atom[0] in names)

    def check_distribution(self, terms):
        if not self.worlds.weight():
            return
        answer = self.model.query(spell_sizes(terms), **self.options)[0]
        by_size = {
            value: self.worlds.weight(bits) for value, bits in self.worlds.by_size(terms).items()
        }
        expected = {
            v: float(decimal(w) / decimal(self.worlds.weight())) for v, w in by_size.items() if w
        }
        assert answer.distribution == pytest.approx(expected, rel=1e-12, abs=0)
        assert answer.mean == pytest.approx(
            sum(v * p for v, p in expected.items()), rel=1e-11, abs=1e-11
        )

    def world(self, atoms):
        """The oracle's worlds in which just these atoms are true."""
        true = set()
        for text in atoms:
            name, _, inside = text.rstrip(")").partition("(")
            texts = [re.sub(r"^[PQ](\d+)$", r"_\1", one) for one in inside.split(",") if one]
            true.add((name, tuple(map(self._object, texts, self.case.predicates[name]))))
        assert len(true) == len(atoms)
        holds = self.worlds.holds.items()
        return reduce(and_, (b if atom in true else ~b for atom, b in holds), self.worlds.every)

    def _is_listed(self, atom):
        mark = self.case.facts.get(atom, "!" if atom[0] in self.case.closed else "?")
        return mark not in ("", "!") or not atom[1]

    def _object(self, text, type_name):
        unnamed = [one for one in self.case.objects[type_name] if one.startswith("U")]
        return unnamed[int(text[1:]) - 1] if text.startswith("_") else text

    def _check_query(self, formula):
        # A conjunction with itself is reported by bindings even where it is one literal.
        answers = self.model.query(spell(("^", formula, formula)), **self.options)
        for answer in answers:
            binding = {v: self._object(o, v[0]) for v, o in (answer.bindings or {}).items()}
            self._compare(answer, self.worlds.probability(formula, binding))
        bindings = self.worlds.bindings(formula)
        possible = sum(bool(self.worlds.probability(formula, b)) for b in bindings)
        assert sum(a.groundings or 1 for a in answers) == (possible if free(formula) else 1)

    def _compare(self, answer, expected):
        distance = abs(Fraction(answer.probability) - Fraction(expected))
        assert distance <= answer.error + abs(Fraction(expected)) / 10**24, answer
        assert answer.error <= abs(expected) / 10**self.digits
        if self.options["exact"]:
            assert answer.fraction == expected


class SampledComparison(Comparison):
    """Estimates must lie within five of their own standard errors."""

    def __init__(self, case, seed):
        super().__init__(case, method="mcmc")
        self.options |= {"seed": seed, "accuracy": 0.005}

    def _compare(self, answer, expected):
        assert answer.error <= 0.005
        assert abs(answer.probability - float(expected)) <= 5 * answer.error + 0.003, answer

    def check_formula(self, formula):
        if self.worlds.weight():
            result = self.model.query(spell(("^", formula, formula)), **self.options)
            assert (result.method, result.exact) == ("mcmc", False)
            self._compare(result[0], self.worlds.probability(formula))
