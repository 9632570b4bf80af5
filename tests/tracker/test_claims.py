import json
import time

import pytest

from bd import Filter
from bd.errors import ClaimHeld, ClaimLost, NothingReady, OutcomeUnknown, Refused, RevisionChanged

from support.faults import network
from support.world import Clock, finish, git, ids, sized, sync

ROUNDS = sized(sample=2, whole=20)


def race(clones, *arguments):
    """Each clone has a cache of its own, as on separate machines, so that clones take no turns."""
    processes = [
        clone.start(*arguments, env={"XDG_CACHE_HOME": str(clone.path / ".git" / "cache")})
        for clone in clones
    ]
    return [finish(process) for process in processes]


def later(clone, seconds, **options):
    return clone.tracker(clock=Clock(time.time() + seconds), **options)


@pytest.mark.sampled
@pytest.mark.parametrize("place", ["eight clones", "one checkout", "one checkout, no remote"])
@pytest.mark.slow_after(2)
def test_of_eight_claimants_exactly_one_wins(world, ana, place):
    ana.load({"id": f"bd-r{number}"} for number in range(ROUNDS))
    ana.api.sync()
    clones = [ana] * 8
    if place == "eight clones":
        clones = [world.clone(f"c{number}") for number in range(8)]
    elif place.endswith("no remote"):
        ana.git("config", "bd.remote", "none")
    for number in range(ROUNDS):
        results = race(clones, "claim", f"r{number}", "--actor", "same")
        assert sorted(result.code for result in results) == [0] + [3] * 7, results
    published = ana.path if place.endswith("no remote") else world.remote
    assert git(published, "log", "--format=%s", "ledger").count("claim bd-r") == ROUNDS


@pytest.mark.slow
def test_eight_clones_running_next_get_eight_issues(world, ana):
    ana.load({"id": f"bd-r{number}"} for number in range(8))
    ana.api.sync()
    results = race([world.clone(f"c{number}") for number in range(8)], "next", "--json")
    assert len({result.json[0]["id"] for result in results}) == 8
    ana.bd("next", code=4)


@pytest.mark.slow
def test_twenty_parallel_comments_from_two_worktrees(solo):
    solo.add("x")
    clones = [solo, solo.worktree("second")] * 10
    processes = [clone.start("comment", "x", f"number {n}") for n, clone in enumerate(clones)]
    assert [finish(process).code for process in processes] == [0] * 20
    assert len({comment["text"] for comment in solo.api.comments("x")}) == 20


def test_one_user_in_the_same_second_is_still_one_winner(ana, bob):
    ana.add("x")
    sync(ana, bob)
    first, second = (clone.tracker(actor="sam", clock=lambda: 1.8e9) for clone in (ana, bob))
    assert first.claim("x")[0]["claim"]["lock"] == "remote"
    with pytest.raises(ClaimHeld):
        second.claim("x")
    assert bob.tip() == ana.tip()  # the losing claim is in no history


def test_a_claim_that_looks_taken_may_have_been_released(ana, bob):
    ana.add("x")
    ana.api.claim("x")
    bob.api.sync()
    ana.api.release("x", note="The parser is done")
    taken = bob.bd("claim", "x").out
    assert "Handoff from ana" in taken
    assert "The parser is done" in taken
    assert bob.api.get("x")["claim"]["token"] == 2


def test_only_an_explicit_worker_may_repeat_its_claim(ana):
    ana.add("x", "y")
    ana.bd("claim", "x")
    ana.bd("claim", "x", code=3)
    first = ana.json("claim", "y", "--worker", "w1")
    assert (
        ana.json("update", "y", "--status", "in_progress", "--worker", "w1")[0]["revision"]
        == first[0]["revision"]
    )
    ana.bd("claim", "y", "--worker", "w2", code=3)


def test_what_cannot_be_claimed(solo):
    solo.add("blocker", "done")
    solo.add("waiter", blocked_by=["blocker"])
    solo.add("theirs", assignee="mira")
    solo.api.close("done")
    before = solo.tip()
    assert "blocked by bd-blocker" in solo.bd("claim", "waiter", code=1).err
    assert "closed" in solo.bd("claim", "done", code=1).err
    assert "assigned to mira" in solo.bd("claim", "blocker", "theirs", code=3).err
    assert solo.tip() == before


def test_a_takeover_is_on_record_and_the_former_holder_is_refused(ana, bob):
    ana.add("x")
    ana.api.claim("x", lease="30m")
    with pytest.raises(ClaimHeld):
        later(bob, 1830).claim("x")  # within the allowance for skew
    rival = later(bob, 1900)
    assert [(row["id"], row["stale_reason"]) for row in rival.stale(expired_only=True)] == [
        ("bd-x", "lease_expired")
    ]
    with pytest.raises(NothingReady):
        rival.next()
    assert rival.next(include_expired=True)[0]["claim"]["token"] == 2
    assert "bob holds it" in ana.bd("close", "x", code=3).err
    ana.bd("renew", "x", code=3)
    assert ana.api.history("x")[-1]["events"][0]["from_actor"] == "ana"
    rival.close("x")
    ana.api.sync()
    ana.bd("close", "x", code=3)


def test_an_expired_lease_changes_nothing_until_someone_acts(solo):
    solo.add("x", "y")
    solo.api.claim("x", "y", lease="1m")
    holder = later(solo, 600)
    assert holder.claim("x")[0]["claim"]["token"] == 1  # retaking one's own renews it
    assert ids(holder.stale(expired_only=True)) == ["y"]
    assert ids(later(solo, 600, actor="mira").reclaim(release=True)) == ["y"]
    assert ids(solo.api.ready()) == ["y"]


def test_renew_keeps_the_length_of_the_lease(ana):
    ana.add("x")
    first = ana.api.claim("x", lease="10m")[0]["claim"]
    renewed = later(ana, 300).renew()[0]["claim"]
    assert (renewed["lease_seconds"], renewed["token"]) == (600, 1)
    assert renewed["expires_at"] > first["expires_at"]
    assert ana.api.sync_state()["unpushed"] == 0


def test_who_may_end_a_claim(solo):
    other = solo.worktree("other")
    solo.add("plain", "named", "lost", "forced")
    solo.api.claim("plain", "forced")
    solo.tracker(worker="w1").claim("named")
    other.api.claim("lost", lease="1s")
    later(solo, 5).claim("lost")
    other.bd("close", "plain")
    other.bd("close", "named", code=3)
    other.bd("release", "lost", code=3)
    for change in (["--status", "open"], ["--assignee", "mira"], ["--defer", "+1d"]):
        other.bd("update", "forced", *change, "--actor", "mira", code=3)
    other.bd("comment", "forced", "Comments are open to all", "--actor", "mira")
    other.bd("close", "forced", "--actor", "mira", "--force")
    assert [event["type"] for event in solo.api.get("forced")["events"]] == ["claim", "forced"]


def test_release_and_reassignment_end_the_claim(solo):
    solo.add("x", "y")
    solo.api.claim("x", "y")
    [released], [given] = solo.api.update("x", status="todo"), solo.api.update("y", assignee="mira")
    assert not released.keys() & {"claim", "assignee"}
    assert (given["status"], given["assignee"], "claim" in given) == ("open", "mira", False)


def test_an_offline_claim_is_provisional_until_it_is_published(ana):
    ana.add("x")
    ana.api.sync()
    assert "provisional" in ana.bd("claim", "x", "--offline").out
    assert ana.json("show", "x")[0]["claim"]["provisional"]
    ana.api.sync()
    assert not ana.api.get("x")["claim"]["provisional"]


@pytest.mark.parametrize("command", [["sync"], ["close", "x"], ["comment", "x", "Hello"]])
@pytest.mark.parametrize("merged_by_sibling", [True, False])
def test_the_loser_of_an_offline_claim_is_told_once(ana, bob, command, merged_by_sibling):
    ana.add("x")
    sync(ana, bob)
    bob.bd("claim", "x", "--offline")
    ana.api.claim("x")
    if merged_by_sibling or command[0] == "comment":
        bob.worktree("sibling").bd("sync")
    assert json.loads(bob.bd(*command, "--json", code=3).err)["code"] == "claim_lost"
    bob.bd("sync")
    assert bob.api.get("x")["claim"]["actor"] == "ana"


def test_a_ledger_that_was_never_shared_locks_locally_and_says_so(world):
    git(world.root, "init", "-q", "--bare", world.remote)
    ana = world.clone("ana")
    ana.api.init("bd")
    ana.add("x")
    assert "The lock is local" in ana.bd("claim", "x").out
    assert git(world.remote, "for-each-ref") == ""


def test_a_ledger_shared_from_elsewhere_is_found_before_claiming(world):
    git(world.root, "init", "-q", "--bare", world.remote)
    ana, bob = world.clone("ana"), world.clone("bob")
    for clone in (ana, bob):
        clone.api.init("bd")
        clone.load([{"id": "bd-x"}])
    ana.api.sync()
    ana.api.claim("x")
    bob.bd("claim", "x", code=3)


def test_without_the_remote_a_claim_fails_and_a_close_is_kept(world, ana):
    ana.add("x", "y")
    ana.api.claim("x")
    away = world.remote.rename(world.root / "away")
    assert "--offline" in ana.bd("claim", "y", code=5).err
    assert "kept here" in ana.bd("close", "x").err
    away.rename(world.remote)
    assert ana.api.sync()["outgoing"] == ["bd-x"]
    assert ids(ana.api.ready()) == ["y"]


def test_only_sync_makes_the_remote_branch_again(world, ana):
    ana.add("x")
    git(world.remote, "update-ref", "-d", "refs/heads/ledger")
    assert "bd sync" in ana.bd("claim", "x", code=5).err
    assert "ledger" not in git(world.remote, "for-each-ref")


@pytest.mark.parametrize("lands", [True, False])
def test_after_a_lost_reply_the_claimant_finds_out(world, ana, lands):
    ana.add("x", "y")
    with network(lands=lands):
        assert ids(ana.api.next()) == ["x"]
    assert git(world.remote, "log", "--format=%s", "ledger").count("claim") == 1


@pytest.mark.parametrize("lands", [True, False])
@pytest.mark.parametrize("retry", [["claim", "x"], ["next"]])
def test_after_an_unknown_outcome_the_retry_gets_the_same_issue(ana, lands, retry):
    ana.add("x", "y")
    with network(lands=lands, then_unreachable=True), pytest.raises(OutcomeUnknown):
        ana.api.next()
    assert ids(ana.json(*retry)) == ids(ana.api.held()) == ["x"]
    ana.bd("claim", "x", code=3)  # it is handed over only once


def test_another_worker_cannot_adopt_a_claim(ana):
    ana.add("x")
    with network(lands=True, then_unreachable=True), pytest.raises(OutcomeUnknown):
        ana.tracker(worker="w1").claim("x")
    ana.bd("claim", "x", "--worker", "w2", code=3)


def test_a_close_whose_reply_is_lost_merges_with_itself(ana):
    ana.add("x")
    ana.api.claim("x")
    with network(lands=True, then_unreachable=True):
        ana.api.release("x", note="Once")
    assert ana.api.sync()["pushed"] == 0
    assert len(ana.api.comments("x")) == 1


def test_next_claims_several_in_one_push_and_passes_over_what_is_not_its_own(world, ana):
    ana.add("a", "b", "c", "d")
    ana.api.update("a", assignee="mira")
    ana.api.escalate("b", "Which provider?")
    ana.api.sync()
    before = ana.tip()
    assert ids(ana.json("next", "--count", "5")) == ["c", "d"]
    assert git(world.remote, "rev-parse", "ledger~1") == before
    assert ids(ana.api.next(Filter(labels=["needs-human"]))) == ["b"]


def test_next_waits_until_work_appears(ana, bob):
    ana.add("first")
    ana.add("then", blocked_by=["first"])
    ana.api.claim("first")
    assert "1 blocked, 1 claimed" in bob.bd("next", "--wait", "0.2s", code=4).err
    waiting = bob.start("next", "--wait", "--json")
    ana.api.close("first")
    assert ids(finish(waiting).json) == ["then"]


def test_an_imported_issue_in_progress_holds_no_lease(solo):
    solo.load([{"id": "bd-x", "status": "in_progress", "assignee": "mira"}])
    assert "claim" not in solo.api.get("x")
    solo.bd("claim", "x", code=3)
    assert solo.api.reclaim("x")[0]["claim"]["actor"] == "solo"


def test_an_expected_revision_is_checked_against_the_remote(ana, bob):
    ana.add("x", "other")
    sync(ana, bob)
    revision = bob.api.get("x")["revision"]
    ana.api.update("other", priority=0)
    ana.api.sync()
    [receipt] = bob.api.update("x", priority=1, expected_revision=revision)
    assert receipt["before_sha256"] == revision.partition(":")[2]
    assert receipt["revision"] == f"{bob.tip()}:{receipt['after_sha256']}"
    with pytest.raises(RevisionChanged, match="bob changed priority") as refusal:
        ana.api.update("x", priority=3, expected_revision=revision)
    assert receipt["before_sha256"] in refusal.value.message
    assert receipt["after_sha256"] in refusal.value.message
    ana.api.update("x", priority=3, expected_revision=receipt["after_sha256"])


def test_resolve_cannot_end_or_give_back_a_claim(ana, bob):
    ana.add("x", "y")
    sync(ana, bob)
    ana.api.claim("x", "y")
    bob.api.close("x")
    bob.tracker(offline=True).claim("y")
    with pytest.raises(ClaimLost):
        bob.api.sync()
    with pytest.raises(ClaimHeld):
        bob.api.resolve("x", take="other")
    with pytest.raises(Refused):
        bob.api.resolve("y", take="other")


def test_whoever_claimed_offline_for_another_hears_of_the_loss(ana, bob):
    ana.add("x")
    sync(ana, bob)
    bob.bd("--offline", "update", "x", "--status", "in_progress", "--assignee", "agent")
    ana.api.claim("x")
    bob.bd("sync", code=3)


def test_an_escalation_is_pushed_at_once(world, ana):
    ana.add("x")
    ana.api.sync()
    ana.api.escalate("x", "Which provider?")
    assert ana.api.sync_state()["unpushed"] == 0
