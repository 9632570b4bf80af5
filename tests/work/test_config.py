"""The options of `bd work` in git's config."""

import pytest

from support.pools import on_main, outcomes
from support.world import ids


def store(clone, **options):
    for name, value in options.items():
        clone.git("config", "--add", f"bd.work.{name}", value)


def test_the_command_and_the_options_come_from_the_config(pools, ana, world):
    ana.add("a", "b")
    agent = pools.agent('commit "$1"')
    store(ana, command=f"{agent} 'two words'", merge="true", maxIssues=1, check='ls > "$TRACE/ls"')
    ana.bd("work")
    assert (on_main(world), pools.lines("ls")) == (["Do a"], ["two words"])


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "outcome"), [("--worktrees", "landed"), ("--in-place", "closed")])
def test_what_is_typed_wins(pools, solo, mode, outcome):
    solo.add("a")
    store(solo, command="false", merge="true", check="false", watch="true")
    agent = "commit" if mode == "--worktrees" else "true"
    assert outcomes(pools.run(solo, agent, mode, "--check", "true", "--no-watch")) == {"a": outcome}


def test_a_repeated_key_adds_to_a_filter_and_otherwise_the_last_value_stands(solo):
    solo.add("one", labels=["api"])
    solo.add("both", "too", "more", labels=["api", "small"])
    solo.git("config", "--global", "bd.work.max-issues", 1)
    store(solo, command="true", label="small", **{"max-issues": 2})
    store(solo, label="api")
    assert ids(solo.json("work", "--dry-run")) == ["both", "too"]
    assert ids(solo.json("work", "--dry-run", "--label", "api")) == ["one", "both"]


@pytest.mark.parametrize(
    ("name", "value"), [("jobs", "0"), ("merge", "maybe"), ("command", "'open"), ("jbos", "2")]
)
def test_a_bad_entry_is_refused_with_the_command_that_removes_it(solo, name, value):
    store(solo, **{name: value})
    assert f"git config --unset-all bd.work.{name}" in solo.bd("work", code=1).err
