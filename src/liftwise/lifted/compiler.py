"""Compile a theory to a circuit by applying the first rule that fits, again and again."""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from typing import TypeAlias

from liftwise.lifted.circuit import Node
from liftwise.lifted.theory import CONTRADICTION, Theory
from liftwise.lifted.vocabulary import Vocabulary
from liftwise.limits import Budget

Steps: TypeAlias = Generator[Theory, Node, Node | None]
"""A rule at work. It yields each smaller theory, is sent its circuit, and returns its own node,
or None to decline. Written so, a long chain of rules needs no Python recursion."""
Rule: TypeAlias = Callable[["Compiler", Theory], Steps]


class NotLiftedError(Exception):
    def __init__(self, theory: Theory, reason: str) -> None:
        super().__init__(reason)
        self.theory = theory


class Compiler:
    """The circuit of a theory counts over exactly the relations that the theory mentions."""

    def __init__(self, vocabulary: Vocabulary, rules: Sequence[Rule], budget: Budget) -> None:
        self.vocabulary = vocabulary
        self.build = vocabulary.build
        self.budget = budget
        self.markers: dict[Hashable, int] = {}
        self._rules = rules
        self._cache: dict[Theory, Node] = {Theory(): self.build.one}
        self._cached_clauses = 0

    def count(self, theory: Theory, over: Iterable[int]) -> Node:
        """The circuit that counts over these relations, which include the theory's own."""
        return self.smoothed(self._compile(theory), theory, over)

    def smoothed(self, node: Node, theory: Theory, over: Iterable[int]) -> Node:
        """Multiply a theory's circuit by the weight of the relations that it leaves free."""
        if node is self.build.zero:
            return node
        free = sorted(set(over) - theory.relations)
        return self.build.product([node, *(self.vocabulary.weight(r, None) for r in free)])

    def _compile(self, theory: Theory) -> Node:
        stack: list[tuple[Theory, Generator[Theory, Node, Node]]] = []
        node = self._cache.get(theory)
        while node is None or stack:
            try:
                if node is None:
                    stack.append((theory, self._derive(theory)))
                    theory = next(stack[-1][1])
                else:
                    theory = stack[-1][1].send(node)
                node = self._cache.get(theory)
            except StopIteration as finished:
                node = self._cache[stack.pop()[0]] = finished.value
        return node

    def _derive(self, theory: Theory) -> Generator[Theory, Node, Node]:
        if CONTRADICTION in theory.clauses:
            return self.build.zero
        self._cached_clauses += len(theory.clauses) + sum(len(t.terms) for t in theory.tallies)
        self.budget.check("compiling")
        self.budget.reserve(100 * self._cached_clauses + 1000 * len(self.build), "compiling")
        for rule in self._rules:
            node = yield from rule(self, theory)
            if node is not None:
                return node
        raise NotLiftedError(theory, "no lifting rule applies to this formula")
