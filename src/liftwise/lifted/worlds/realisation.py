"""Turn a walk down a derivation into atoms about particular objects.

A derivation only says how many objects or pairs did each thing. They are interchangeable, so
the particular ones are dealt out uniformly at random.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import comb, isqrt
from typing import Any, TypeAlias, cast

from liftwise.arithmetic import Number
from liftwise.arithmetic.derivations import Tag
from liftwise.errors import UnansweredError
from liftwise.lifted.circuit import Mark
from liftwise.lifted.domains import whole
from liftwise.lifted.labels import Arrival, Member, Need, Pair, Removal, Row, Toward
from liftwise.lifted.translation.layout import Object
from liftwise.lifted.translation.shattering import Piece, Shattering, renumber
from liftwise.lifted.worlds.replays import One, arrivals, removals
from liftwise.lifted.worlds.walks import Met, Walker
from liftwise.limits import MAX_ANSWERS, Budget, magnitude
from liftwise.logic.model import Arguments

_TASK = "listing the atoms of a world"
_Bound: TypeAlias = tuple[One, ...]
"""The objects that enclosing scopes have bound."""
_Tags: TypeAlias = list[tuple[Tag, int]]


@dataclass
class _Bin:
    """Interchangeable objects, of which only some are to be reported."""

    size: int = 0
    visible: list[One] = field(default_factory=list)

    @cached_property
    def positions(self) -> dict[One, int]:
        return {one: position for position, one in enumerate(self.visible)}


class Realiser:
    def __init__(
        self, shattering: Shattering, visible: Iterable[Object], walker: Walker, budget: Budget
    ) -> None:
        self._blocks = shattering.layout.blocks
        self._members = shattering.layout.members(visible)
        self._walker = walker
        self._budget = budget
        self._atoms: list[tuple[str, Arguments]] = []
        self._bins: dict[tuple[int, tuple[int, ...] | None], _Bin] = {}
        self._patterns: dict[Mark, tuple[str, list[str | int]]] = {}

    def world(self, root: Number) -> list[tuple[str, Arguments]]:
        """The marked atoms that are true, among visible objects and individuals."""
        self._atoms = []
        self._apply(self._walker.walk(root), ())
        return self._atoms

    def true_counts(self, root: Number) -> Counter[str]:
        """For a derivation without choices, the number of true atoms of each marked predicate."""
        counts: Counter[str] = Counter()
        pending = list(self._walker.walk(root).items())
        while pending:
            tag, times = pending.pop()
            if isinstance(tag.label, Mark):
                counts[self._pattern(tag.label)[0]] += times
            pending += [(inner, times * n) for inner, n in self._walker.walk(tag.inner).items()]
        return counts

    def _pattern(self, mark: Mark) -> tuple[str, list[str | int]]:
        """The predicate, and for each argument an individual or the depth of a bound object."""
        if mark not in self._patterns:
            name, slots = cast(Piece, mark.piece)
            variables = renumber(slots)[1]
            depths = [
                s if isinstance(s, str) else mark.variables.index(variables.index(s)) for s in slots
            ]
            self._patterns[mark] = name, depths
        return self._patterns[mark]

    def _apply(self, met: Met, bound: _Bound) -> None:
        for tag in met:
            if isinstance(tag.label, Mark):
                name, places = self._pattern(tag.label)
                self._atoms.append(
                    (name, tuple([p if isinstance(p, str) else bound[p][1] for p in places]))
                )
            else:
                self._budget.check(_TASK)
                self._scope(self._walker.walk(tag.inner), bound)

    def _check_size(self, more: int) -> None:
        if len(self._atoms) + more > MAX_ANSWERS:
            raise UnansweredError(
                f"this world has at least {magnitude(len(self._atoms) + more)} true atoms to list, "
                f"and the limit is {MAX_ANSWERS:,}",
                fix="Ask for fewer predicates with -q, or try smaller sizes with --domain.",
            )

    def _bin(self, member: Member) -> _Bin:
        domain = whole(member.domain)
        if (domain, member.groups) not in self._bins:
            sizes = self._blocks[domain].group_sizes
            groups = range(len(sizes)) if member.groups is None else member.groups
            visible = [
                (domain, name) for g in groups for name in self._members.get((domain, g), ())
            ]
            self._bins[domain, member.groups] = _Bin(sum(sizes[g] for g in groups), visible)
        return self._bins[domain, member.groups]

    def _deal(
        self, objects: _Bin, tags: _Tags, taken: Sequence[One] = ()
    ) -> Iterator[tuple[Tag, list[One]]]:
        """The visible objects that each tag gets, leaving out some that are already in use."""
        skipped = sorted(objects.positions[one] for one in taken)
        sizes = objects.size - len(skipped), len(objects.visible) - len(skipped)
        for (tag, _), hand in zip(
            tags, self._walker.deal([n for _, n in tags], *sizes), strict=True
        ):
            for skip in skipped:
                hand = [index + (index >= skip) for index in hand]
            yield tag, [objects.visible[index] for index in hand]

    def _scope(self, met: Met, bound: _Bound) -> None:
        by_label: dict[type, dict[Any, _Tags]] = defaultdict(dict)
        for tag, count in met.items():
            label = tag.label
            if isinstance(label, Member):
                # Inside another scope, groups no longer matter: their evidence is unary.
                label = Member(label.domain, None if bound else label.groups)
            by_label[type(label)].setdefault(label, []).append((tag, count))
        cells: dict[Need, _Bin] = defaultdict(_Bin)
        sides: dict[int | None, _Bin] = defaultdict(_Bin)  # By the numbers that pairs use.
        for crowd, tags in by_label[Member].items():
            everyone = self._bin(crowd)
            taken = [one for one in bound if everyone.visible and one[0] == everyone.visible[0][0]]
            for tag, objects in self._deal(everyone, tags, taken):
                self._fill(tag, [(*bound, one) for one in objects])
                _, _, cell, quotas, kind = cast(Member, tag.label)
                if cell is not None:
                    for target in cells[Need(cell, quotas)], sides[cell if kind is None else kind]:
                        target.size += met[tag]
                        target.visible += objects
        for (first, second), tags in by_label[Pair].items():
            self._link(sides[first], sides[second], tags, bound)
        for need, members in cells.items():
            for tag, objects in self._deal(members, by_label[Row].get(Row(need.cell), [])):
                for one in self._budget.track(objects, _TASK):
                    self._row(one, self._walker.walk(tag.inner), sides, bound)
        if by_label[Removal] or by_label[Arrival]:
            waiting = {
                need: [*b.visible, *[None] * (b.size - len(b.visible))] for need, b in cells.items()
            }
            replay = removals if by_label[Removal] else arrivals
            steps = [tag for tag in met if not isinstance(tag.label, Member)]
            for tag, pairs in replay(steps, waiting, self._walker):
                self._budget.check(_TASK)
                self._fill(tag, [(*bound, one, other) for one, other in pairs if one and other])

    def _row(self, one: One, met: Met, kinds: dict[int | None, _Bin], bound: _Bound) -> None:
        by_kind: dict[int, _Tags] = {}
        for tag, count in met.items():
            by_kind.setdefault(cast(Toward, tag.label).kind, []).append((tag, count))
        for kind, tags in by_kind.items():
            taken = [one] if one in kinds[kind].positions else []
            for tag, others in self._deal(kinds[kind], tags, taken):
                pairs = ((one, other) if one[0] <= other[0] else (other, one) for other in others)
                self._fill(tag, [(*bound, *pair) for pair in pairs])

    def _fill(self, tag: Tag, targets: Sequence[_Bound]) -> None:
        """Walk below a tag once for each of some objects or pairs."""
        outcomes = self._walker.walks(tag.inner, len(targets)) if targets else []
        hands = self._walker.deal([hits for _, hits in outcomes], len(targets), len(targets))
        for (met, _), hand in zip(outcomes, hands, strict=True):
            for index in hand:
                self._apply(met, targets[index])
                self._check_size(0)

    def _link(self, first: _Bin, second: _Bin, tags: _Tags, bound: _Bound) -> None:
        ours, theirs = first.visible, second.visible
        is_one = first is second
        total = comb(first.size, 2) if is_one else first.size * second.size
        visible = comb(len(ours), 2) if is_one else len(ours) * len(theirs)
        if visible < total:
            self._check_size(visible)
            hands = self._walker.deal([count for _, count in tags], total, visible)
            outcomes = [
                (self._walker.walk(tag.inner), [i])
                for (tag, _), hand in zip(tags, hands, strict=True)
                for i in hand
            ]
        else:
            walks = [
                outcome for tag, count in tags for outcome in self._walker.walks(tag.inner, count)
            ]
            self._check_size(sum(len(met) * hits for met, hits in walks))
            hands = self._walker.deal([hits for _, hits in walks], total, total)
            outcomes = [(met, hand) for (met, _), hand in zip(walks, hands, strict=True)]
        for met, hand in self._budget.track(outcomes, _TASK):
            for index in hand:
                if is_one:
                    row = (1 + isqrt(1 + 8 * index)) // 2
                    pair = ours[row], ours[index - comb(row, 2)]
                else:
                    pair = ours[index // len(theirs)], theirs[index % len(theirs)]
                self._apply(met, (*bound, *pair))
