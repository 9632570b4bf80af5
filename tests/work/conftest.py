import pytest


@pytest.fixture
def ana(ana):
    """The first clone of a ledger that retries at once."""
    ana.api.configure("claims.retry_after", "0s")
    return ana


@pytest.fixture
def one_attempt(ana):
    ana.api.configure("claims.max_attempts", 1)
