"""What a release stored opens, whole. Fixtures are added by make.py, and are never changed."""

import gzip
import json
import re
import subprocess
import time
from pathlib import Path

import pytest
from dulwich.repo import Repo
from released import make

from bd import Filter
from bd.formats import documents, layout

from support.hooks import accepted, refused
from support.world import Clone, git, ids, stored_text

HERE = Path(__file__).parent
RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in HERE.glob("*.tar.xz"))


class Release:
    """The repositories that one release left, and what it said about them."""

    def __init__(self, world, version):
        make.unpack(HERE / f"{version}.tar.xz", world.root)
        self.said = json.loads(gzip.decompress((HERE / f"{version}.json.gz").read_bytes()))
        self.now = self.said["now"]
        self.bob = Clone(world, world.root / "bob")

    def tracker(self, clone, **options):
        """A tracker whose clock stands at the time when the fixture's leases were live."""
        return clone.tracker(clock=lambda: self.now, **options)

    def differences(self, clone, name):
        found = make.observe(clone.path, self.now, clone.heard)
        changed = missing(self.said[name], json.loads(json.dumps(found)))
        return [it for it in changed if not self._waits_for_person(name, *it)]

    def _waits_for_person(self, name, path, old, new):
        """Up to 0.10.0, an issue with an open question had the derived state `ready`."""
        match = re.fullmatch(r"/issues/([^/]+)/state", path)
        is_asked = match and "questions" in self.said[name]["issues"][match[1]]
        return bool(is_asked) and (old, new) == ("ready", "open")


def missing(old, new, path=""):
    """Each value of `old` that `new` lacks or has otherwise. A mapping may gain keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from missing(value, new.get(key), f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from missing(*pair, f"{path}/{at}")
    elif old != new:
        yield path, old, new


@pytest.fixture
def open_release(world, monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("the fixtures were made on POSIX, in a time zone of their own")
    monkeypatch.setenv("TZ", make.ZONE)
    time.tzset()
    return lambda version: Release(world, version)


@pytest.fixture(params=RELEASES)
def release(request, open_release):
    return open_release(request.param)


def test_a_ledger_opens_whole_in_a_fresh_clone(world, release):
    clone = world.clone("fresh")
    assert release.differences(clone, "fresh") == []
    assert (clone.heard.warnings, clone.tip()) == ([], git(world.remote, "rev-parse", "ledger"))


def test_a_used_clone_opens_whole(release):
    # The hand edit is committed at the first look, so each look gives that commit another id.
    found = release.differences(release.bob, "bob")
    assert [it for it in found if not re.search(r"edited/(1/)?(commit|revision)$", it[0])] == []


def test_a_used_clone_carries_on(world, release):
    bob, tracker = release.bob, release.tracker(release.bob)
    assert sorted(ids(tracker.held())) == ["held", "offline"]
    assert tracker.get("offline")["claim"]["provisional"]
    assert [it["subject"] for it in tracker.commits("held")] == ["Write held"]
    tracker.close("held")
    tracker.sync()
    assert not tracker.get("offline")["claim"]["provisional"]

    there = release.tracker(world.clone("fresh"))
    assert there.get("held")["status"] == "closed"
    assert there.get("offline")["claim"]["worker"] == tracker.identity.worker
    assert there.get("edited")["title"] == "Edited by hand"
    assert there.get("unpushed")["title"] == "The unpushed one"
    assert there.comments("full")[-1]["text"] == "Not yet pushed"
    there.resolve("conflict", take="other")
    assert (there.get("conflict")["title"], there.conflicts()) == ("Bob's title", [])
    there.sync()
    tracker.sync()
    faults = [it["message"] for it in tracker.doctor()["checks"] if it["status"] != "ok"]
    assert [it for it in faults if "no declared peer" not in it] == []  # 0.9.0 had no peers

    assert "No issue has the id" in refused(bob, "-m", "Mend (bd-zz9zz9)")
    assert "The hook from before ran" in accepted(bob, "-m", "Mend (bd-offline)")
    bob.bd("hooks", "uninstall")
    assert {it.name for it in (bob.path / ".git/hooks").iterdir()} == {"commit-msg"}


def test_gated_work_and_questions_carry_on(world, release):
    clone = world.clone("fresh")
    tracker = release.tracker(clone, actor="mira")
    assert tracker.get("escalated")["questions"][0]["text"] == "Which port?"
    assert tracker.get("labelled")["questions"][0]["text"] == "The labelled one"
    assert "questions" not in tracker.get("dismissed")
    tracker.answer("escalated", "8080")
    assert {"claim", "questions"}.isdisjoint(tracker.get("escalated"))

    tracker.approve(
        "planned", plan_hash=release.said["fresh"]["issues"]["bd-planned"]["plan"]["hash"]
    )
    clone.commit("Squash\n\nCloses: bd-landed")
    clone.git("push", "-q")
    tracker.sync()
    assert tracker.get("landed")["status"] == "closed"


def test_a_day_is_overdue_only_when_it_is_over(world, release):
    clone, midnight = world.clone("fresh"), time.mktime((2031, 3, 2, 0, 0, 0, 0, 0, 0))
    for release.now, overdue in ((midnight - 1, ["full"]), (midnight, ["day", "full"])):
        assert sorted(ids(release.tracker(clone).list(Filter(overdue=True)))) == overdue


def test_a_secret_is_redacted_from_the_old_index_too(open_release):
    bob = open_release("0.9.0").bob
    assert b"swordfish-pie" in (bob.path / ".git/bd/index-1.sqlite").read_bytes()
    bob.bd("sync")
    bob.bd("redact", "--force", stdin=b"swordfish-pie")
    assert b"swordfish-pie" not in stored_text(bob.path)


def test_a_redacted_ledger_stays_in_format_2(world, open_release):
    bob = open_release("0.10.0").bob
    bob.bd("config", "set", "claims.lease", "3h")
    bob.bd("sync")
    assert git(world.remote, "show", "ledger:.ledger/config.yaml").startswith("format: 2\n")


@pytest.mark.parametrize(
    "command", ["close day --not-planned", "work --in-place --max-issues 1 --parent epic -- true"]
)
def test_what_an_older_bd_would_override_raises_the_format(world, open_release, command):
    open_release("0.10.0")
    ana, mira = world.clone("ana"), world.clone("mira")
    for clone in (ana, mira):
        clone.bd("update", "day", "--parent", "epic")
        assert clone.json("info")["format"] == 2
    mira.bd("config", "set", "claims.lease", "3h")
    said = ana.bd(*command.split())
    assert "needs bd 0.11" in said.out + said.err
    for clone in (ana, mira, ana):
        clone.bd("sync")
        assert (clone.json("info")["format"], clone.api.conflicts("config")) == (3, [])
    assert ana.api.setting("claims.lease") == "3h"


def test_neither_an_undo_nor_a_redaction_lowers_the_format(world, open_release):
    open_release("0.9.0")
    ana = world.clone("ana")
    ana.bd("close", "day", "--not-planned")
    ana.bd("undo")
    assert (ana.api.get("day")["status"], ana.json("info")["format"]) == ("open", 3)
    ana.bd("sync")
    ana.bd("redact", "--force", stdin=b"swordfish-pie")
    assert ana.json("info")["format"] == 3


def test_what_pools_and_forges_stored_carries_on(world, open_release):
    tracker = open_release("0.11.0").tracker(world.clone("fresh"))
    needs = tracker.needs_you()
    assert ids(needs["stranded"]) == ["stranded"] and ids(needs["proposals"]) == ["proposed"]
    assert ["exit" in it["cause"] for it in needs["pools"]] == [True]
    assert tracker.get("accepted")["review"]["state"] == "accepted"
    assert tracker.get("pulled")["pull_request"]["state"] == "open"
    [filed] = tracker.search("Filed outside")
    assert tracker.comments(filed["id"])[0]["is_outside"] and not tracker.search("For me too")
    tracker.approve("proposed")
    assert "proposed" in ids(tracker.ready(claimable=True))


def rewritten(folder):
    """Each version of each file in the ledger: its kind, its bytes, and what bd would write."""
    listing = (
        line.partition(" ") for line in git(folder, "rev-list", "--objects", "ledger").splitlines()
    )
    files = {blob: path for blob, _, path in listing if path.endswith(".yaml")}
    with Repo(str(folder)) as repository:
        for blob, path in files.items():
            data = repository[blob.encode()].data
            yield layout.kind_of(path), data, documents.dump(documents.load(path, data))


def test_every_file_is_written_back_as_it_was(world, release):
    files = list(rewritten(world.remote))
    assert {kind for kind, _, _ in files} - {"pool"} == {"issue", "config", "memory"}
    for kind, data, again in files:
        if kind == "config":  # the order of the settings is no part of the format
            assert sorted(again.splitlines()) == sorted(data.splitlines())
        else:
            assert again == data


def test_a_ledger_of_format_1_with_odd_text_keeps_its_issues_revisions_and_bytes(world):
    clone = world.repository("old")
    stream = (HERE / "format-1.fast-export").read_bytes()  # it gives back the very same commits
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=clone.path, check=True)
    expected = json.loads((HERE / "format-1.json").read_bytes())
    assert clone.tip() == expected["tip"]
    for wanted in expected["issues"]:
        found = clone.api.get(wanted["id"])
        assert {key: found.get(key) for key in wanted} == wanted
    assert clone.api.memories() == expected["memories"]
    assert clone.api.setting("claims.lease") == "2h"
    assert (clone.heard.warnings, clone.tip()) == ([], expected["tip"])
    files = list(rewritten(clone.path))
    assert {kind for kind, _, _ in files} == {"issue", "config", "memory"}
    assert [data for _, data, again in files if again != data] == []
