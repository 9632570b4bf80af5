import pytest

from support.gitea_project import GiteaProject
from support.github import GitHubStandIn
from support.world import Clone, git


def hosted(site, clone):
    clone.api.configure("claims.retry_after", "0s")
    for scope in ("--global", "--local"):  # for later clones, and for this one's open Tracker
        clone.git("config", scope, "bd.forge", site.kind)
    clone.api.sync()
    yield site
    assert list(site.faults) == []


@pytest.fixture
def github(world, ana, monkeypatch):
    site = GitHubStandIn(world, ana)
    monkeypatch.setenv("BD_FORGE_TOKEN_127_0_0_1", site.token)
    yield from hosted(site, ana)


@pytest.fixture
def real_gitea(gitea, ana):
    yield from hosted(GiteaProject(gitea, ana), ana)


@pytest.fixture(params=["github", "real_gitea"])
def site(request):
    """Ana's remote, whose main needs an approval and the check `ci`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def bob(site, world):
    """A second clone of that remote."""
    git(world.root, "clone", "-q", "-c", "user.name=bob", site.git_url, "bob")
    return Clone(world, world.root / "bob")
