"""The options of `bd work` in git's config."""

import os

import pytest

from support.pools import causes, on_main, outcomes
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


def test_bd_config_stores_only_what_bd_work_would_take(solo):
    bad = {"nonsense": "1", "dry-run": "true", "json": "true", "jobs": "0", "command": "'open"}
    for name, value in bad.items():
        assert "bd work --help" in solo.bd("config", "set", f"bd.work.{name}", value, code=1).err
    assert "bd.work." not in solo.bd("config", "list").out
    for name, value in {"command": "true", "maxIssues": "1", "label": "api"}.items():
        solo.bd("config", "set", f"bd.work.{name}", value)
    solo.add("a")
    solo.add("b", "c", labels=["api"])
    store(solo, nonsense="1")
    solo.bd("config", "unset", "bd.work.nonsense")
    assert ids(solo.json("work", "--dry-run")) == ["b"]


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "outcome"), [("--merge", "merged"), ("--in-place", "closed")])
def test_the_setup_may_install_the_checks_program(pools, solo, monkeypatch, mode, outcome):
    monkeypatch.setenv("PATH", f"{pools.trace}{os.pathsep}{os.environ['PATH']}")
    solo.add("a")
    agent, options = "commit" if mode == "--merge" else "true", (mode, "--check", "suite -q")
    pools.run(solo, agent, *options, "--setup", "true", code=1)
    assert causes(solo) == {}
    setup = f'cp {pools.script("suite", "true")} "$TRACE"'
    assert outcomes(pools.run(solo, agent, *options, "--setup", setup)) == {"a": outcome}
    assert pools.runs() == ["a"]
