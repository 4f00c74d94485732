"""Random walks down a derivation, which report the tags that they meet."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from random import Random
from typing import TypeAlias

import numpy

from liftwise.arithmetic import Number
from liftwise.arithmetic.derivations import All, Derivation, Either, Lottery, Tag

Met: TypeAlias = Counter[Tag]
"""The outermost tags of one walk, with how often each was met."""
_Listing: TypeAlias = list[tuple[float, tuple[Tag, ...]]]
_MOST_LISTED = 256


class Walker:
    def __init__(self, seed: int | None) -> None:
        self._arrays = numpy.random.default_rng(seed)
        self.random = Random(int(self._arrays.integers(1 << 62)))
        self._listings: dict[Derivation, _Listing | None] = {}

    def walk(self, root: Number) -> Met:
        met: Met = Counter()
        pending = [(root, 1)]
        while pending:
            node, times = pending.pop()
            if not (times and isinstance(node, Derivation) and node.tags):
                continue
            if isinstance(node, Tag):
                met[node] += times
            elif isinstance(node, All):
                pending += [(part, times * repeats) for part, repeats in node.parts]
            elif isinstance(node, Either):
                rare, common = sorted((node.first, node.second), key=lambda part: part.value.mid())
                hits = self._binomial(times, float(rare.value / node.value))
                pending += [(rare, hits), (common, times - hits)]
            elif isinstance(node, Lottery):
                spots = (self.random.random() * node.cumulative[-1] for _ in range(times))
                pending += [(node.term(bisect(node.cumulative, spot)), 1) for spot in spots]
        return met

    def _binomial(self, trials: int, chance: float) -> int:
        if trials == 1:
            return self.random.random() < chance
        if trials < 1 << 62:
            return int(self._arrays.binomial(trials, chance))
        # Beyond NumPy's integers: the median of the uniform draws settles half of them.
        below = trials // 2
        median = self.random.betavariate(below, trials + 1 - below)
        if median <= chance:
            return below + self._binomial(trials - below, (chance - median) / (1 - median))
        return self._binomial(below - 1, chance / median)

    def walks(self, root: Derivation, count: int) -> list[tuple[Met, int]]:
        """The outcomes of independent walks, with how many walks had each. Empty ones are left out.

        A small derivation has few outcomes, and then this costs nothing for each walk.
        """
        if root.maximises or count == 1:
            outcomes = [(self.walk(root), count)]
        elif listing := self._listing(root, 0):
            outcomes, mass = [], 1.0
            for index, (chance, tags) in enumerate(listing, 1):
                hits = (
                    count if index == len(listing) else self._binomial(count, min(1, chance / mass))
                )
                outcomes.append((Counter(tags), hits))
                count, mass = count - hits, mass - chance
        else:
            outcomes = [(self.walk(root), 1) for _ in range(count)]
        return [(met, hits) for met, hits in outcomes if met and hits]

    def _listing(self, node: Derivation, depth: int) -> _Listing | None:
        """Every outcome with its probability, the rarest first; None if there are many."""
        if node not in self._listings:
            listing = self._list(node, depth + 1) if depth < 50 else None
            is_short = listing and len(listing) <= _MOST_LISTED
            self._listings[node] = (
                sorted(listing, key=lambda row: row[0]) if listing and is_short else None
            )
        return self._listings[node]

    def _list(self, node: Derivation, depth: int) -> _Listing | None:
        if not node.tags or isinstance(node, Tag):
            return [(1.0, (node,) if isinstance(node, Tag) else ())]
        if isinstance(node, Either):
            rows: _Listing = []
            for part in node.first, node.second:
                if (listing := self._listing(part, depth)) is None:
                    return None
                rows += [
                    (chance * float(part.value / node.value), tags) for chance, tags in listing
                ]
            return rows
        if not isinstance(node, All) or any(times > 1 for _, times in node.parts):
            return None
        rows = [(1.0, ())]
        for part, _ in node.parts:
            if (listing := self._listing(part, depth)) is None:
                return None
            rows = [(p * q, ours + theirs) for p, ours in rows for q, theirs in listing]
        return rows

    def deal(self, shares: Sequence[int], total: int, visible: int) -> list[list[int]]:
        """Deal `total` things out in these shares, and the rest to nobody, uniformly at random.

        Returns who got which of the first `visible` things.
        """
        if visible == total:
            drawn = iter(self.random.sample(range(total), sum(shares)))
            return [list(islice(drawn, share)) for share in shares]
        left = [*shares, total - sum(shares)]
        hands: list[list[int]] = [[] for _ in left]
        for thing in range(visible):
            spot, hand = self.random.randrange(total - thing), 0
            while spot >= left[hand]:
                spot, hand = spot - left[hand], hand + 1
            left[hand] -= 1
            hands[hand].append(thing)
        return hands[:-1]
