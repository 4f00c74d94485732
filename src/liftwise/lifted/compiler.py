"""Compile a theory to a circuit by applying the first rule that fits, again and again."""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from liftwise.lifted.circuit import BySize, Call, ForEach, Node, Recurrence
from liftwise.lifted.theory import CONTRADICTION, Theory
from liftwise.lifted.vocabulary import Vocabulary
from liftwise.limits import Budget

Steps: TypeAlias = Generator[Theory, Node, Node | None]
"""A rule at work. It yields each smaller theory, is sent its circuit, and returns its own node,
or None to decline. Written so, a long chain of rules needs no Python recursion."""
Rule: TypeAlias = Callable[["Compiler", Theory], Steps]

MAX_WORK = 280_000
"""Literals that the rules for many variables may rewrite: about two seconds' worth."""


class NotLiftedError(Exception):
    def __init__(
        self, theory: Theory, reason: str = "no lifting rule applies to this formula"
    ) -> None:
        super().__init__(reason)
        self.theory = theory


@dataclass
class Work:
    """Failure to lift is slow, so it gets a fixed allowance, the same on every machine."""

    spent: int = 0


@dataclass
class Step:
    """What was done with one theory, for `explain`."""

    rule: Rule | None = None
    detail: Callable[[], str] = str
    branches: Sequence[str] = ()
    children: list[Theory] = field(default_factory=list)


class Depth(NamedTuple):
    """Domain recursion goes on while theories shrink, and `slack` more times where they do not."""

    last_size: tuple[int, ...] | None
    slack: int


class Compiler:
    """The circuit of a theory counts over exactly the relations that the theory mentions."""

    def __init__(
        self, vocabulary: Vocabulary, rules: Sequence[Rule], budget: Budget, work: Work
    ) -> None:
        self.vocabulary = vocabulary
        self.build = vocabulary.build
        self.budget = budget
        self.markers: dict[Hashable, int] = {}
        self.steps: dict[Theory, Step] = {}
        self.recurrences: dict[Hashable, tuple[Recurrence, Theory]] = {}
        """By canonical form, with the theory of each one's body."""
        self.bodies: dict[Theory, Recurrence] = {}
        self.failures: dict[Hashable, int] = {}
        """The most slack with which a canonical form has failed."""
        self.depth: Depth | None = None
        self._work = work
        self._rules = rules
        self._cache: dict[Theory, Node] = {Theory(): self.build.one}
        self._cached_clauses = 0
        self._open: list[Step] = []

    def count(self, theory: Theory, over: Iterable[int]) -> Node:
        """The circuit that counts over these relations, which include the theory's own."""
        return self.smoothed(self._compile(theory), theory, over)

    def smoothed(self, node: Node, theory: Theory, over: Iterable[int]) -> Node:
        """Multiply a theory's circuit by the weight of the relations that it leaves free."""
        if node is self.build.zero:
            return node
        free = sorted(set(over) - theory.relations)
        return self.build.product([node, *(self.vocabulary.weight(r, None) for r in free)])

    def note(self, detail: Callable[[], str], branches: Sequence[str] = ()) -> None:
        """Say what the rule now at work has chosen, and what each smaller theory stands for."""
        self._open[-1].detail, self._open[-1].branches = detail, branches

    def refer(self, theory: Theory) -> None:
        """Note a theory that the rule now at work relies on without compiling it."""
        self._open[-1].children.append(theory)

    def spend(self, theory: Theory, times: int = 1) -> None:
        self._work.spent += times * sum(len(clause.literals) + 1 for clause in theory.clauses)
        if self._work.spent > MAX_WORK:
            raise NotLiftedError(theory)

    def first_of(self, theory: Theory, alternatives: Iterable[Steps]) -> Steps:
        """The first alternative that leads to a whole circuit, or None."""
        for alternative in alternatives:
            cached, defined, depth = len(self._cache), len(self.recurrences), self.depth
            try:
                node = yield from alternative
                if node is not None and not _stalls(node, self.bodies.get(theory)):
                    return node
            except NotLiftedError:
                self.spend(theory, 0)  # Once the allowance is gone, nothing else is tried.
            finally:
                self.depth = depth
            # What was found on the way may rest on a recurrence that will now never be defined.
            while len(self._cache) > cached:
                self._cache.popitem()
            while len(self.recurrences) > defined:
                self.recurrences.popitem()
            self._open[-1].children.clear()
        return None

    def _compile(self, theory: Theory) -> Node:
        stack: list[tuple[Theory, Generator[Theory, Node, Node]]] = []
        reply: Node | NotLiftedError | None = self._cache.get(theory)
        while reply is None or stack:
            if reply is None:
                stack.append((theory, self._derive(theory)))
                self._open.append(Step())
            try:
                steps = stack[-1][1]
                if isinstance(reply, NotLiftedError):
                    theory = steps.throw(reply)
                else:
                    theory = next(steps) if reply is None else steps.send(reply)
                self.refer(theory)
                reply = self._cache.get(theory)
            except StopIteration as finished:
                done = stack.pop()[0]
                self.steps[done] = self._open.pop()
                reply = self._cache[done] = finished.value
            except NotLiftedError as failure:
                self._open.pop()
                # The outermost theory that got stuck is the one nearest to what the user wrote.
                reply, stuck = failure, stack.pop()[0]
                if stuck.is_wide and self.depth:
                    failure.theory = stuck
        if isinstance(reply, NotLiftedError):
            raise reply
        return reply

    def _derive(self, theory: Theory) -> Generator[Theory, Node, Node]:
        if CONTRADICTION in theory.clauses:
            return self.build.zero
        self._cached_clauses += len(theory.clauses) + sum(len(t.terms) for t in theory.tallies)
        self.budget.check("compiling")
        self.budget.reserve(100 * self._cached_clauses + 1000 * len(self.build), "compiling")
        if self.depth or theory.is_wide:
            self.spend(theory)
        for rule in self._rules:
            self._open[-1].rule = rule
            node = yield from rule(self, theory)
            if node is not None:
                return node
        raise NotLiftedError(theory)


def _stalls(body: Node, recurrence: Recurrence | None) -> bool:
    """Whether a recurrence could call itself again without having lost an object."""
    seen, pending = {body}, [body]
    while recurrence and pending:
        node = pending.pop()
        following: Sequence[Node] = node.children
        if isinstance(node, Call):
            if node.recurrence is recurrence:
                return True
            following = [node.recurrence.body] if node.recurrence.body else []
        elif isinstance(node, BySize):
            following = node.children[:1] if node.peels else [node.children[0], node.children[-1]]
        elif isinstance(node, ForEach):
            following = []
        pending += [child for child in following if child not in seen]
        seen.update(following)
    return False
