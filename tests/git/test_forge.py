"""bd through a real forge, over TLS and with a token."""

import pytest

from bd.git.transport_git import GitTransport

from support.world import finish, ids, sync


@pytest.fixture
def url(ana, gitea):
    return gitea.host(ana)


def test_dulwich_carries_the_main_job(world, ana, url, monkeypatch):
    bob = world.clone("bob", url=url)
    monkeypatch.delattr(GitTransport, "_run")
    ana.add("a", "b")
    ana.bd("dep", "add", "b", "a")
    ana.bd("sync")
    assert ids(bob.json("next")) == ["a"]
    ana.bd("comment", "a", "Mind the cache")
    bob.bd("close", "a", "--claim-next")
    sync(ana, bob)
    assert ana.tip() == bob.tip() == ana.git("ls-remote", url, "ledger").split()[0]
    assert ana.api.get("b")["claim"]["actor"] == "bob"
    assert len(bob.json("comments", "a")) == 1


def test_a_race_has_one_winner(world, ana, url):
    ana.add("x")
    ana.bd("sync")
    clones = [ana, *(world.clone(name, url=url) for name in ("bob", "cat", "dan"))]
    results = [finish(process) for process in [clone.start("claim", "x") for clone in clones]]
    assert sorted(result.code for result in results) == [0, 3, 3, 3], results


def test_a_protected_branch_refuses_in_the_forges_words(ana, gitea, url):
    ana.add("x")
    gitea.protect(url, "ledger")
    assert "protected branch" in ana.bd("claim", "x", code=5).err
    assert "claim" not in ana.api.get("x")


def test_an_expired_token_is_refused_and_a_new_one_is_taken_up(ana, gitea, url):
    ana.add("x")
    ana.bd("sync")
    gitea.expire_token()
    assert "Authentication failed" in ana.bd("claim", "x", code=5).err
    gitea.sign_in()
    assert ids(ana.json("claim", "x")) == ["x"]


def test_an_unknown_authority_is_refused(ana, gitea, url):
    ana.add("x")
    ana.git("config", "--global", "--remove-section", f"http.{gitea.url}")
    assert "certificate" in ana.bd("claim", "x", code=5).err
