"""Act out the recurrences over quotas and over orders, with particular objects.

Each yields tags for the atoms of pairs, with the pairs that they apply to. An object that is not
to be reported is None.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias, cast

from liftwise.arithmetic.derivations import Tag
from liftwise.lifted.labels import Arrival, Beside, Meeting, Need, Removal
from liftwise.lifted.worlds.walks import Met, Walker

One: TypeAlias = tuple[int, str]
"""An object: its domain and its name."""
_Waiting: TypeAlias = dict[Need, list[One | None]]
_Pairs: TypeAlias = Iterator[tuple[Tag, list[tuple[One | None, One | None]]]]


def removals(steps: Sequence[Tag], waiting: _Waiting, walker: Walker) -> _Pairs:
    for step in sorted(steps, key=lambda tag: -cast(Removal, tag.label).left):
        _, need, together = cast(Removal, step.label)
        if together > 1:
            waiting[need].clear()
            continue
        mover = _take(waiting[need], walker)
        for tag, others in _meet(walker.walk(step.inner), waiting, walker):
            is_first = need.cell <= cast(Meeting, tag.label).before.cell
            yield tag, [(mover, other) if is_first else (other, mover) for other in others]


def arrivals(steps: Sequence[Tag], waiting: _Waiting, walker: Walker) -> _Pairs:
    far: _Waiting = {}
    near: dict[int, tuple[One | None, Need]] = {}
    for step in sorted(steps, key=lambda tag: cast(Arrival, tag.label).number):
        number, before, after, still_near = cast(Arrival, step.label)
        for gone in sorted(near.keys() - still_near):
            one, need = near.pop(gone)
            far.setdefault(need, []).append(one)
        mover, met, meetings = _take(waiting[before], walker), walker.walk(step.inner), []
        for beside in [tag for tag in met if isinstance(tag.label, Beside)]:
            del met[beside]
            (tag,), earlier = walker.walk(beside.inner), cast(Beside, beside.label).number
            near[earlier] = near[earlier][0], cast(Meeting, tag.label).after
            meetings.append((tag, [near[earlier][0]]))
        for tag, others in [*meetings, *_meet(met, far, walker)]:
            # Within one domain the earlier object is the first of a pair; else the earlier domain.
            yield (
                tag,
                [(mover, o) if mover and o and mover[0] < o[0] else (o, mover) for o in others],
            )
        near[number] = mover, after


def _meet(met: Met, objects: _Waiting, walker: Walker) -> list[tuple[Tag, list[One | None]]]:
    """Choose who takes part in each meeting, and then move them to their new states."""
    chosen = [
        (tag, [_take(objects[cast(Meeting, tag.label).before], walker) for _ in range(count)])
        for tag, count in met.items()
    ]
    for tag, others in chosen:
        objects.setdefault(cast(Meeting, tag.label).after, []).extend(others)
    return chosen


def _take(objects: list[One | None], walker: Walker) -> One | None:
    index = walker.random.randrange(len(objects))
    objects[index], objects[-1] = objects[-1], objects[index]
    return objects.pop()
