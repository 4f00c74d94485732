"""Read Markov logic: Alchemy's `.mln`, with the additions in docs/language.md."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, cast

from liftwise.errors import InputError, Source
from liftwise.formats.files import Document
from liftwise.formats.formulas import MLN
from liftwise.formats.includes import Includes
from liftwise.formats.rules import RuleParser
from liftwise.formats.tokens import Tokens, unquote
from liftwise.limits import MAX_ARITY, MAX_OBJECTS
from liftwise.logic.model import Function, Model, Objects, Order, Predicate, Rule, Type, Weights
from liftwise.logic.typecheck import typecheck_rule


def read_mln(document: Document) -> Model:
    return _Reader(document, as_alchemy=False).model()


def read_alchemy(document: Document) -> Model:
    return _Reader(document, as_alchemy=True).model()


class _Reader(RuleParser):
    def __init__(self, document: Document, as_alchemy: bool) -> None:
        super().__init__(Tokens(document.text, document.name, MLN))
        self._as_alchemy = as_alchemy
        self._includes = Includes(document)
        self.types: dict[str, Type] = {}
        self.predicates: dict[str, Predicate] = {}
        self.functions: dict[str, Function] = {}
        self.rules: list[Rule] = []
        self.weights: list[tuple[str, Weights, Source]] = []
        self.orders: list[tuple[str, Order, Source]] = []
        self.closed: list[tuple[str, bool, Source]] = []

    def _statements(self) -> None:
        while not self.tokens.at("end"):
            self._statement()
            if not self.tokens.peek().starts_line and self.tokens.peek(-1).kind != ".":
                raise self.tokens.unexpected(
                    "the end of the statement",
                    "Join formulas with ^, v, => or <=>, and put each statement on its own line.",
                )

    def model(self) -> Model:
        self._statements()
        if not self.predicates and not self.rules:
            fix = "Declare one, as in Smokes(person)."
            raise InputError("the model has no predicates", Source(self.tokens.name), fix)
        # Names are resolved last, so the order of statements does not matter.
        model = Model(
            self.types, self.predicates, functions=self.functions, as_alchemy=self._as_alchemy
        )
        for name in self.functions.keys() & self.predicates.keys():
            fix = f"Rename it, or the predicate at {self.predicates[name].source.place}."
            raise InputError(f"{name} is declared twice", self.functions[name].source, fix)
        for name, declared in (self.predicates | self.functions).items():
            for type_name in model.columns(name):
                self.types.setdefault(type_name, Type(type_name, declared.source))
        for name, weights, source in self.weights:
            predicate = model.predicate(name, source)
            if predicate.weights:
                raise InputError(f"{name} already has weights", source, "Keep one weight line.")
            self.predicates[predicate.name] = replace(predicate, weights=weights)
        for name, order, source in self.orders:
            predicate = model.predicate(name, source)
            if len(predicate.types) != 2 or len(set(predicate.types)) != 1 or predicate.order:
                fix = f"Declare it once, with two arguments of one type: {name}(person, person)."
                raise InputError(f"{name} cannot be this order", source, fix)
            self.predicates[predicate.name] = replace(predicate, order=order)
        closed: dict[str, bool] = {}
        for name, is_closed, source in self.closed:
            if closed.setdefault(model.predicate(name, source).name, is_closed) != is_closed:
                raise InputError(f"{name} is both open and closed", source, "Keep one of the two.")
        rules = (typecheck_rule(rule, model) for rule in self.rules)
        return replace(model, rules=tuple(rules), closed=closed)

    def _statement(self) -> None:
        tokens = self.tokens
        has_operand = tokens.at("name", "name") and not tokens.peek(1).starts_line
        has_operand = has_operand and tokens.peek(1).text not in ("v", "V", "in", "not")
        if tokens.at("name", "~"):
            raise tokens.error("unknown sizes are not supported", "State a size: person = 100.")
        if tokens.at("#include"):
            self._include()
        elif has_operand and self._at_function():
            self._function()
        elif self._at_type():
            self._type()
        elif has_operand and tokens.at_word("weight"):
            self._weight()
        elif has_operand and (tokens.at_word("open") or tokens.at_word("closed")):
            is_closed, source = tokens.at_word("closed"), tokens.source(tokens.take())
            names = self.separated(lambda: tokens.expect("name", "a predicate").text)
            self.closed += [(name, is_closed, source) for name in names]
        elif has_operand and tokens.at_word("order"):
            self._order()
        elif not self._declaration():
            self._rule()

    def _include(self) -> None:
        tokens = self.tokens
        source = tokens.source(tokens.take())
        name = tokens.expect("string", "a quoted file name", 'Write #include "other.mln".')
        with self._includes.opened(unquote(name.text), source) as document:
            self.tokens = Tokens(document.text, document.name, MLN)
            self._statements()
        self.tokens = tokens

    def _at_function(self) -> bool:
        """A bracket on the next line begins a rule, as it may after `open Smokes`."""
        is_quantifier = any(map(self.tokens.at_word, ("forall", "exist", "exists")))
        bracket = self.tokens.peek(2)
        return bracket.kind == "(" and not bracket.starts_line and not is_quantifier

    def _function(self) -> None:
        tokens, start = self.tokens, self.tokens.position
        result, name, _ = tokens.take(), tokens.take(), tokens.take()
        fix = "Declare a function as in: person mother(person)"
        types = self.listed(lambda: tokens.expect("name", "a type", fix).text, ")")
        if not tokens.peek().starts_line:
            raise tokens.unexpected("the end of a function's declaration", fix)
        if name.text in self.functions:
            fix = f"It is first declared at {self.functions[name.text].source.place}."
            raise tokens.error(f"{name.text} is declared twice", fix, name)
        if len(types) > MAX_ARITY:
            raise tokens.error(f"a function may have at most {MAX_ARITY} arguments", "", name)
        source = tokens.source_since(start)
        self.functions[name.text] = Function(name.text, types, result.text, source)

    def _at_type(self) -> bool:
        """`day = 7` declares a type, but `x = 7 => P(x).` is a rule."""
        tokens = self.tokens
        if tokens.at("name", "=", "number") or tokens.at("name", "=", "-", "number"):
            following = tokens.peek(3 + (tokens.peek(2).kind == "-"))
            return following.starts_line or following.kind in ("{", ",")
        return tokens.at("name", "=", "{")

    def _type(self) -> None:
        tokens = self.tokens
        name = tokens.take()
        if name.text in self.types:
            fix = f"Merge this with the declaration at {self.types[name.text].source.place}."
            raise tokens.error(f"the type {name.text} is declared twice", fix, name)
        tokens.take()
        size = None if tokens.at("{") else tokens.integer("a size")
        if size is not None and not 0 <= size <= MAX_OBJECTS:
            raise tokens.error("a size must be from 0 to 10^18", "", name)
        listed = tokens.skip("{")
        objects = self._objects() if listed else Objects()
        self.types[name.text] = Type(name.text, tokens.source(name), objects, size, listed)

    def _objects(self) -> Objects:
        tokens = self.tokens
        if tokens.at("number", ",", "...") or tokens.at("-", "number", ",", "..."):
            start, first = tokens.peek(), tokens.integer("the start of a range")
            tokens.position += 2
            tokens.expect(",", fix="Write a range as {1, ..., 7}.")
            last = tokens.integer("the end of a range")
            if not -MAX_OBJECTS <= first <= last <= MAX_OBJECTS:
                raise tokens.error("a range must run upwards, within 10^18 of zero", "", start)
            tokens.expect("}")
            return Objects(integers=range(first, last + 1))
        names = []
        while not tokens.skip("}"):
            if tokens.at("..."):
                raise tokens.error("a range has just two ends", "Write it as {1, ..., 7}.")
            names.append(self.constant())
            if not tokens.at("}"):
                tokens.expect(",", "',' or '}'", "Put a name with spaces in double quotes.")
        return Objects(names)

    def _weight(self) -> None:
        tokens = self.tokens
        source = tokens.source(tokens.take())
        name = tokens.take().text
        self.weights.append((name, self._multipliers(), source))

    def _order(self) -> None:
        tokens = self.tokens
        source = tokens.source(tokens.take())
        name = tokens.take().text
        kind = "linear" if tokens.peek().starts_line else tokens.take().text.lower()
        has_distance = kind == "predecessor" and not tokens.peek().starts_line
        distance = tokens.integer("a distance") if has_distance else 1
        if kind not in ("linear", "predecessor", "circular") or distance < 1:
            fix = "Write linear, circular, predecessor, or predecessor with a distance from 1."
            raise InputError("this is not a kind of order", source, fix)
        self.orders.append((name, Order(cast(Any, kind), distance), source))

    def _multipliers(self) -> Weights:
        if_true = self._multiplier("the weight of a true atom")
        return if_true, self._multiplier("the weight of a false atom")

    def _multiplier(self, wanted: str) -> Fraction:
        if self.tokens.peek().starts_line:
            raise self.tokens.unexpected(wanted, "Give two numbers, as in: weight Friends 4 1")
        return self.tokens.number(wanted)

    def _declaration(self) -> bool:
        """Read a predicate's declaration, or leave the tokens as they are."""
        tokens = self.tokens
        start = tokens.position
        name, types, marked = tokens.take(), [], []
        complete = name.kind == "name"
        if not tokens.peek().starts_line and tokens.skip("("):
            while tokens.at("name"):
                types.append(tokens.take().text)
                if tokens.skip("!"):
                    marked.append(len(types) - 1)
                if not tokens.skip(","):
                    break
            complete = complete and tokens.skip(")")
        # Forclift lets two multipliers follow.
        has_weights = not tokens.peek().starts_line and tokens.peek().kind in ("number", "-")
        weights = (
            self._multipliers()
            if complete and has_weights and name.text not in self.predicates
            else None
        )
        goes_on = tokens.peek().kind in ("^", "=>", "<=>") or self.at_or()
        if not complete or goes_on or not tokens.peek().starts_line or name.text in self.predicates:
            tokens.position = start
            return False
        if len(types) > MAX_ARITY:
            raise tokens.error(f"a predicate may have at most {MAX_ARITY} arguments", "", name)
        source = tokens.source_since(start)
        self.predicates[name.text] = Predicate(
            name.text, tuple(types), source, tuple(marked), weights
        )
        return True

    def _rule(self) -> None:
        first = self.tokens.peek()
        if first.kind == "name" and first.text in self.predicates and self._is_redeclaration():
            fix = "Remove it. If it is a rule, name its variables differently from the types."
            raise self.tokens.error(f"{first.text} is declared twice", fix)
        self.rules += self.rules_of_statement()

    def _is_redeclaration(self) -> bool:
        """Alchemy takes a repeated declaration for a formula whose weight is to be learned."""
        line = self.tokens.source(self.tokens.peek()).text.partition("//")[0]
        declared = self.predicates[self.tokens.peek().text].source.text
        is_repeated = "(" in line and "".join(line.split()) == "".join(declared.split())
        return is_repeated and ("!" in line or not self._as_alchemy)
