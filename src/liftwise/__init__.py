"""Exact lifted probabilistic inference.

>>> import liftwise
>>> smokers = liftwise.load("example:smokers")
>>> answers = smokers.query("Cancer(Anna)", given="Smokes(Bob)", domains={"person": 10**9})
>>> round(answers[0].probability, 12)
0.5
"""

from liftwise.api import Facts, Model, Options, load, parse
from liftwise.errors import InputError, LiftwiseError, UnansweredError
from liftwise.logic.results import (
    Answer,
    CountResult,
    Distribution,
    Explanation,
    LearnedFormula,
    LearnResult,
    MapResult,
    QueryResult,
    Result,
    SampleResult,
    ScoreResult,
)

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "CountResult",
    "Distribution",
    "Explanation",
    "Facts",
    "InputError",
    "LearnResult",
    "LearnedFormula",
    "LiftwiseError",
    "MapResult",
    "Model",
    "Options",
    "QueryResult",
    "Result",
    "SampleResult",
    "ScoreResult",
    "UnansweredError",
    "load",
    "parse",
]
