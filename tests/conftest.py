import gc
import os
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from support.pools import Pools
from support.world import PATIENCE, Clone, World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of the modules imported so far, which makes its examples depend
# on the order of the tests. It has no setting for that. Only a soak wants the variety.
if "BD_SOAK" not in os.environ:
    providers._get_local_constants = lambda: providers.Constants()

# Without the last two settings, each commit, fetch and push starts a git that finds nothing to do.
GIT_CONFIG = """\
[user]
    name = Tester
    email = tester@example.com
[init]
    defaultBranch = main
[maintenance]
    auto = false
[receive]
    autogc = false
"""
# These tell the tests where things are, and mean nothing to bd.
KEPT = ("BD_REAL_LEDGERS", "BD_TEST_", "BD_SOAK")
SLOW_FIXTURES = {"browser", "tab", "gitea"}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only in `make test-slow`")
    config.addinivalue_line("markers", "slow_after(n): all but its first n cases are slow")
    config.addinivalue_line("markers", "sampled: `make test-slow` runs it again, at its full size")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        cases[item.function] += 1
        limit = item.get_closest_marker("slow_after")
        is_surplus = limit and cases[item.function] > limit.args[0]
        if is_surplus or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    gc.freeze()  # or each full collection would walk all that pytest has imported


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More workers than cores, since tests spend a good part of their time waiting."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture
def tmp_path(tmp_path, request):
    """Emptied if the test passes. Left to pytest, the files take a minute of a later run.

    The folder itself stays, so that no later test gets the same path.
    """
    failures = request.session.testsfailed
    yield tmp_path
    if request.session.testsfailed == failures:
        for path in tmp_path.iterdir():
            shutil.rmtree(path, ignore_errors=True)


def make_home(folder, monkeypatch):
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


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home, so that no test sees or touches the user's own settings."""
    return make_home(tmp_path_factory.mktemp("home"), monkeypatch)


@pytest.fixture(autouse=True)
def deadline():
    """Fail a test that hangs, whatever it waits for. A soak may take as long as it likes."""
    if not hasattr(signal, "alarm") or "BD_SOAK" in os.environ:
        yield
        return
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("The test seems to hang"))
    signal.alarm(3 * PATIENCE)
    yield
    signal.alarm(0)


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path)
    with made.cleanup:
        yield made


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    """The folder of the repositories that `solo` and `ana` copy, which is quicker than git."""
    made = World(tmp_path_factory.mktemp("templates"))
    with pytest.MonkeyPatch.context() as monkeypatch, made.cleanup:
        make_home(tmp_path_factory.mktemp("home"), monkeypatch)
        made.repository("solo").api.init("bd")
        made.founder("ana")
    for path in list(made.root.glob("**/hooks/*.sample")):
        path.unlink()
    for path in list(made.root.glob("*/.git/bd-worker")):
        shutil.rmtree(path)  # each copy gets a worker id of its own
    return made.root


@pytest.fixture
def solo(world, templates):
    """A repository with an empty ledger and no remote."""
    return Clone(world, shutil.copytree(templates / "solo", world.root / "solo"))


@pytest.fixture
def ana(world, templates):
    """The first clone of a remote with an empty ledger."""
    shutil.copytree(templates / world.remote.name, world.remote)
    path = shutil.copytree(templates / "ana", world.root / "ana")
    # These two files hold the remote's address. Git's config doubles a backslash.
    old, new = (str(root).replace("\\", "\\\\") for root in (templates, world.root))
    for file in (path / ".git/config", path / ".git/bd/branches/ledger/sharing"):
        file.write_text(file.read_text().replace(old, new))
    return Clone(world, path)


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


@pytest.fixture
def pools(world, monkeypatch):
    made = Pools(world)
    monkeypatch.setenv("TRACE", str(made.trace))
    monkeypatch.setenv("PATH", str(world.root / "bin"), prepend=":")
    return made
