"""Two ways to write the same mathematics."""

import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

SUM, PRODUCT, POWER, ATOM = range(4)


class Term(NamedTuple):
    text: str
    binding: int = ATOM


class Plain:
    times = " * "

    def bracketed(self, term: Term, binding: int) -> str:
        return term.text if term.binding >= binding else f"({term.text})"

    def size(self, name: str) -> Term:
        return Term(f"|{name}|")

    def symbol(self, letter: str, index: object) -> Term:
        return Term(f"{letter}{index}")

    def words(self, text: str) -> str:
        return text

    def number(self, value: Fraction | int) -> Term:
        text = f"{(Decimal(value.numerator) / value.denominator).normalize():f}"
        if len(text) > 24:
            text = f"{Decimal(value.numerator) / value.denominator:.12g}"
        return Term(text, ATOM if value >= 0 else SUM)

    def sum(self, terms: Sequence[Term]) -> Term:
        text = " + ".join(term.text for term in terms).replace("+ -", "- ")
        return terms[0] if len(terms) == 1 else Term(text, SUM)

    def less(self, term: Term, amount: Term) -> Term:
        return Term(f"{term.text} - {self.bracketed(amount, PRODUCT)}", SUM)

    def product(self, factors: Sequence[Term]) -> Term:
        factors = [factor for factor in factors if factor.text != "1"] or [Term("1")]
        text = self.times.join(self.bracketed(factor, PRODUCT) for factor in factors)
        return factors[0] if len(factors) == 1 else Term(text, PRODUCT)

    def power(self, base: Term, exponent: Term) -> Term:
        if exponent.text == "1" or base.text == "1":
            return base
        return Term(self.bracketed(base, ATOM) + self._raised(exponent), POWER)

    def _raised(self, exponent: Term) -> str:
        return f"^{self.bracketed(exponent, ATOM)}"

    def choose(self, total: Term, counts: Sequence[Term]) -> Term:
        listed = ", ".join(count.text for count in counts)
        return Term(f"C({total.text}{',' if len(counts) == 1 else ';'} {listed})")

    def over(self, operator: str, scope: str, body: Term) -> Term:
        """`operator` is sum or prod."""
        return Term(f"{operator}[{scope}] {self.bracketed(body, PRODUCT)}", SUM)

    def up_to(self, index: Term, last: Term) -> str:
        return f"{index.text} = 0..{last.text}"

    def cases(self, cases: Sequence[tuple[str, Term]]) -> Term:
        *first, (_, last) = cases
        return Term(
            "".join(f"{value.text} if {test}, else " for test, value in first) + last.text, SUM
        )


class Latex(Plain):
    times = r" \cdot "

    def bracketed(self, term: Term, binding: int) -> str:
        return term.text if term.binding >= binding else rf"\left({term.text}\right)"

    def size(self, name: str) -> Term:
        return Term(f"|{self.words(name)}|")

    def symbol(self, letter: str, index: object) -> Term:
        return Term(f"{letter}_{{{index}}}" if index != "" else letter)

    def words(self, text: str) -> str:
        special = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}
        escaped = re.sub(r"[\\^~{}_&%$#]", lambda m: special.get(m[0], "\\" + m[0]), text)
        return rf"\text{{{escaped}}}"

    def _raised(self, exponent: Term) -> str:
        return f"^{{{exponent.text}}}"

    def choose(self, total: Term, counts: Sequence[Term]) -> Term:
        return Term(rf"\binom{{{total.text}}}{{{', '.join(count.text for count in counts)}}}")

    def over(self, operator: str, scope: str, body: Term) -> Term:
        return Term(rf"\{operator}_{{{scope}}} {self.bracketed(body, PRODUCT)}", SUM)

    def up_to(self, index: Term, last: Term) -> str:
        return rf"0 \le {index.text} \le {last.text}"

    def cases(self, cases: Sequence[tuple[str, Term]]) -> Term:
        *first, (_, last) = cases
        rows = [
            *(f"{v.text} & {test}" for test, v in first),
            f"{last.text} & {self.words('otherwise')}",
        ]
        return Term(r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}")
