"""How a question is to be answered, as opposed to what it asks."""

from typing import NamedTuple

from liftwise.limits import DEFAULT_ACCURACY, Budget


class Request(NamedTuple):
    budget: Budget
    method: str = "auto"
    exact: bool = False
    """Whether numbers are wanted as fractions too."""
    seed: int | None = None
    accuracy: float = DEFAULT_ACCURACY
    """The standard error at which a sampler stops."""
