"""A clone that 0.9.0 has used carries on, and the two releases keep each other's data."""

from support.hooks import accepted, refused
from support.world import ids, sync


def test_a_clone_that_the_last_release_left_carries_on(world, ana, bob, previous):
    ana.add("held", "other")
    ana.api.sync()
    for command in (["claim", "held"], ["hooks", "install"], ["create", "Unpushed"]):
        previous.run(bob, *command)
    previous.run(bob, "--offline", "claim", "other")
    assert (bob.path / ".git/bd/index-1.sqlite").exists()
    edited = next(bob.path.glob(".ledger/issues/*/bd-held.yaml"))
    edited.write_text(edited.read_text().replace("title: held", "title: Edited by hand"))

    status = bob.json("status")
    assert sorted(ids(status["held"])) == ["held", "other"]
    assert bob.json("show", "other")[0]["claim"]["provisional"]
    assert "No issue has the id" in refused(bob, "-m", "Mend (bd-zz9zz9)")
    accepted(bob, "-m", "Mend (bd-held)")
    assert bob.bd("close", "held").err == ""
    sync(bob, ana)
    assert {it["title"] for it in ana.api.list(include_closed=True)} == {
        *("Edited by hand", "other", "Unpushed")
    }
    assert {it["status"] for it in bob.json("doctor")["checks"]} == {"ok"}
    assert previous.run(bob, "show", "held", "--json").json[0]["status"] == "closed"


def test_what_this_release_adds_survives_an_edit_and_a_merge_by_the_last(world, ana, bob, previous):
    world.neighbour("api")
    ana.api.add_peer("api", "../api.git")
    ana.api.configure("views.bugs", "--type bug")
    ana.api.configure("claims.max_attempts", 5)
    ana.add("x", scope=["src/**"])
    ana.api.escalate("x", "Which port?")
    ana.api.answer("x", "8080")
    ana.api.claim("x", branch="bd/{id}")
    ana.api.release("x", failed=True, note="It timed out")
    ana.api.escalate("x", "Which host?")
    ana.api.claim("x", branch="bd/again")
    ana.api.add_dependency("x", "external:api:api-one")
    ana.api.sync()
    previous.run(bob, "sync")
    previous.run(bob, "update", "x", "--title", "Retitled")
    previous.run(bob, "config", "set", "claims.lease", "2h")
    ana.api.update("x", scope=["lib/**"])
    ana.api.configure("views.tasks", "--type task")
    ana.api.sync()
    before, settings = ana.api.get("x"), ana.api.settings()
    previous.run(bob, "sync")
    ana.api.sync()
    after = ana.api.get("x")
    assert (after["title"], ana.api.conflicts()) == ("Retitled", [])
    for key in ("scope", "attempts", "questions", "answers", "claim", "blocked_by"):
        assert after[key] == before[key]
    assert ana.api.settings() == {**settings, "claims.lease": "2h"}
