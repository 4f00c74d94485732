"""Parse a rule of `.mln`: its weight, its formula with any `+` and `*`, and its constraints."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, product

from liftwise.errors import InputError
from liftwise.formats.sizes import at_sizes
from liftwise.formats.terms import TermParser
from liftwise.formats.tokens import Tokens
from liftwise.limits import MAX_STARS
from liftwise.logic.formulas import Counting, Formula, Not, Variable
from liftwise.logic.model import Factor, Rule


class RuleParser(TermParser):
    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self._marked: dict[Variable, None] = {}
        self._stars = 0
        self._negations: Iterator[bool] = iter(())

    def rules_of_statement(self) -> list[Rule]:
        """One rule for each choice of signs for the starred atoms."""
        start = self.tokens.position
        rules = [self._rule_with(())]
        if self._stars > MAX_STARS:
            cause = f"this rule has {self._stars} stars, and the limit is {MAX_STARS}"
            raise InputError(cause, rules[0].source, "Each star doubles the number of formulas.")
        for negations in islice(product((False, True), repeat=self._stars), 1, None):
            self.tokens.position = start
            rules.append(self._rule_with(negations))
        return rules

    def _rule_with(self, negations: tuple[bool, ...]) -> Rule:
        tokens, start = self.tokens, self.tokens.position
        self._marked, self._stars, self._negations = {}, 0, iter(negations)
        weight = self._weight_of_rule()
        if tokens.at(":"):
            raise tokens.error(
                "utility formulas are not supported", "Remove the ':' and its number."
            )
        formula = self.whole_formula()
        if tokens.at("*") and not tokens.peek().starts_line:
            fix = "A formula cannot be multiplied by a real-valued term."
            raise tokens.error("hybrid formulas are not supported", fix)
        where = self.constraints()
        is_hard = not tokens.peek().starts_line and tokens.skip(".")
        source = tokens.source_since(start)
        if is_hard and weight is not None:
            fix = "Drop the full stop for a soft rule, or the weight for a hard one."
            if isinstance(formula, Counting):
                fix = "Write a coefficient with a star, as in 2 * |Smokes| <= 10."
            raise InputError("this rule has both a weight and a full stop", source, fix)
        factor = None if is_hard else Factor(1, weight or 0)
        needs_weight = not is_hard and weight is None
        return Rule(formula, source, factor, where, tuple(self._marked), needs_weight)

    def _weight_of_rule(self) -> Fraction | None:
        tokens = self.tokens
        digits = int(tokens.peek().kind in ("+", "-"))
        if tokens.peek(digits).kind != "number" or at_sizes(tokens):
            return None
        # `2 - x < y` starts with a term, but `2 -1 < y` and `2 +x = y` start with a weight.
        number, sign, operand = (tokens.peek(digits + ahead) for ahead in range(3))
        is_detached = sign.start > number.start + len(number.text)
        is_prefix = sign.kind in ("+", "-") and is_detached and operand.start == sign.start + 1
        return None if self.at_comparison() and not is_prefix else self.soft_weight()

    def marked_variable(self) -> Variable:
        self.tokens.take()
        variable = self.variable()
        self._marked[variable] = None
        return variable

    def special(self) -> Formula | None:
        if not self.tokens.skip("*"):
            return super().special()
        self._stars += 1
        atom = self.atom()
        return Not(atom) if next(self._negations, False) else atom
