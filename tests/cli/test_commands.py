import json
import re
import shlex

import pytest

from bd.model.values import content_hash

from support.world import git, ids, real_ledger

CORE = {"id", "title", "status", "priority", "issue_type", "created_at", "updated_at"}


def test_the_main_job_on_a_real_ledger(world, ana):
    assert ana.json("import", real_ledger("beads-large.jsonl"))["created"] == 5722
    ana.run("sync")
    bob = world.clone("bob")
    first = bob.run("ready", "--json").json[0]["id"]
    made = bob.run("create", "--title=X", "--type=task", "--json").json["id"]
    assert f"{first} waits for {made}" in bob.run("dep", "add", first, made).out
    bob.run("update", made, "--status=in_progress")
    assert first in bob.run("close", made, "--reason=Done").out
    bob.run("sync")
    ana.run("sync")
    assert ana.json("show", made)[0]["close_reason"] == "Done"
    assert ana.json("ready") == bob.json("ready")
    for folder in (ana.path, bob.path, world.remote):
        git(folder, "fsck", "--strict")
    assert ana.git("status", "--porcelain") == bob.git("status", "--porcelain") == ""


def test_a_transcript(solo):
    lines = [
        'create "Design the schema" --id bd-k7m2xq -p 1 -l db',
        'create "Build the API" --id bd-9wd4fa -t feature --blocked-by k7m',
        *("list", "blocked", "claim K7M", "close k7m --reason Done", "ready"),
    ]
    assert "".join(solo.bd(*shlex.split(line)).out for line in lines) == (
        "Created bd-k7m2xq: Design the schema\n"
        "Created bd-9wd4fa: Build the API\n"
        "bd-k7m2xq  P1  open     task     Design the schema  [db]\n"
        "bd-9wd4fa  P2  blocked  feature  Build the API\n"
        "bd-9wd4fa  P2  feature  Build the API  waits for bd-k7m2xq\n"
        "Claimed bd-k7m2xq: Design the schema\n"
        "  The lease runs for 24 hours. "
        "The lock is local: this ledger is not shared with a remote.\n"
        "Closed bd-k7m2xq: Design the schema\n"
        "Now ready:\n"
        "  bd-9wd4fa  P2  open  feature  Build the API\n"
        "bd-9wd4fa  P2  feature  Build the API\n"
    )


def test_a_new_issue_has_an_id_a_receipt_and_a_revision_that_others_leave_alone(solo):
    made = solo.json("create", "X")
    assert re.fullmatch(r"bd-(?=.*\d)[2-9a-hj-km-np-z]{6}", made["id"])
    stored = {key: made[key] for key in CORE | {"created_by"}}
    assert made["revision"] == f"{solo.tip()}:{content_hash(stored)}"
    solo.bd("q", "Another")
    assert solo.json("show", made["id"])[0]["revision"] == made["revision"]
    [unchanged] = solo.json("update", made["id"], "--title", "X")
    assert (unchanged["revision"], unchanged["before_sha256"]) == (
        made["revision"],
        made["after_sha256"],
    )


def test_show_gives_edges_comments_claim_revision_and_path(solo):
    solo.add("first", "done")
    solo.api.close("done")
    solo.add("x", blocked_by=["done"], blocks=["first"], description="Two\nlines")
    solo.api.claim("x")
    solo.bd("comment", "x", "A", "remark")
    issue, text = solo.api.get("x"), solo.bd("show", "x").out
    for part in (
        "Waits for\n  bd-done",
        "Blocks\n  bd-first",
        "    A remark",
        "solo holds it",
        "  Two\n  lines",
    ):
        assert part in text
    assert issue["revision"][:10] in text
    assert issue["path"] in text


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("show zzz", 1, "No issue has the id"),
        ("close abc", 1, "bd-abc123, bd-abc456"),
        ("close ab", 1, "No issue has the id"),
        ("close abc123 nothing", 1, "No issue has the id"),
        ("dep add abc123 abc123", 1, "itself"),
        ("dep add abc456 abc123", 1, "cycle"),
        ("dep add abc123 abc456 -t related", 1, "only one edge"),
        ("dep remove abc456 abc123", 1, "no edge"),
        ("close abc123", 1, "it waits for bd-abc456"),
        ("create --title=", 1, "Invalid title"),
        ("create X -p 7", 1, "not a priority"),
        ("create X -t tsak", 1, "not an issue type"),
        ("create X --id bd-ABC123", 1, "taken"),
        ("create X --id ../up", 1, "cannot be an id"),
        ("create X --due soon", 1, "not a date"),
        ("create X --metadata {", 1, "not valid JSON"),
        ("create X --body-file missing", 1, "Cannot read"),
        ("create X --blocks nothing", 1, "No issue has the id"),
        (f"create {'x' * 501}", 1, "limit is 500"),
        ("claim abc456 --lease 5", 1, "not a length of time"),
        ("release abc456", 1, "nobody holds it"),
        ("update abc456 -p 1 --expected-revision abc", 1, "not a revision"),
        (f"update abc456 -p 1 --expected-revision {'0' * 64}", 3, "has changed"),
        ("config set claims.lease long", 1, "not a length of time"),
        ("config set format 2", 1, "cannot be changed"),
        ("close abc456 --commit nothing", 1, "no commit"),
        ("close abc456 --readonly", 1, "read-only"),
        ("update abc456", 2, "Say what to change"),
        ("create", 2, "title is missing"),
        ("lsit", 2, "list"),
    ],
)
def test_bad_input_gets_one_error_with_a_next_step_and_changes_nothing(solo, command, code, cause):
    solo.load(
        [{"id": "bd-abc456"}, {"id": "bd-abc123", "dependencies": [{"depends_on_id": "bd-abc456"}]}]
    )
    tip = solo.tip()
    result = solo.bd(*command.split(), code=code)
    assert re.fullmatch(r"Error: .+\nHint: .+\n", result.err)
    assert cause in result.err
    assert json.loads(solo.bd(*command.split(), "--json", code=code).err).keys() >= {
        "error",
        "code",
        "hint",
    }
    assert (result.out, solo.tip()) == ("", tip)


def test_long_text_comes_from_a_file_or_stdin(solo):
    (solo.path / "body.md").write_bytes("\ufeffOne\r\nTwo é\r\n".encode())
    assert (
        solo.json("create", "X", "--id", "bd-x", "--body-file", "body.md")["description"]
        == "One\nTwo é\n"
    )
    solo.bd("update", "x", "--stdin", stdin=b"exact\r\n\0")
    solo.bd("comment", "x", "-", stdin=b"Piped")
    solo.bd("note", "x", "--file", "body.md")
    issue = solo.api.get("x")
    assert (issue["description"], issue["comments"][0]["text"], issue["notes"]) == (
        "exact\r\n\0",
        "Piped",
        "One\nTwo é\n",
    )


def test_search_finds_parts_of_words_everywhere_with_or_without_its_index(solo):
    solo.api.create("Übergröße 日本語", issue_id="bd-title")
    solo.add("body", description="The token refresh fails")
    solo.add("remark")
    solo.api.comment("remark", "Refresh the token; it's 100% stale")
    solo.api.close("remark")
    expected = {
        "ÜBERGRÖSS": ["title"],
        "本語": ["title"],
        "toke refresh": ["body", "remark"],
        '"token refresh"': ["body"],
        "it's 100%": ["remark"],
        "nowhere": [],
    }
    for _ in range(2):
        assert {query: ids(solo.json("search", query)) for query in expected} == expected
        solo.load({"id": f"bd-filler{number}"} for number in range(600))
    solo.api.update("body", description="Now about caches")
    assert (ids(solo.api.search("token")), ids(solo.api.search("caches"))) == (["remark"], ["body"])


def test_delete_previews_and_then_leaves_a_tombstone(solo):
    solo.add("x")
    solo.add("waiter", blocked_by=["x"])
    assert "Nothing is deleted yet" in solo.bd("delete", "x").out
    assert solo.json("delete", "x", "--cascade")["would_delete"] == ["bd-x", "bd-waiter"]
    assert solo.json("delete", "x", "--force")["dependencies_removed"] == 1
    assert ids(solo.json("ready")) == ["waiter"]
    assert "bd reopen" in solo.bd("comment", "x", "Hi", code=1).err
    solo.bd("reopen", "x")
    assert ids(solo.json("ready")) == ["x"]


def test_mark_escalate_and_discovered_work(solo):
    solo.add("x")
    commit = solo.commit("Fix")
    solo.bd("mark", "in_progress", "x", "--response", "Starting")
    found = solo.json("create", "Found", "--deps", "discovered-from:x")
    assert solo.api.dependencies(found["id"])[0]["dependency_type"] == "discovered-from"
    before = solo.tip()
    [raised] = solo.json("escalate", found["id"], "--reason", "Which one?")
    assert (raised["priority"], raised["labels"], solo.git("rev-parse", "ledger~1")) == (
        1,
        ["needs-human"],
        before,
    )
    solo.bd("mark", "todo", "x", "--response", "Over to you")
    assert solo.json("next")[0]["handoff"]["text"] == "Over to you"
    [closed] = solo.json("mark", "done", "x", "--response", "Fixed", "--commit", "HEAD")
    assert (closed["close_reason"], closed["commits"]) == ("Fixed", [commit])


def test_config_refuses_a_forge_label_that_a_pass_would_refuse(solo):
    assert "without a comma" in solo.bd("config", "set", "bd.forgeLabel", "a,b", code=1).err
    solo.bd("config", "set", "bd.forgeLabel", " agent ")
    assert solo.api.forge_label() == "agent"


def test_config_shapes_the_rules(solo):
    solo.add("x")
    solo.bd("config", "set", "status.custom", "qa, triage")
    solo.bd("config", "set", "close.require_reason", "yes")
    solo.bd("config", "set", "prefix", "web")
    assert solo.json("update", "x", "-s", "QA")[0]["status"] == "qa"
    assert "requires a reason" in solo.bd("close", "x", code=1).err
    solo.bd("config", "unset", "close.require_reason")
    assert solo.json("close", "x")[0]["close_reason"] == "Closed"
    assert solo.bd("q", "New").out.startswith("web-")


def test_no_command_lets_a_terminal_escape_through(solo):
    evil = "\x1b]0;x\x07\x9b2J\u202e"
    solo.api.create(
        f"T{evil}", issue_id="bd-x", description=evil, labels=[evil], metadata={evil: evil}
    )
    solo.add("y", blocked_by=["x"])
    holder = solo.tracker(actor=evil, worker=evil)
    holder.claim("x")
    holder.comment("x", evil)
    holder.remember(evil, key=evil)
    commands = ["list", "show x", "history x", "history", "comments x", "graph", "order", "deps y"]
    commands += ["dep tree y", "label list-all", "count --by-assignee", "memories", "claim x"]
    for command in commands:
        result = solo.bd(*command.split(), code=None)
        assert "x1b" in result.out + result.err, command
        assert not set(result.out + result.err) & set("\x1b\x07\x9b\u202e"), command
    assert not set(solo.git("log", "--format=%B", "ledger")) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    "command",
    ["config set bd.branch other", "config unset bd.timeout", "hooks install", "setup agents"],
)
def test_readonly_refuses_changes_outside_the_ledger_too(solo, command):
    assert "read-only" in solo.bd("--readonly", *command.split(), code=1).err
    assert (solo.api.setting("bd.branch"), solo.git("status", "--short")) == ("ledger", "")
