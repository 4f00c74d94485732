"""The options that every verb takes, and the problem that they pose."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from liftwise import examples
from liftwise.errors import InputError, Source
from liftwise.formats.evidence import TABLE_SUFFIXES, Facts, read_evidence, tables_in
from liftwise.formats.questions import read_conditions
from liftwise.limits import DEFAULT_ACCURACY, DEFAULT_MEGABYTES, DEFAULT_SECONDS, Budget, Progress
from liftwise.logic import model as logic
from liftwise.logic.problem import Problem, pose
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.planner import AnyResult, Planner

FilePath: TypeAlias = str | os.PathLike[str]
EvidenceItem: TypeAlias = FilePath | Facts | Mapping[str, object]
"""A mapping gives each predicate its table: a DataFrame, an Arrow table or a path."""


class Options(TypedDict, total=False):
    """What every verb accepts. Where a list is allowed, so is a single item."""

    evidence: EvidenceItem | Iterable[EvidenceItem]
    given: str | Iterable[str]
    """Formulas to condition on."""
    domains: Mapping[str, int]
    """The sizes of types, named objects included."""
    open: str | Iterable[str]
    """Predicates whose unlisted atoms are unknown."""
    closed: str | Iterable[str]
    """Predicates whose unlisted atoms are false."""
    method: str
    seed: int | None
    """For random draws. Exact answers do not depend on it."""
    accuracy: float
    """The standard error at which a sampler stops."""
    time_limit: float
    """In seconds."""
    memory_limit: float
    """In megabytes."""
    progress: Progress | None


class Inputs:
    """Everything that one call of a verb was given, read and checked."""

    def __init__(self, model: logic.Model, options: Options, exact: bool = False) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}")
        self._model, self._options = model, options
        self.request = _request(options, exact)
        self.planner = Planner(self.request)
        texts = listed(options.get("given", ()))
        self._conditions = [rule for text in texts for rule in read_conditions(text, model)]
        self._closed = _stated_closed(model, options)
        items = map(_located, listed(options.get("evidence", ())))
        self._evidence = read_evidence(items, model, self.request.budget, model.facts)
        self.facts = self._evidence.facts
        self._notes = list(self._evidence.notes)

    def pose(
        self,
        queries: Sequence[Query] = (),
        model: logic.Model | None = None,
        facts: logic.Facts | None = None,
    ) -> Problem:
        """With a changed model or changed facts, if they are given."""
        model, facts = model or self._model, facts or self.facts
        sizes = self._options.get("domains", {})
        try:
            problem = pose(model, facts, self._conditions, queries, sizes, self._closed)
        except InputError as error:
            error.fix = "\n".join([error.fix, *(f"Note: {note}" for note in self._notes)]).strip()
            raise
        self._notes += self._evidence.doubts(problem)
        return problem

    def pose_world(self, model: logic.Model) -> Problem:
        """Closed throughout, except for orders that no evidence reveals."""
        closed = {name: not p.order or name in self.facts for name, p in model.predicates.items()}
        return self.pose(model=replace(model, closed=closed))

    def read_truth(self, truth: object, names: Sequence[str]) -> logic.Facts:
        """Its facts about these predicates, or about all."""
        items = list(map(_located, listed(truth)))
        if len(names) == 1:
            items = [{names[0]: item} if self._is_unnamed_table(item) else item for item in items]
        found = read_evidence(items, self._model, self.request.budget, {})
        self._notes += found.notes
        for name in names:
            if name not in found.facts:
                source = Source(str(truth) if isinstance(truth, str | os.PathLike) else "--truth")
                raise InputError(f"it has no atom of {name}", source, "Check -q and --truth.")
        present = (name for name in found.facts if name in self._model.predicates)
        return {name: found.facts[name] for name in names or present}

    def _is_unnamed_table(self, item: object) -> bool:
        if not isinstance(item, Path):
            return _is_frame(item)
        known = map(str.casefold, self._model.predicates)
        return item.suffix.lower() in TABLE_SUFFIXES and item.stem.casefold() not in known

    def noted(self, result: AnyResult) -> AnyResult:
        return replace(result, notes=tuple(dict.fromkeys([*self._notes, *result.notes])))


def files_read(paths: Iterable[FilePath]) -> list[Path]:
    """The files that these paths of models or evidence stand for."""
    located = map(examples.locate, paths)
    return [file for path in located for file in (tables_in(path) if path.is_dir() else [path])]


def _request(options: Options, exact: bool) -> Request:
    seconds = options.get("time_limit", DEFAULT_SECONDS)
    megabytes = options.get("memory_limit", DEFAULT_MEGABYTES)
    if not (seconds > 0 and megabytes > 0):
        raise InputError("the limits on time and memory must be above zero")
    budget = Budget(seconds, megabytes, options.get("progress"))
    seed, accuracy = options.get("seed"), options.get("accuracy", DEFAULT_ACCURACY)
    if (seed or 0) < 0 or not accuracy > 0:
        raise InputError("a seed must be at least 0, and the accuracy above zero")
    return Request(budget, options.get("method", "auto"), exact, seed, accuracy)


def _stated_closed(model: logic.Model, options: Options) -> dict[str, bool]:
    closed: dict[str, bool] = {}
    for is_closed, texts in (False, options.get("open", ())), (True, options.get("closed", ())):
        source = Source("--closed" if is_closed else "--open")
        for name in ",".join(listed(texts)).replace(",", " ").split():
            name = model.predicate(name, source).name
            if closed.setdefault(name, is_closed) != is_closed:
                raise InputError(f"{name} is both open and closed", source, "Keep one of the two.")
    return closed


def _located(item: object) -> object:
    return examples.locate(item) if isinstance(item, str | os.PathLike) else item


def _is_frame(item: object) -> bool:
    return hasattr(type(item), "columns")


def listed(items: Any) -> list[Any]:
    is_one = isinstance(items, str | os.PathLike | Facts | Mapping) or _is_frame(items)
    return [items] if is_one else list(items)
