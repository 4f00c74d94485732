import pytest

from liftwise.ground.exact import narrow
from liftwise.ground.grounding import rules
from liftwise.lifted.sums import choice

pytest.register_assert_rewrite("checks")


@pytest.fixture
def always_search(monkeypatch):
    """Use the bounded search even on sums so small that it would never be chosen."""
    search = choice._search
    monkeypatch.setattr(choice, "SEARCH_FROM", 0)
    monkeypatch.setattr(choice, "_search", lambda c, p, _, *rest: search(c, p, 10**9, *rest))


@pytest.fixture
def nothing_narrow(monkeypatch):
    """Treat even tiny components as too wide for elimination."""
    monkeypatch.setattr(narrow, "narrow_and_wide", lambda network, *_: (None, network))


@pytest.fixture
def always_lazy(monkeypatch):
    monkeypatch.setattr(rules, "LAZY_FROM", 0)
    monkeypatch.setattr(rules, "LAZY_GAIN", 0)
