"""Which forge a remote is on, and which token it is sent."""

import pytest

from bd.errors import BdError
from bd.forges.signing_in import connect, place_of
from bd.git.repository import Repository

from support.hooks import executable


def repository(clone, url, **settings):
    clone.git("remote", "add", "origin", url)
    for key, value in settings.items():
        clone.git("config", f"bd.{key}", value)
    return Repository(str(clone.path))


@pytest.mark.parametrize(
    ("url", "settings", "place"),
    [
        ("git@github.com:acme/shop.git", {}, ("github", "https://github.com")),
        ("ssh://git@ssh.github.com:443/acme/shop", {}, ("github", "https://github.com")),
        ("https://me:pw@codeberg.org/acme/shop/", {}, ("gitea", "https://codeberg.org")),
        (
            "http://git.test:3000/in/acme/shop.git",
            {"forge": "Gitea"},
            ("gitea", "http://git.test:3000/in"),
        ),
        ("ssh://git@git.test:2222/acme/shop", {"forge": "github"}, ("github", "https://git.test")),
        (
            "git.test:acme/shop",
            {"forge": "gitea", "forgeUrl": "https://git.test:8443/"},
            ("gitea", "https://git.test:8443"),
        ),
    ],
)
def test_the_forge_follows_from_the_remotes_address(solo, url, settings, place):
    found = place_of(repository(solo, url, **settings), "origin")
    assert (found.kind, found.site, found.repository) == (*place, "acme/shop")


@pytest.mark.parametrize(
    ("url", "settings", "cause"),
    [
        ("/srv/acme/shop.git", {"forge": "gitea"}, "not on a forge"),
        ("https://git.test/acme/shop", {}, "does not know what git.test runs"),
        ("https://git.test/acme/shop", {"forge": "gitlab"}, 'bd.forge is "gitlab"'),
        (
            "git.test:acme/shop",
            {"forge": "gitea", "forgeUrl": "https://other.test"},
            "no address on git.test",
        ),
    ],
)
def test_an_unknown_forge_is_refused_with_its_cause(solo, url, settings, cause):
    with pytest.raises(BdError, match=cause):
        place_of(repository(solo, url, **settings), "origin")


@pytest.mark.parametrize(
    ("host", "variables", "source"),
    [
        ("github.com", {"GITHUB_TOKEN": "x"}, "GITHUB_TOKEN"),
        (
            "git.test",
            {"GH_TOKEN": "x", "GH_ENTERPRISE_TOKEN": "x", "BD_FORGE_TOKEN_OTHER_TEST": "x"},
            "gh",
        ),
        ("git.test", {"GH_ENTERPRISE_TOKEN": "x", "GH_HOST": "git.test"}, "GH_ENTERPRISE_TOKEN"),
        ("git.test", {"BD_FORGE_TOKEN_GIT_TEST": "x"}, "BD_FORGE_TOKEN_GIT_TEST"),
        ("git.test", {"BD_FORGE_TOKEN_GIT__TEST": "x"}, "gh"),
        ("a-b.test", {"BD_FORGE_TOKEN_A__B_TEST": "x"}, "BD_FORGE_TOKEN_A__B_TEST"),
    ],
)
def test_a_variable_counts_only_for_its_own_host(solo, world, monkeypatch, host, variables, source):
    """Connecting sends nothing."""
    (world.root / "bin").mkdir()
    executable(world.root / "bin/gh", '#!/bin/sh\necho "${GH_ENTERPRISE_TOKEN:-own}-for-$4"\n')
    monkeypatch.setenv("PATH", str(world.root / "bin"), prepend=":")
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "GH_HOST"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    token = connect(repository(solo, f"git@{host}:acme/shop", forge="github"), "origin").token
    assert (token.source, token.secret) == (source, "own-for-git.test" if source == "gh" else "x")
