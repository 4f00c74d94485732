"""Ground a training world with its predicted atoms left open, and remember what they were."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from liftwise.errors import OutOfTimeError, UnansweredError
from liftwise.ground.grounding.grounder import chained
from liftwise.ground.network import UNKNOWN
from liftwise.ground.numbering import Numbering
from liftwise.learning.linear import LinearNetwork
from liftwise.learning.training import Training
from liftwise.logic.arrays import Flags, Floats, Integers, distinct_rows
from liftwise.logic.columns import Columns, Rows
from liftwise.logic.problem import Problem

MOST_OPEN = 1_000_000
"""Atoms of one predicate. Pseudo-likelihood samples the false atoms of a larger, sparse one."""
_CHAINED_SHARE = 0.25  # Of that, under a rule such as transitivity, whose cost is cubic.
_SPARSE = 20  # Atoms for each that is listed.
_SAMPLES = 4  # Each is ground alone, since a join of k open atoms grows as their number to the k.
_LEAST_SAMPLE = 10_000


class Opening(NamedTuple):
    linear: LinearNetwork
    seen: Integers
    """For the constant and each atom: 1, 0 or UNKNOWN."""
    shares: Floats
    """For each, how many of the world's predicted atoms it stands for."""
    kinds: Integers
    """For each. Only atoms of one kind are always opened together, so only they may be tied."""
    is_partial: bool
    """Whether some predicted atoms are held at their values."""


class _Sample(NamedTuple):
    """Atoms of a predicate that otherwise keeps its facts."""

    columns: list[Integers]
    share: float


def opened(world: Problem, training: Training) -> Opening:
    return _open(world, training, training.predicted, {})


def opened_sparingly(
    world: Problem, training: Training, random: np.random.Generator
) -> Iterator[Opening]:
    """Just one, unless a predicate is so large and sparse that its false atoms are sampled."""
    most = dict.fromkeys(chained(world), _CHAINED_SHARE * MOST_OPEN)
    large = [
        name
        for name in training.predicted
        if world.atom_count(name)
        > max(most.get(name, MOST_OPEN), _SPARSE * len(world.facts.get(name, ())))
        and name in world.closed
        and not world.predicates[name].exactly_one
    ]
    yield _open(world, training, tuple(p for p in training.predicted if p not in large), {})
    for name in large:
        for sample in _samples(Numbering(world), name, random):
            yield _open(world, training, (), {name: sample})


def _samples(numbering: Numbering, name: str, random: np.random.Generator) -> Iterator[_Sample]:
    """The listed atoms, then the false ones that rules often single out, and then any others."""
    types, (taken, _) = numbering.problem.predicates[name].types, numbering.facts(name)
    yield _Sample(taken, 1)
    size, shape = max(len(taken[0]), _LEAST_SAMPLE), [numbering.size(kind) for kind in types]
    if is_square := len(types) == 2 and types[0] == types[1]:
        diagonal = np.arange(shape[0] if shape[0] <= MOST_OPEN else 0)
        near = _without(taken, [np.concatenate([column, diagonal]) for column in taken[::-1]])
        yield _Sample(near, 1)
        taken = list(map(np.concatenate, zip(taken, near, strict=True)))
    for _ in range(_SAMPLES):
        drawn: list[Integers]
        drawn = [random.integers(length, size=size // (1 + is_square)) for length in shape]
        if is_square:  # Under a hard rule of symmetry, an atom can change only with its mirror.
            drawn = [np.concatenate(drawn), np.concatenate(drawn[::-1])]
        drawn = _without(taken, drawn)
        yield _Sample(drawn, (prod(shape) - len(taken[0])) / _SAMPLES / max(len(drawn[0]), 1))


def _without(taken: list[Integers], columns: list[Integers]) -> list[Integers]:
    """The distinct rows that are not taken."""
    joined = list(map(np.concatenate, zip(taken, columns, strict=True)))
    firsts = distinct_rows(joined, len(joined[0]))[0]
    return [column[firsts[firsts >= len(taken[0])]] for column in joined]


def _truths(logs: Floats) -> Integers:
    return np.where(np.isinf(logs[:, 0]), 0, np.where(np.isinf(logs[:, 1]), 1, UNKNOWN))


def _open(
    world: Problem, training: Training, whole: tuple[str, ...], samples: Mapping[str, _Sample]
) -> Opening:
    numbering, facts = Numbering(world), {p: t for p, t in world.facts.items() if p not in whole}
    data: dict[str, tuple[Integers, Floats | float, Integers | int]] = {}
    for name, sample in samples.items():
        facts[name], truths, is_open, kinds = _reopened(numbering, name, sample)
        data[name] = truths, sample.share * is_open, 1 + kinds
    problem = replace(world, facts=facts, closed=world.closed - set(whole))
    try:
        linear = LinearNetwork(problem, len(training.features), training.request.budget, True)
    except UnansweredError as refusal:
        if not isinstance(refusal, OutOfTimeError):
            refusal.fix = "Raise --memory-limit, or predict fewer predicates with -q."
            refusal.fix += " --objective pseudo samples the false atoms of large sparse relations."
        raise
    for name in linear.grounding.literals.keys() & whole:
        columns, logs = numbering.facts(name)
        truths = np.full(world.atom_count(name), 0 if name in world.closed else UNKNOWN)
        shape = [world.size(kind) for kind in world.predicates[name].types]
        if len(logs):
            truths[np.ravel_multi_index(columns, shape) if shape else [0]] = _truths(logs)
        data[name] = truths, 1.0, 0
    seen, shares = np.full(linear.network.first_gate, UNKNOWN), np.zeros(linear.network.first_gate)
    kinds = np.zeros_like(seen)
    for name in linear.grounding.literals.keys() & data:
        atoms = linear.grounding.literals[name] >> 1
        seen[atoms], shares[atoms], kinds[atoms] = data[name]
    seen[0] = 1
    return Opening(linear, seen, shares * (seen != UNKNOWN), kinds, whole != training.predicted)


def _reopened(
    numbering: Numbering, name: str, sample: _Sample
) -> tuple[Columns, Integers, Flags, Integers]:
    """Facts with the sample unknown, and each row's truth, whether it is sampled, and its kind."""
    (listed, logs), size = numbering.facts(name), len(sample.columns[0])
    joined = list(map(np.concatenate, zip(listed, sample.columns, strict=True)))
    firsts, places = distinct_rows(joined, len(logs) + size)
    truths, is_open = np.pad(_truths(logs), (0, size))[firsts], np.zeros(len(firsts), bool)
    is_open[places[len(logs) :]] = True
    names, codes = [], []
    for kind, column in zip(numbering.problem.predicates[name].types, joined, strict=True):
        objects, own_codes = np.unique(column[firsts], return_inverse=True)
        names.append([numbering.name(kind, number) for number in objects.tolist()])
        codes.append(own_codes)
    chances = np.where(is_open | (truths == UNKNOWN), np.nan, truths)
    rows = Rows("", names, codes, chances, np.zeros_like(truths))
    unordered = np.sort(joined, axis=0) if len(joined) == 2 else joined
    kinds = distinct_rows([column[firsts] for column in unordered], len(firsts))[1]
    return Columns(name, len(names), {}, [rows]), truths, is_open, kinds
