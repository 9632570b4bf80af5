"""Work that waits for another repository."""

import shutil

import pytest

from bd import Filter
from bd.errors import NothingReady

from support import servers
from support.world import PATIENCE, git, ids, stored_text, sync


@pytest.fixture
def api(world, ana):
    """Another repository beside ana's remote, with two issues. Ana's issue waits for one."""
    clone = world.neighbour("api")
    clone.api.create("Build the endpoint", issue_id="api-one", priority=1)
    clone.api.create("Write the spec", issue_id="api-two", priority=3)
    clone.api.sync()
    ana.add("x", "y")
    ana.bd("peer", "add", "api", "../api.git")
    ana.bd("dep", "add", "x", "api-one")
    ana.api.sync()
    return clone


def test_an_edge_blocks_until_the_peers_issue_is_closed_and_while_that_is_unknown(ana, api, bob):
    assert [it["depends_on_id"] for it in ana.api.edges("x")] == ["external:api:api-one"]
    api.api.close("one")
    api.api.sync()
    for clone in (ana, bob):
        assert ids(clone.json("ready")) == ["y"]
    assert "has not fetched api" in bob.bd("deps", "x").out
    for clone in (ana, bob):
        clone.bd("sync")
        assert ids(clone.json("ready")) == ["x", "y"]
    api.api.reopen("one")
    sync(api)
    sync(ana)
    assert ids(ana.api.ready()) == ["y"]


@pytest.mark.parametrize("command", [["claim", "x"], ["update", "x", "--claim"], ["next"]])
def test_a_claim_fetches_the_peers_that_its_issue_waits_for(ana, api, command):
    ana.api.close("y")
    api.api.close("one")
    sync(api)
    sync(ana)
    api.api.reopen("one")
    sync(api)
    assert ids(ana.api.ready()) == ["x"]
    assert ana.bd(*command, code=None).code != 0
    assert "claim" not in ana.api.get("x")


def test_a_peer_is_fetched_where_git_rewrites_urls(world, ana, api):
    ana.git("config", "--global", f"url.{world.root}/.insteadOf", "https://example.com/")
    ana.bd("dep", "remove", "x", "api-one")
    ana.bd("peer", "remove", "api")
    ana.bd("peer", "add", "api", "https://example.com/api.git")
    ana.bd("peer", "trust", "api")
    ana.bd("dep", "add", "x", "api-one")
    api.api.close("one")
    sync(api)
    assert ana.bd("sync").err == ""
    assert ids(ana.json("ready")) == ["x", "y"]


def test_every_explanation_has_the_title_the_holder_and_the_age(ana, api):
    api.api.claim("one")
    ana.api.sync()
    for command in (["show", "x"], ["deps", "x"], ["blocked"], ["graph"], ["dep", "tree", "x"]):
        text = ana.bd(*command).out
        assert "Build the endpoint" in text, command
        assert "in_progress in api, held by api, as of" in text, command
    assert "api-one" in ana.bd("graph", "--format", "dot").out
    assert ana.json("count")["count"] == ana.json("info")["issue_count"] == 2
    assert ana.json("stats")["summary"]["total_issues"] == len(ana.json("list", "--all")) == 2
    assert {it["status"] for it in ana.json("doctor")["checks"]} == {"ok"}
    assert ids(ana.json("order")) == ["y", "x"]


def test_a_peer_is_read_and_never_written(world, ana, api):
    refs = git(world.root / "api.git", "for-each-ref")
    assert ana.json("show", "api-two")[0]["peer"]["name"] == "api"
    assert "Write the spec" in ana.bd("show", "external:api:api-two").out
    assert "only reads a peer" in ana.bd("close", "api-two", code=1).err
    ana.bd("close", "external:api:api-one", code=1)
    assert ids(ana.json("list", "--peers")) == ["api-one", "y", "x", "api-two"]
    assert ids(ana.api.ready(peers=True, limit=1, offset=1)) == ["y"]
    assert ana.api.ready(peers=True, limit=1).total == 3
    assert ids(ana.api.list(Filter(ids=["api-two"]), peers=True)) == ["api-two"]
    assert git(world.root / "api.git", "for-each-ref") == refs
    assert ana.git("cat-file", "-e", api.tip(), check=False).returncode


def test_a_peer_out_of_reach_is_a_warning_and_its_news_stands(world, ana, api):
    api.api.close("one")
    sync(api)
    sync(ana)
    shutil.rmtree(world.root / "api.git")
    assert "last known state stands" in ana.bd("sync").err
    ana.api.disconnect()
    next(ana.path.glob(".git/bd/index-*.sqlite")).unlink()
    assert ids(ana.json("ready")) == ["x", "y"]


def test_waiting_for_work_fetches_the_peer(ana, api):
    ana.api.close("y")
    api.api.close("one")
    api.api.sync()
    with pytest.raises(NothingReady):
        ana.api.next()
    assert ids(ana.api.next(wait=PATIENCE)) == ["x"]


def test_a_cycle_across_repositories_is_named(ana, api):
    api.bd("peer", "add", "web", "../remote.git")
    assert "cycle" in api.bd("dep", "add", "one", "bd-x").err
    api.api.sync()
    cycle = "bd-x → external:api:api-one → bd-x"
    assert cycle in ana.bd("sync").err
    assert cycle in ana.bd("doctor", code=1).out
    assert ids(ana.json("ready", "--peers")) == ["y", "api-two"]
    ana.bd("dep", "remove", "x", "api-one")
    ana.bd("close", "x")
    assert "api-one" in ids(ana.json("ready", "--peers"))


def test_an_edge_into_no_declared_peer_blocks_nothing_and_says_so(ana, api):
    assert "blocks nothing" in ana.bd("dep", "add", "y", "external:db:db-1").err
    assert "external:db:db-1" in ana.bd("doctor").out
    assert "external:api:api-one" in ana.bd("peer", "remove", "api").err
    assert ids(ana.json("ready")) == ["x", "y"]
    assert not list(ana.path.glob(".git/bd/peers/*"))


def test_another_address_needs_trust_and_gets_no_token_of_the_remote(world, ana, api, bob):
    server = world.cleanup.enter_context(servers.http_backend(world.root / "api.git"))
    ana.bd("peer", "add", "api", server.url)
    ana.bd("sync")
    for scope in ("--local", "--global"):
        bob.git("config", scope, "http.extraHeader", f"Authorization: {servers.AUTHORIZATION}")
    assert "bd peer trust api" in bob.bd("sync").err
    assert server.requests == []
    assert "Cannot fetch the peer api" in bob.bd("peer", "trust", "api").err
    bob.git("config", f"credential.{server.url}.helper", servers.HELPER)
    bob.bd("sync")
    assert bob.json("show", "api-one")[0]["title"] == "Build the endpoint"
    ana.bd("peer", "add", "api", server.url.replace("api.git", "remote.git"))
    ana.bd("sync")
    assert "bd peer trust api" in bob.bd("sync").err


def test_a_sync_without_news_is_one_request_for_a_peer(world, ana, api):
    url = (server := world.cleanup.enter_context(servers.http_backend(world.remote))).url
    ana.git(
        "remote", "set-url", "origin", url.replace("//", f"//{servers.USER}:{servers.PASSWORD}@")
    )
    ana.run("sync")
    server.requests.clear()
    ana.run("sync")
    assert [path for _, _, path in server.requests if "api" in path] == ["/api.git/git-upload-pack"]
    assert servers.PASSWORD.encode() not in stored_text(ana.path)


def test_a_peers_redaction_leaves_no_copy_here(ana, api):
    api.api.comment("one", "The key is hunter2hunter2")
    sync(api)
    sync(ana)
    api.api.redact("hunter2hunter2", apply=True)
    sync(ana)
    [folder] = ana.path.glob(".git/bd/peers/*")
    assert b"hunter2" not in stored_text(folder) + stored_text(ana.path)
    assert "REDACTED" in ana.bd("show", "api-one").out.upper()


def test_a_duplicate_hands_on_its_wait_for_a_peer(ana, api):
    ana.api.close_as_duplicate("x", of="y")
    assert ana.api.get("y")["blocked_by"] == ["external:api:api-one"]


def test_sync_names_what_a_peers_news_has_freed(ana, api):
    assert ana.api.sync()["unblocked"] == []
    api.api.close("one")
    api.api.sync()
    assert ids(ana.api.sync()["unblocked"]) == ["x"]
    assert ana.api.sync()["unblocked"] == []


def test_a_changed_address_and_a_missing_peer_are_named(ana, api):
    assert "was ../api.git" in ana.bd("peer", "add", "api", "../other.git").err
    assert "bd peer add" in ana.bd("dep", "add", "y", "web-k7m2xq", code=1).err
