import pytest

from support.pools import Pools


@pytest.fixture
def pools(world, monkeypatch):
    made = Pools(world)
    monkeypatch.setenv("TRACE", str(made.trace))
    monkeypatch.setenv("PATH", str(world.root / "bin"), prepend=":")
    return made


@pytest.fixture
def ana(ana):
    """The first clone of a ledger that retries at once."""
    ana.api.configure("claims.retry_after", "0s")
    return ana


@pytest.fixture
def one_attempt(ana):
    ana.api.configure("claims.max_attempts", 1)
