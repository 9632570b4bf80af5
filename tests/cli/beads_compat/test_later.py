"""The commands and flags that beads gained after 1.0.5."""

import json
import re

import click

from bd.cli.beads_compat import flags, nearest
from bd.cli.commands import beads
from bd.cli.registry import MODULES, cli

from support.world import Clone, ids


def command_at(path):
    context, words = click.Context(cli), path.split()
    found = cli.get_command(context, words[0]) or beads.find(words[0]) if words else cli
    return found.commands[words[1]] if len(words) > 1 else found


def test_the_tables_hide_no_flag_of_ours_and_point_to_what_exists():
    hints = list(nearest.COMMANDS.values())
    for path in {*nearest.WORDS, *flags._BY_COMMAND}:
        own = {name for option in command_at(path).params for name in option.opts}
        refused, renamed = nearest.WORDS.get(path, {}), flags._BY_COMMAND.get(path, {})
        assert own.isdisjoint([*" ".join(refused).split(), *renamed]), path
        assert {it.partition("=")[0] for it in renamed.values() if it[:1] == "-"} <= own, path
        hints += refused.values()
    assert MODULES.keys().isdisjoint(" ".join(nearest.COMMANDS).split())
    assert set(re.findall(r"`bd ([a-z]+)", " ".join(hints))) <= {*MODULES, "help", "onboard"}


def test_shorthands(solo):
    solo.add("epic", issue_type="epic")
    solo.add("a", "b", "c", parent="epic", metadata={"old": 1})
    for line in (
        *("assign a solo", "priority a 0", "tag a api", "dep relate a b", "link c b"),
        *("update a --claim", "heartbeat a", "unclaim a --reason Later", "defer a --reason Busy"),
        "update a --set-metadata size=1=2 --unset-metadata old",
        *("duplicate b --of a", "supersede c --with a", "graph --all --no-color"),
    ):
        solo.bd(*line.split())
    a, b, c = solo.bd("children", "--json", "epic").json
    assert (a["priority"], a["labels"], a["notes"]) == (0, ["api"], "Busy")
    assert (a["metadata"], "claim" in a) == ({"size": "1=2"}, False)
    assert (b["close_reason"], c["close_reason"]) == ("Duplicate of bd-a", "Superseded by bd-a")
    assert ids(solo.json("list", "--has-metadata-key", "size", "--long")) == ["a"]
    assert solo.bd("graph", "--dot").out.startswith("digraph")
    solo.bd("duplicate", "a", code=2)


def test_events_go_on_from_a_seq(solo):
    def events(*words):
        return [json.loads(line) for line in solo.bd("events", *words).out.splitlines()]

    solo.load([{"id": "bd-a"}, {"id": "bd-b"}])
    for line in (
        "dep add a b",
        "dep rm a b",
        "comment a Hi",
        "note a Hi",
        "close a",
        "delete b -f",
    ):
        solo.bd(*line.split())
    first = events("export", "--limit", "1")
    assert sorted((it["op"], it["issue_id"]) for it in first) == [
        ("create", "bd-a"),
        ("create", "bd-b"),
    ]
    rest = events("tail", "--since", first[-1]["seq"])
    assert [it["op"] for it in rest] == [
        "dep_add",
        "dep_remove",
        "comment",
        "update",
        "close",
        "delete",
    ]
    assert "is not a cursor" in solo.bd("events", "tail", "--since", "7", code=1).err


def test_onboard_prints_the_instructions_anywhere(world):
    assert "bd prime" in Clone(world, world.root).bd("onboard").out
    assert list(world.root.iterdir()) == []


def test_init_joins_the_ledger_of_a_remote(world, ana):
    ana.add("a")
    ana.api.sync()
    clone = world.repository("other")
    settings = (clone.path / ".git/config").read_text()
    clone.bd("init", "--remote", "dolthub://team/issues", code=1)
    clone.bd("init", "--remote", world.root / "missing.git", code=5)
    assert (clone.path / ".git/config").read_text() == settings
    assert not clone.json("init", f"--remote=git+file://{world.remote}")["created"]
    assert ids(clone.json("list")) == ["a"]
