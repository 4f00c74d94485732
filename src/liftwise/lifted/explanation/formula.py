"""Write a circuit as equations: a closed form, or recurrences."""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement, count
from typing import TypeAlias

from liftwise.lifted.circuit import (
    BySize,
    Call,
    CellSum,
    Charge,
    ForEach,
    Node,
    OrderedSum,
    OverCells,
    Parameter,
    Partition,
    Product,
    Recurrence,
    Select,
    Sum,
)
from liftwise.lifted.domains import is_known, taken, whole
from liftwise.lifted.explanation.notation import PRODUCT, SUM, Plain, Term
from liftwise.lifted.explanation.steps import condition_text
from liftwise.lifted.translation.shattering import Shattering
from liftwise.logic.formulas import Bounds
from liftwise.logic.model import Factor

_MOST_TERMS = 1500
_MOST_NESTED = 60
_Sizes: TypeAlias = Mapping[int, Term]


class _TooLongError(Exception):
    pass


def equations(root: Node, shattering: Shattering, notation: Plain) -> tuple[str, ...]:
    writer = _Writer(shattering, notation)
    try:
        writer.define(Term("Z"), root, {})
    except _TooLongError:
        return (notation.words("The formula is too long to show."),)
    return tuple(writer.lines)


class _Writer:
    def __init__(self, shattering: Shattering, notation: Plain) -> None:
        self.lines: list[str] = []
        self._shattering = shattering
        self._write = notation
        self._defined: set[Recurrence] = set()
        self._indices = count(1)
        self._cells = 0
        self._terms = self._nested = 0

    def define(self, name: Term, node: Node, sizes: _Sizes) -> None:
        """The equation comes before those that it refers to."""
        self.lines.append("")
        place = len(self.lines) - 1
        self.lines[place] = f"{name.text} = {self._term(node, sizes).text}"

    def _size(self, domain: int, sizes: _Sizes) -> Term:
        write, root = self._write, whole(domain)
        size = (
            write.size(self._shattering.vocabulary.domain_text(root))
            if is_known(root)
            else sizes[root]
        )
        return write.less(size, write.number(taken(domain))) if taken(domain) else size

    def _term(self, node: Node, sizes: _Sizes) -> Term:
        self._terms, self._nested = self._terms + 1, self._nested + 1
        if self._terms > _MOST_TERMS or self._nested > _MOST_NESTED:
            raise _TooLongError
        term = (
            self._compound(node, sizes)
            if node.children or isinstance(node, Call)
            else self._leaf(node)
        )
        self._nested -= 1
        return term

    def _leaf(self, node: Node) -> Term:
        write = self._write
        if isinstance(node, Charge):
            marker = write.symbol("u", node.marker + 1)
            return (
                write.power(marker, write.number(node.exponents[0]))
                if node.exponents[0]
                else Term("1")
            )
        if isinstance(node, Product):
            return write.number(node.coefficient)
        assert isinstance(node, Parameter)
        value = self._shattering.instance.parameters[node.index]
        if not isinstance(value, Factor):
            return Term(f"{write.symbol('v', node.index + 1).text}(g)")
        growth = [write.power(Term("e"), write.number(value.exponent))] if value.exponent else []
        return write.product([write.number(value.scale), *growth])

    def _compound(self, node: Node, sizes: _Sizes) -> Term:
        write = self._write
        if isinstance(node, Product):
            powers = [
                write.power(self._term(child, sizes), write.number(n)) for child, n in node.powers
            ]
            product = write.product([write.number(abs(node.coefficient)), *powers])
            return (
                product
                if node.coefficient > 0
                else Term("-" + write.bracketed(product, PRODUCT), SUM)
            )
        if isinstance(node, Sum):
            return write.sum([self._term(child, sizes) for child in node.children])
        if isinstance(node, ForEach):
            return self._for_each(node, sizes)
        if isinstance(node, Select):
            marker, condition = write.symbol("u", node.marker + 1), condition_text(node.condition)
            scope = write.words("powers of ") + marker.text + write.words(f" {condition}")
            return write.over("sum", scope, self._term(node.children[0], sizes))
        if isinstance(node, BySize):
            size = self._size(node.domain, sizes).text
            return write.cases(
                [(f"{size} = {n}", self._term(c, sizes)) for n, c in enumerate(node.children)]
            )
        if isinstance(node, Call):
            return self._call(node, sizes)
        if isinstance(node, Partition):
            return self._partition(node, sizes)
        assert isinstance(node, OverCells)
        return self._over_cells(node, sizes)

    def _for_each(self, node: Node, sizes: _Sizes) -> Term:
        write, exponents = self._write, []
        while isinstance(node, ForEach):
            exponents.append(self._size(node.domain, sizes))
            node = node.children[0]
        if node.varying:
            power = write.power(self._term(node, sizes), write.size("g"))
            return write.over("prod", write.words("groups g"), power)
        return write.power(self._term(node, sizes), write.product(exponents))

    def _call(self, node: Call, sizes: _Sizes) -> Term:
        write, function = self._write, node.recurrence
        arguments = [
            write.sum([self._size(d, sizes) for d in argument]) for argument in node.arguments
        ]
        name = write.symbol("f", function.number).text
        if function not in self._defined and function.body:
            self._defined.add(function)
            names = [
                write.symbol("n", i + 1 if len(arguments) > 1 else "")
                for i in range(len(arguments))
            ]
            inner = dict(zip(function.parameters, names, strict=True))
            self.define(Term(f"{name}({', '.join(n.text for n in names)})"), function.body, inner)
        return Term(f"{name}({', '.join(argument.text for argument in arguments)})")

    def _counts(self, total: Term, cells: int) -> tuple[list[Term], str, Term]:
        """The counts of some cells, the range of their sum, and the ways to choose them."""
        write = self._write
        counts = [
            write.symbol("k", next(self._indices)) for _ in range(cells if cells > 2 else cells - 1)
        ]
        if cells > 2:
            return counts, f"{write.sum(counts).text} = {total.text}", write.choose(total, counts)
        if not counts:
            return [total], "", Term("1")
        return (
            [*counts, write.less(total, counts[0])],
            write.up_to(counts[0], total),
            write.choose(total, counts),
        )

    def _partition(self, node: Partition, sizes: _Sizes) -> Term:
        write = self._write
        counts, scope, ways = self._counts(self._size(node.cells[0].domain, sizes), len(node.cells))
        own = [
            write.power(self._term(c.weight, sizes), k)
            for c, k in zip(node.cells, counts, strict=True)
        ]
        child = self._term(node.child, {**sizes, **dict(zip(node.parts, counts, strict=True))})
        body = write.product([ways, *own, child])
        return write.over("sum", scope, body) if scope else body

    def _named(self, name: Term, node: Node, sizes: _Sizes) -> Term:
        """A constant stands for itself, and anything longer gets an equation of its own."""
        if not node.children:
            return self._term(node, sizes)
        self.define(name, node, sizes)
        return name

    def _over_cells(self, node: OverCells, sizes: _Sizes) -> Term:
        write, first = self._write, self._cells + 1
        self._cells += len(node.cells)
        counts: list[Term] = []
        scopes: list[str] = []
        factors: list[Term] = []
        for domain in dict.fromkeys(cell.domain for cell in node.cells):
            cells = sum(cell.domain == domain for cell in node.cells)
            more, scope, ways = self._counts(self._size(domain, sizes), cells)
            counts, scopes, factors = [*counts, *more], [*scopes, scope], [*factors, ways]
        for index, (cell, k) in enumerate(zip(node.cells, counts, strict=True), first):
            factors.append(
                write.power(self._named(write.symbol("w", index), cell.weight, sizes), k)
            )
        if isinstance(node, CellSum):
            factors += self._pairs(node, counts, first, sizes)
            for slot, condition in enumerate(node.totals):
                charged = (
                    write.product([write.number(c.charges[slot]), k])
                    for c, k in zip(node.cells, counts, strict=True)
                    if c.charges[slot]
                )
                scopes.append(
                    write.sum([*charged] or [Term("0")]).text
                    + write.words(f" {condition_text(condition)}")
                )
        else:
            factors.append(self._links(node, counts, first))
        scope, body = ", ".join(filter(None, scopes)), write.product(factors)
        return write.over("sum", scope, body) if scope else body

    def _pairs(
        self, node: CellSum, counts: Sequence[Term], first: int, sizes: _Sizes
    ) -> list[Term]:
        write, names, factors = self._write, dict[Node, Term](), []
        for i, j in combinations_with_replacement(range(len(counts)), 2):
            self._terms += 1
            if (pair := node.pairs[i][j]) not in names:
                names[pair] = self._named(
                    write.symbol("r", f"{first + i},{first + j}"), pair, sizes
                )
            exponent = (
                write.choose(counts[i], [Term("2")])
                if i == j
                else write.product([counts[i], counts[j]])
            )
            factors.append(write.power(names[pair], exponent))
        return factors

    def _links(self, node: OverCells, counts: Sequence[Term], first: int) -> Term:
        """These sums run over histograms, which no short formula spells out."""
        write = self._write
        name = write.symbol("L", first).text
        needs = "; ".join(
            f"cell {index} needs {' and '.join(map(_quota_text, cell.quotas))}"
            for index, cell in enumerate(node.cells, first)
            if any(bounds != (0, None) for bounds in cell.quotas)
        )
        step = (
            "an object joins the end of the line"
            if isinstance(node, OrderedSum)
            else "one object makes its links and leaves"
        )
        body = write.product(
            [
                Term(write.words("weight of the step")),
                Term(f"{name}({write.words('what remains')})"),
            ]
        )
        recursion = write.over("sum", write.words(f"ways in which {step}"), body)
        self.lines.append(
            f"{name}({write.words('counts')}) = {recursion.text}"
            + (write.words(f", where {needs} links") if needs else "")
        )
        return Term(f"{name}({', '.join(k.text for k in counts)})")


def _quota_text(bounds: Bounds) -> str:
    least, most = bounds
    return (
        f"{least} or more" if most is None else str(most) if least == most else f"{least} to {most}"
    )
