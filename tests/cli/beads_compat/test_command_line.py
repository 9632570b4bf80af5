"""Command lines as beads' users, their scripts and their agents' instructions write them."""

import json
import shlex

import pytest

from bd.cli import streams

from support.world import Clone, ids


def typed(clone, line):
    return clone.json(*shlex.split(line))


@pytest.fixture
def three(solo):
    solo.add("a", priority=1, issue_type="bug", labels=["api", "ui"], assignee="mira")
    solo.add("b", labels=["api"])
    solo.add("c", priority=3, blocked_by=["a"])
    return solo


@pytest.mark.parametrize(
    "flags",
    [
        "--sandbox --no-daemon --no-auto-flush --no-auto-import --no-db",
        "--db .beads/beads.db --readonly -q --actor=robot -C .",
        "--json=false --readonly=false --sandbox=true --dolt-auto-commit off",
    ],
)
def test_global_flags_go_anywhere(three, flags):
    for line in (f"{flags} dep list c", f"dep {flags} list c", f"dep list c {flags}"):
        assert ids(typed(three, line)) == ["a"]


def test_a_switch_takes_true_or_false(three):
    three.api.close("b")
    assert ids(typed(three, "list --all=true --tree=false")) == ["a", "b", "c"]
    assert ids(typed(three, "list --all=false")) == ["a", "c"]
    assert three.bd("count", "--json=false").out == "3\n"
    assert three.bd("count", "--json=1").json["count"] == 3
    assert typed(three, "update a --gate=true")[0]["gated"]
    assert "gated" not in typed(three, "update a --gate=false")[0]
    assert "true or false" in three.bd("list", "--all=maybe", code=2).err


@pytest.mark.parametrize(
    "text", ["-x", "--wait", "-1", "- item", "-pthread fails", "-f is lost", "--limit=0 hangs"]
)
def test_text_may_start_with_a_dash(solo, text):
    issue = solo.json("create", text, "-p", "1", "-t", "bug", "-d", text, f"--design={text}")
    assert (issue["title"], issue["description"], issue["design"]) == (text, text, text)
    assert solo.json("update", issue["id"], "--notes", text)[0]["notes"] == text
    words = [text] if text not in ("-x", "--wait") else ["--", text]
    comment = solo.bd("--json", "comment", issue["id"], *words).json
    assert comment["text"] == text


@pytest.mark.parametrize("line", ["create Title --priorty 1", "comment a Text --autor=me", "q -x"])
def test_a_misspelt_flag_is_not_taken_for_text(three, line):
    tip = three.tip()
    assert "No such option" in three.bd(*line.split(), code=2).err
    assert three.tip() == tip


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"priority": 2, "issue_type": "task", "status": "open"}),
        ("-p1 -t feat", {"priority": 1, "issue_type": "feature"}),
        ("--priority=p0 --type=ADR", {"priority": 0, "issue_type": "decision"}),
        ("--body Why --acceptance When", {"description": "Why", "acceptance_criteria": "When"}),
        ("-m Why --append-notes So", {"description": "Why", "notes": "So"}),
        ("-l a,b --labels c --label=d", {"labels": ["a", "b", "c", "d"]}),
        ("-a mira -e 90", {"assignee": "mira", "estimated_minutes": 90}),
        ("""--metadata '{"n": 1}'""", {"metadata": {"n": 1}}),
        ("--due 2099-01-31", {"due_at": "2099-01-31T00:00:00Z"}),
        ("--defer 2099-01-31T09:00:00+01:00", {"defer_until": "2099-01-31T08:00:00Z"}),
    ],
)
def test_the_flags_of_create(solo, flags, expected):
    assert typed(solo, f"new Title {flags}").items() >= expected.items()


def test_relative_dates_and_m_for_months(solo):
    spellings = ["-1w", "+6h", "+2d", "+3w", "+1m", "+1y"]
    dates = [solo.json("create", "X", "--due", when)["due_at"] for when in spellings]
    assert dates == sorted(set(dates))
    for when in ("tomorrow", "next monday"):
        assert dates[0] < solo.json("create", "X", "--due", when)["due_at"] < dates[3]


def test_the_directions_of_deps(solo):
    solo.add("w", "x", "y", "z", "found")
    deps = "--deps w,depends-on:x --deps blocked-by:y,blocks:z,discovered-from:found"
    assert solo.bd("create", "New", "--id", "bd-new", "--silent", *deps.split()).out == "bd-new\n"
    edges = {row["id"]: row["dependency_type"] for row in typed(solo, "dep list new")}
    assert edges == {
        **dict.fromkeys(("bd-w", "bd-x", "bd-y"), "blocks"),
        "bd-found": "discovered-from",
    }
    assert ids(typed(solo, "dep list new --direction up")) == ["z"]
    for spelling in ("--blocks w", "--blocks=w", "-b w"):
        assert typed(solo, f"dep x {spelling}")["issue_id"] == "bd-w"
        assert typed(solo, "dep rm w x")["status"] == "removed"


def test_the_flags_of_update(three):
    line = "update a b -s blocked --add-label x --remove-label api --acceptance-criteria When -a ''"
    a, b = typed(three, line)
    assert (a["labels"], b["labels"], "assignee" in a) == (["ui", "x"], ["x"], False)
    assert (b["status"], b["acceptance_criteria"]) == ("blocked", "When")
    assert typed(three, "update a --set-labels p,q --parent b")[0]["parent"] == "bd-b"
    assert {"labels", "parent"}.isdisjoint(typed(three, "update a --set-labels= --parent=")[0])
    assert typed(three, "update c --defer +1w")[0]["status"] == "deferred"
    assert typed(three, "update a -s open")[0]["status"] == "open"
    assert typed(three, "update a -s in_progress -a robot")[0]["claim"]["actor"] == "robot"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("list -n 2 -r", "c b"),
        ("list -s open,closed -p P1 -t bug -a mira", "a"),
        ("list -l api -l ui", "a"),
        ("list --label-any ui,api --no-assignee", "b"),
        ("list --id a,c --priority-min 2 --priority-max 4", "c"),
        ("list --ready --title B", "b"),
        ("list --created-after -1d --updated-before +1d --sort created", "c b a"),
        ("list --closed-after 2020-01-01", ""),
        ("ready -s oldest -u", "b"),
        ("ready --sort hybrid -n 1 --include-deferred", "a"),
        ("search bd-c -s all -n 5", "c"),
        ("stale -d 0 -s open -n 2", "a b"),
        ("view a c --include-dependents --include-comments", "a c"),
    ],
)
def test_the_flags_of_lists(three, line, expected):
    assert ids(typed(three, line)) == expected.split()


def test_default_limits(solo, monkeypatch):
    solo.load({"id": f"bd-{number}"} for number in range(120))
    lines = ("list", "list --all", "list -n 0", "ready", "search bd")
    assert [len(typed(solo, line)) for line in lines] == [50, 120, 120, 100, 50]
    monkeypatch.setenv("BD_AGENT_MODE", "1")
    assert [len(typed(solo, line)) for line in lines[:3]] == [20, 120, 120]


def test_closing_and_comments(three):
    assert typed(three, "done b -m Fixed")[0]["close_reason"] == "Fixed"
    assert typed(three, "close c -f")[0]["close_reason"] == "Closed"
    (three.path / "text").write_text("From a file")
    typed(three, "comments add a -f text -a Zoe")
    [comment] = typed(three, "comments a")
    assert (comment["author"], comment["text"]) == ("Zoe", "From a file")


def test_ready_claim_succeeds_even_with_nothing_to_claim(three):
    assert ids(typed(three, "ready --claim -l api -s priority")) == ["b"]
    assert typed(three, "ready --claim") == []


def test_only_at_a_terminal_may_the_id_be_left_out(three, monkeypatch):
    three.api.comment("b", "Touched last")
    three.bd("close", code=2)
    monkeypatch.setattr(streams, "is_terminal", lambda stream: True)
    assert ids(typed(three, "update -p 0")) == ids(typed(three, "close -r Done")) == ["b"]


def test_dolt_push_and_pull_are_sync(ana, bob):
    ana.add("a")
    assert ana.json("dolt", "push")["outgoing"] == ["bd-a"]
    bob.add("b")
    ana.add("c")
    ana.bd("sync", "-m", "A message")
    assert "bd-c" in bob.json("dolt", "pull")["incoming"]
    assert bob.api.status()["sync"]["unpushed"] == 1


def test_the_environment_names_the_actor_and_the_repository(three, world, monkeypatch):
    elsewhere = Clone(world, world.root)
    monkeypatch.setenv("BEADS_ACTOR", "robot")
    monkeypatch.setenv("BEADS_DIR", str(three.path / ".beads"))
    made = elsewhere.json("create", "X")
    assert three.api.get(made["id"])["created_by"] == "robot"


def test_a_scratch_database_is_not_taken_for_the_ledger(three, monkeypatch):
    tip = three.tip()
    assert "--db names" in three.bd("--db", "scratch.db", "q", "Test", code=1).err
    monkeypatch.setenv("BEADS_DB", str(three.path / "scratch.db"))
    assert "BEADS_DB names" in three.bd("q", "Test", code=1).err
    assert three.tip() == tip


def test_the_flags_of_init(world):
    clone = world.repository("old")
    clone.git("remote", "add", "origin", world.remote)
    clone.commit("Beads", {".beads/issues.jsonl": '{"id": "web-1", "title": "One"}\n'})
    clone.bd("init", "-q", "--stealth", "--skip-hooks", "--from-jsonl")
    assert ids(clone.json("list")) == ["web-1"]
    assert clone.json("where")["remote"] is None
    assert clone.bd("config", "get", "issue_prefix").out == "web\n"


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("mol pour x --var a=b", "bd create --file"),
        ("gate list", "bd defer"),
        ("mail send --help", "bd comment"),
        ("dolt status", "bd sync"),
        ("sql select", "bd export"),
        ("jira sync --pull", "bd import"),
        ("compact --all", "bd delete"),
        ("lint", "bd doctor"),
        ("rename-prefix new", "bd config set prefix"),
        ("label propagate a x", "bd label add -"),
        ("setup copilot", "bd setup agents"),
        ("list --label-regex=x", "--label-any"),
        ("create Title --waits-for a", "--deps waits-for"),
        ("dep tree a --format mermaid", "bd graph"),
        ("init --server-host h", "bd init"),
        ("daemon --start", "bd sync"),
    ],
)
def test_a_peripheral_command_names_the_nearest_thing(world, line, nearest):
    result = Clone(world, world.root).bd("--json", *line.split(), code=1)
    error = json.loads(result.err)
    assert (error["code"], result.out) == ("not_offered", "")
    assert line.split()[0] in error["error"]
    assert nearest in error["hint"]


@pytest.mark.parametrize("command", [[], ["ready"], ["dep", "add"]])
def test_help_is_also_a_command(solo, command):
    assert solo.bd("help", *command) == solo.bd(*command, "--help")


def test_help_shows_none_of_this(solo):
    commands = ([], ["create"], ["list"], ["ready"], ["sync"], ["init"], ["show"], ["import"])
    shown = "".join(solo.bd(*command, "--help").out for command in commands)
    for word in ("dolt", "--sandbox", "--db", "--flush-only", "--stealth", "--no-assignee"):
        assert word not in shown
