"""Learning as the API offers it: from options and worlds to a result, and cross-validation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias

from liftwise.errors import InputError, Source
from liftwise.formats.files import Document
from liftwise.formats.mln import read_mln
from liftwise.limits import DEFAULT_SECONDS, DEFAULT_STRUCTURE_SECONDS
from liftwise.logic.model import Model
from liftwise.logic.results import LearnResult, ScoreResult
from liftwise.options import EvidenceItem, Inputs, Options, listed
from liftwise.scoring import score_hidden, score_world

OBJECTIVES = ("auto", "likelihood", "pseudo", "conditional")
World: TypeAlias = EvidenceItem | Iterable[EvidenceItem]
Worlds: TypeAlias = EvidenceItem | Iterable[World]


class Lesson(NamedTuple):
    predicted: Sequence[str]
    objective: str
    structure: bool
    prior: float | None

    def checked(self) -> "Lesson":
        objective = "conditional" if self.objective == "auto" and self.predicted else self.objective
        if objective not in OBJECTIVES:
            fix = f"Choose from {', '.join(OBJECTIVES)}."
            raise InputError(f"unknown objective {objective}", fix=fix)
        if objective == "conditional" and not self.predicted:
            raise InputError("there is nothing to predict", fix="Name the predicates with -q.")
        if objective == "likelihood" and self.predicted:
            fix = "Drop -q, or say --objective conditional."
            raise InputError("the likelihood is of all the predicates", fix=fix)
        if self.structure and objective not in ("auto", "likelihood"):
            fix = "Drop -q and --objective. Then learn the weights of the result as you wish."
            raise InputError("structure is learned by the exact likelihood", fix=fix)
        if self.prior is not None and not 1e-6 <= self.prior <= 1e6:
            raise InputError("the prior's standard deviation must be from 1e-6 to 1e6")
        return self._replace(objective=objective)


def _with_world(world: World, options: Options) -> Options:
    """Any other evidence holds in every world."""
    return {**options, "evidence": [*listed(options.get("evidence", ())), *listed(world)]}


def learn_from(
    model: Model, worlds: Sequence[World], lesson: Lesson, options: Options
) -> LearnResult:
    # These load NumPy and DuckDB.
    from liftwise.learning.learner import learn
    from liftwise.learning.reports import report
    from liftwise.learning.training import prepare

    lesson = lesson.checked()
    if not worlds:
        raise InputError("there is nothing to learn from", fix="Give a world with --train.")
    if listed(options.get("given", ())) or options.get("method", "auto") != "auto":
        fix = "Write a condition as a hard rule, and choose how to learn with --objective."
        raise InputError("learning takes neither --given nor --method", fix=fix)
    if model.facts:
        source = Source(*next(iter(next(iter(model.facts.values())).values()))[1:])
        raise InputError("a model to be learned holds no facts", source, "Move them to the worlds.")
    seconds = DEFAULT_STRUCTURE_SECONDS if lesson.structure else DEFAULT_SECONDS
    inputs = [
        Inputs(model, _with_world(world, {"time_limit": seconds, **options})) for world in worlds
    ]
    posers = [one.pose_world for one in inputs]
    training = prepare(model, posers, lesson.predicted, lesson.prior or 0.0, inputs[0].request)
    result = report(*learn(training, lesson.objective, lesson.structure))
    for one in inputs:
        result = one.noted(result)
    return result


def cross_validate(
    model: Model, worlds: Sequence[World], lesson: Lesson, options: Options
) -> ScoreResult:
    if len(worlds) < 2:
        raise InputError("cross-validation needs two worlds or more", fix="Give each with --train.")
    folds = []
    for number, world in enumerate(worlds):
        result = learn_from(model, [*worlds[:number], *worlds[number + 1 :]], lesson, options)
        learned = read_mln(Document(result.text, f"<learned without world {number + 1}>"))
        inputs = Inputs(learned, _with_world(world, options))
        problem = inputs.pose_world(learned)
        if lesson.predicted:
            score = score_hidden(inputs.planner, problem, lesson.predicted)
        else:
            score = score_world(inputs.planner, problem, learned)
        notes = (
            f"world {number + 1}: {note}" for note in (*result.notes, *inputs.noted(score).notes)
        )
        folds.append(
            replace(score, notes=tuple(notes), cut_short=score.cut_short or result.cut_short)
        )
    return _together(folds)


def _together(folds: Sequence[ScoreResult]) -> ScoreResult:
    """Log-likelihoods and atoms add up. The qualities of predictions are means over the worlds."""
    totals: dict[str, Any] = {}
    for name in folds[0].figures():
        values = [value for fold in folds if (value := getattr(fold, name)) is not None]
        is_mean = name in ("auc_pr", "conditional_log_likelihood")
        totals[name] = (fmean(values) if is_mean else sum(values)) if values else None
    worst = min(folds, key=lambda fold: fold.exact)
    return ScoreResult(
        method=worst.method,
        exact=worst.exact,
        closed=worst.closed,
        cut_short=any(fold.cut_short for fold in folds),
        notes=tuple(note for fold in folds for note in fold.notes),
        folds=tuple(folds),
        **totals,
    )
