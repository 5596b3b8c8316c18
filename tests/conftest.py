import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def wide_terminal(monkeypatch):
    """Keeps each printed sentence on one line, for a test that looks for its words."""
    monkeypatch.setenv("COLUMNS", "10000")
