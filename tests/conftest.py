import os
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

GIT_CONFIG = """\
[user]
    name = Tester
    email = tester@example.com
[init]
    defaultBranch = main
"""
# These tell the tests where things are, and mean nothing to bd.
KEPT = ("BD_REAL_LEDGERS", "BD_TEST_", "BD_SOAK")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home, so that no test sees or touches the user's own settings."""
    folder = tmp_path_factory.mktemp("home")
    (folder / ".gitconfig").write_text(GIT_CONFIG)
    for name in list(os.environ):
        is_setting = name.startswith(("GIT_", "BD_", "BEADS_", "XDG_")) and not name.startswith(
            KEPT
        )
        is_setting |= name.lower().endswith("_proxy")
        if is_setting or name in ("EDITOR", "VISUAL", "NO_COLOR", "PYTHONDONTWRITEBYTECODE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TZ", "UTC")
    if hasattr(time, "tzset"):
        time.tzset()
    return folder


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path)
    with made.cleanup:
        yield made


@pytest.fixture
def solo(world):
    """A repository with an empty ledger and no remote."""
    clone = world.repository("solo")
    clone.api.init("bd")
    return clone


@pytest.fixture
def ana(world):
    """The first clone of a remote with an empty ledger."""
    return world.founder()


@pytest.fixture
def bob(world, ana):
    """A second clone, in which bd has not yet run."""
    return world.clone("bob")


@pytest.fixture(scope="session")
def gitea():
    """A forge. `gitea.host(clone)` moves a clone's remote there."""
    from support import gitea  # imports the libraries for certificates

    with gitea.running() as forge:
        yield forge
