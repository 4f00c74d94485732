"""The public verbs. docs/api.md has examples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

from liftwise import examples
from liftwise.errors import InputError
from liftwise.formats.evidence import Facts
from liftwise.formats.files import Document, read_text
from liftwise.formats.questions import read_queries
from liftwise.formats.registry import READERS, format_of, reader_for
from liftwise.formats.results import ALCHEMY_FORMATS, TABLE_FORMATS, encode_result
from liftwise.lessons import OBJECTIVES, Lesson, Worlds, cross_validate, learn_from
from liftwise.limits import MAX_ANSWERS, MAX_MODEL_BYTES, rare_collections
from liftwise.logic import model as logic
from liftwise.logic.formulas import Atom, calls_in, variables_in
from liftwise.logic.queries import Query
from liftwise.logic.results import (
    CountResult,
    Explanation,
    LearnResult,
    MapResult,
    QueryResult,
    SampleResult,
    ScoreResult,
)
from liftwise.logic.tabular import Signatures
from liftwise.options import FilePath, Inputs, Options, files_read, listed
from liftwise.planner import METHODS
from liftwise.scoring import pose_for_truth, score_predictions, score_world

__all__ = [
    "ALCHEMY_FORMATS",
    "FORMATS",
    "METHODS",
    "OBJECTIVES",
    "TABLE_FORMATS",
    "Facts",
    "Model",
    "Options",
    "encode_result",
    "files_read",
    "load",
    "parse",
]

FORMATS = tuple(READERS)


class Model:
    """A model that has been read and checked. Make one with `load` or `parse`."""

    def __init__(self, definition: logic.Model) -> None:
        self._definition = definition

    @property
    def sources(self) -> set[str]:
        """The names of the files that its statements come from, included ones too."""
        model = self._definition
        parts: list[logic.Type | logic.Predicate | logic.Function] = [
            *model.types.values(),
            *model.predicates.values(),
            *model.functions.values(),
        ]
        return {part.source.name for part in parts} | {rule.source.name for rule in model.rules}

    @rare_collections()
    def count(self, *, exact: bool = False, **options: Unpack[Options]) -> CountResult:
        """The weighted model count under the evidence; with `exact`, as a fraction too."""
        inputs = Inputs(self._definition, options, exact)
        return inputs.noted(inputs.planner.count(inputs.pose()))

    @rare_collections()
    def query(self, *queries: str, exact: bool = False, **options: Unpack[Options]) -> QueryResult:
        """Conditional probabilities. A query is predicate names, an atom or a formula."""
        asked = self._queries(queries)
        if not asked:
            example = next(iter(self._definition.predicates), "Smokes")
            raise InputError("there is nothing to ask", fix=f"Give a query, as in -q {example}.")
        inputs = Inputs(self._definition, options, exact)
        problem = inputs.pose(asked)
        result = inputs.planner.query(problem, problem.queries)
        return inputs.noted(replace(result, signatures=self._signatures(problem.queries)))

    @rare_collections()
    def sample(self, *queries: str, n: int = 1, **options: Unpack[Options]) -> SampleResult:
        """`n` independent worlds. Queries are predicate names or atoms; by default, all."""
        if not 1 <= n <= MAX_ANSWERS:
            raise InputError(f"n must be from 1 to {MAX_ANSWERS:,}")
        wanted, inputs = self._atoms(queries), Inputs(self._definition, options)
        problem = inputs.pose(wanted if queries else [])
        result = inputs.planner.sample(problem, problem.queries or wanted, n)
        return inputs.noted(replace(result, signatures=self._signatures(wanted)))

    @rare_collections()
    def map(self, *queries: str, **options: Unpack[Options]) -> MapResult:
        """A most probable world over all unknown atoms. Queries choose the atoms to report."""
        wanted, inputs = self._atoms(queries), Inputs(self._definition, options)
        problem = inputs.pose(wanted if queries else [])
        result = inputs.planner.map(problem, problem.queries or wanted)
        return inputs.noted(replace(result, signatures=self._signatures(wanted)))

    @rare_collections()
    def score(self, *queries: str, truth: object = None, **options: Unpack[Options]) -> ScoreResult:
        """The log-likelihood of the evidence as a whole world, or how well it predicts `truth`.

        `truth` takes the forms of evidence. Queries name the predicates to predict; by default,
        all that `truth` has.
        """
        model = self._definition
        if truth is None and (queries or not options.get("evidence")):
            fix = "Give a whole world with -e alone, or the atoms to predict with --truth."
            raise InputError("there is nothing to score", fix=fix)
        names = self._names(queries, "score")
        inputs = Inputs(model, options)
        if truth is None:
            return inputs.noted(score_world(inputs.planner, inputs.pose_world(model), model))
        actual = inputs.read_truth(truth, names)
        asked = [Query.of_predicate(p, p.source) for p in map(model.predicates.__getitem__, actual)]
        problem = pose_for_truth(partial(inputs.pose, asked), model, inputs.facts, actual)
        return inputs.noted(score_predictions(inputs.planner, problem, actual))

    @rare_collections()
    def learn(
        self,
        worlds: Worlds,
        *queries: str,
        objective: str = "auto",
        structure: bool = False,
        prior: float | None = None,
        **options: Unpack[Options],
    ) -> LearnResult:
        """Weights, and with `structure` formulas too. `parse(result.text)` is the learned model.

        Each of `worlds` takes the forms of evidence. Queries name the predicates to predict.
        `prior` is the standard deviation of the Gaussian prior on each weight.
        """
        plan = Lesson(self._names(queries, "learn"), objective, structure, prior)
        return learn_from(self._definition, listed(worlds), plan, options)

    def cross_validate(
        self,
        worlds: Worlds,
        *queries: str,
        objective: str = "auto",
        structure: bool = False,
        prior: float | None = None,
        **options: Unpack[Options],
    ) -> ScoreResult:
        """Score each world under what is learned from the others. Limits hold for each fold."""
        plan = Lesson(self._names(queries, "score"), objective, structure, prior)
        return cross_validate(self._definition, listed(worlds), plan, options)

    @rare_collections()
    def explain(self, *queries: str, **options: Unpack[Options]) -> Explanation:
        """How the count is found. Queries matter only to which predicates are closed."""
        asked, inputs = self._queries(queries), Inputs(self._definition, options)
        return inputs.noted(inputs.planner.explain(inputs.pose(asked)))

    def _queries(self, texts: Sequence[str]) -> list[Query]:
        return [query for text in texts for query in read_queries(text, self._definition)]

    def _names(self, texts: Sequence[str], verb: str) -> list[str]:
        queries = self._queries(texts)
        names = list(self._signatures(queries))
        for query in queries:
            is_name = query.by_name or query.source.text.casefold() in map(str.casefold, names)
            if not (names and is_name):
                fix = "Name whole predicates, as in -q Smokes,Cancer."
                raise InputError(f"{verb} takes the names of predicates", query.source, fix)
        return names

    def _atoms(self, texts: Sequence[str]) -> list[Query]:
        predicates = self._definition.predicates.values()
        queries = self._queries(texts) or [Query.of_predicate(p, p.source) for p in predicates]
        for query in queries:
            if not isinstance(query.formula, Atom) or variables_in(calls_in(query.formula)):
                fix = "Give predicate names or atoms. To condition on a formula, use --given."
                raise InputError("a world is reported by its atoms", query.source, fix)
        return queries

    def _signatures(self, queries: Sequence[Query]) -> Signatures:
        """Empty unless every query is an atom of one of the model's own predicates."""
        names = [query.formula.predicate for query in queries if isinstance(query.formula, Atom)]
        if len(names) < len(queries) or not self._definition.predicates.keys() >= set(names):
            return {}
        return {name: self._definition.predicates[name].types for name in names}


def load(path: FilePath, format: str | None = None) -> Model:
    """Read a model file, or a bundled example such as `example:smokers`."""
    file = examples.locate(path)
    text = read_text(file, MAX_MODEL_BYTES)
    return Model(reader_for(format or format_of(file))(Document(text, str(file), file)))


def parse(text: str, format: str = "mln", name: str = "<model>") -> Model:
    """Read a model from text. `name` stands for it in messages."""
    return Model(reader_for(format)(Document(text, name)))
