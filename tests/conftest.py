import pytest

from liftwise.lifted.sums import choice

pytest.register_assert_rewrite("checks")


@pytest.fixture
def always_search(monkeypatch):
    """Use the bounded search even on sums so small that it would never be chosen."""
    search = choice._search
    monkeypatch.setattr(choice, "SEARCH_FROM", 0)
    monkeypatch.setattr(choice, "_search", lambda c, p, _, *rest: search(c, p, 10**9, *rest))
