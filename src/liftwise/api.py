"""The public verbs. docs/api.md has examples."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict, Unpack

from liftwise import examples
from liftwise.errors import InputError, Source
from liftwise.formats.evidence import Facts, read_evidence
from liftwise.formats.files import read_text
from liftwise.formats.questions import read_conditions, read_queries
from liftwise.formats.registry import READERS, format_of, reader_for
from liftwise.limits import (
    DEFAULT_ACCURACY,
    DEFAULT_MEGABYTES,
    DEFAULT_SECONDS,
    MAX_ANSWERS,
    MAX_MODEL_BYTES,
    Budget,
    Progress,
    rare_collections,
)
from liftwise.logic import model as logic
from liftwise.logic.formulas import Atom
from liftwise.logic.problem import Problem, pose
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import CountResult, Explanation, MapResult, QueryResult, SampleResult
from liftwise.planner import METHODS, Planner

__all__ = ["FORMATS", "METHODS", "Facts", "Model", "Options", "load", "parse"]

FORMATS = tuple(READERS)
FilePath: TypeAlias = str | os.PathLike[str]
EvidenceItem: TypeAlias = FilePath | Facts | Mapping[str, object]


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


class Model:
    """A model that has been read and checked. Make one with `load` or `parse`."""

    def __init__(self, definition: logic.Model) -> None:
        self._definition = definition

    @rare_collections()
    def count(self, *, exact: bool = False, **options: Unpack[Options]) -> CountResult:
        """The weighted model count under the evidence; with `exact`, as a fraction too."""
        planner, problem = self._pose([], exact, options)
        return planner.count(problem)

    @rare_collections()
    def query(self, *queries: str, exact: bool = False, **options: Unpack[Options]) -> QueryResult:
        """Conditional probabilities. A query is predicate names, an atom or a formula."""
        asked = self._queries(queries)
        if not asked:
            example = next(iter(self._definition.predicates), "Smokes")
            raise InputError("there is nothing to ask", fix=f"Give a query, as in -q {example}.")
        planner, problem = self._pose(asked, exact, options)
        return planner.query(problem, asked)

    @rare_collections()
    def sample(self, *queries: str, n: int = 1, **options: Unpack[Options]) -> SampleResult:
        """`n` independent worlds. Queries are predicate names or atoms; by default, all."""
        if not 1 <= n <= MAX_ANSWERS:
            raise InputError(f"n must be from 1 to {MAX_ANSWERS:,}")
        wanted = self._atoms(queries)
        planner, problem = self._pose(wanted if queries else [], False, options)
        return planner.sample(problem, wanted, n)

    @rare_collections()
    def map(self, *queries: str, **options: Unpack[Options]) -> MapResult:
        """A most probable world over all unknown atoms. Queries choose the atoms to report."""
        wanted = self._atoms(queries)
        planner, problem = self._pose(wanted if queries else [], False, options)
        return planner.map(problem, wanted)

    @rare_collections()
    def explain(self, *queries: str, **options: Unpack[Options]) -> Explanation:
        """How the count is found. Queries matter only to which predicates are closed."""
        planner, problem = self._pose(self._queries(queries), False, options)
        return planner.explain(problem)

    def _queries(self, texts: Sequence[str]) -> list[Query]:
        return [query for text in texts for query in read_queries(text, self._definition)]

    def _atoms(self, texts: Sequence[str]) -> list[Query]:
        predicates = self._definition.predicates.values()
        queries = self._queries(texts) or [Query.of_predicate(p, p.source) for p in predicates]
        for query in queries:
            if not isinstance(query.formula, Atom):
                fix = "Give predicate names or atoms. To condition on a formula, use --given."
                raise InputError("a world is reported by its atoms", query.source, fix)
        return queries

    def _pose(
        self, queries: Sequence[Query], exact: bool, options: Options
    ) -> tuple[Planner, Problem]:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}")
        seconds = options.get("time_limit", DEFAULT_SECONDS)
        megabytes = options.get("memory_limit", DEFAULT_MEGABYTES)
        if not (seconds > 0 and megabytes > 0):
            raise InputError("the limits on time and memory must be above zero")
        budget = Budget(seconds, megabytes, options.get("progress"))
        seed, accuracy = options.get("seed"), options.get("accuracy", DEFAULT_ACCURACY)
        if (seed or 0) < 0 or not accuracy > 0:
            raise InputError("a seed must be at least 0, and the accuracy above zero")
        planner = Planner(Request(budget, options.get("method", "auto"), exact, seed, accuracy))
        model = self._definition
        texts = _listed(options.get("given", ()))
        conditions = [rule for text in texts for rule in read_conditions(text, model)]
        items = map(_located, _listed(options.get("evidence", ())))
        evidence = read_evidence(items, model, budget, model.facts)
        sizes = options.get("domains", {})
        return planner, pose(
            model, evidence.facts, conditions, queries, sizes, self._closed(options)
        )

    def _closed(self, options: Options) -> dict[str, bool]:
        closed: dict[str, bool] = {}
        for is_closed, texts in (False, options.get("open", ())), (True, options.get("closed", ())):
            source = Source("--closed" if is_closed else "--open")
            for name in ",".join(_listed(texts)).replace(",", " ").split():
                name = self._definition.predicate(name, source).name
                if closed.setdefault(name, is_closed) != is_closed:
                    raise InputError(
                        f"{name} is both open and closed", source, "Keep one of the two."
                    )
        return closed


def load(path: FilePath, format: str | None = None) -> Model:
    """Read a model file, or a bundled example such as `example:smokers`."""
    file = examples.locate(path)
    text = read_text(file, MAX_MODEL_BYTES)
    return parse(text, format or format_of(file), str(file))


def parse(text: str, format: str = "mln", name: str = "<model>") -> Model:
    """Read a model from text. `name` stands for it in messages."""
    return Model(reader_for(format)(text, name))


def _located(item: object) -> object:
    return examples.locate(item) if isinstance(item, str | os.PathLike) else item


def _listed(items: Any) -> list[Any]:
    is_one = isinstance(items, str | os.PathLike | Facts | Mapping) or hasattr(items, "columns")
    return [items] if is_one else list(items)
