"""Clones and worktrees on real repositories, under faults, checked against a simple model."""

import contextlib
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from bd import Tracker
from bd.errors import Contention, NothingReady, Refused, RemoteError
from bd.git import transport_dulwich

from support.faults import killed_at, network
from support.world import Clock, Heard, World, git

ISSUES = ["bd-a", "bd-b", "bd-c"]
SKEWS = [0, 0, 3600, -3600]
REFUSALS = (Contention, NothingReady, Refused, RemoteError)

agents = st.sampled_from(range(len(SKEWS)))
issues = st.sampled_from(ISSUES)
faults = st.one_of(
    st.none(),
    st.none(),
    st.fixed_dictionaries({"lands": st.booleans(), "then_unreachable": st.booleans()}),
    st.integers(0, 24),  # the step at which the process is killed
)


class Fleet(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(tempfile.mkdtemp(prefix="bd-fleet-"))
        first = self.world.founder("a0")
        first.load({"id": name} for name in ISSUES)
        first.api.sync()
        first.api.disconnect()
        self.places = [first, first.worktree("a1"), self.world.clone("a2"), self.world.clone("a3")]
        self.clock = Clock()
        self.numbers = itertools.count()
        self.holders = {}  # confirmed claims that have neither ended nor run out
        self.comments, self.created, self.titles = set(), set(), set()
        self.labels, self.removed_labels = set(), set()

    def open(self, agent, **options):
        return Tracker(
            self.places[agent].path,
            actor=f"a{agent}",
            clock=lambda: self.clock() + SKEWS[agent],
            observer=Heard(),
            **options,
        )

    def attempt(self, agent, fault, action, **options):
        """The action's result if it was acknowledged, else None."""

        def run():
            with contextlib.suppress(*REFUSALS), self.open(agent, **options) as tracker:
                return action(tracker)

        if isinstance(fault, int):
            killed_at(fault, run)
            return None
        with network(**fault) if fault else contextlib.nullcontext():
            return run()

    def unique(self):
        return f"v{next(self.numbers)}"

    def look(self, agent, issue):
        with self.open(agent) as tracker:
            return tracker.get(issue)

    @rule(agent=agents, fault=faults)
    def create(self, agent, fault):
        if made := self.attempt(agent, fault, lambda t: t.create("New", priority=4, assignee="x")):
            self.created.add(made["id"])

    @rule(agent=agents, issue=issues, fault=faults)
    def comment(self, agent, issue, fault):
        text = self.unique()
        if self.attempt(agent, fault, lambda t: t.comment(issue, text)):
            self.comments.add(text)

    @rule(agent=agents, issue=issues, fault=faults, by_hand=st.booleans())
    def retitle(self, agent, issue, fault, by_hand):
        seen, title = self.look(agent, issue), self.unique()
        self.titles.discard(seen["title"])  # whoever saw a value may replace it
        if by_hand:
            file = Path(seen["path"])
            file.write_text(
                file.read_text().replace(f"title: {seen['title']}\n", f"title: {title}\n")
            )
            self.titles.add(title)
            self.attempt(agent, fault, lambda t: t.get(issue))
        elif self.attempt(agent, fault, lambda t: t.update(issue, title=title)):
            self.titles.add(title)

    @rule(agent=agents, issue=issues, fault=faults)
    def swap_labels(self, agent, issue, fault):
        old, new = self.look(agent, issue).get("labels", [])[:1], self.unique()
        self.labels -= set(old)
        if self.attempt(
            agent, fault, lambda t: t.update(issue, add_labels=[new], remove_labels=old)
        ):
            self.labels.add(new)
            self.removed_labels.update(old)

    @rule(agent=agents, issue=issues | st.none(), fault=faults)
    def claim(self, agent, issue, fault):
        for won in (
            self.attempt(agent, fault, lambda t: t.claim(issue) if issue else t.next()) or ()
        ):
            assert self.holders.setdefault(won["id"], agent) == agent, "a second confirmed holder"

    @rule(first=agents, second=agents, issue=issues)
    def contend(self, first, second, issue):
        self.claim(first, issue, None)
        self.claim(second, issue, None)

    @rule(agent=agents, issue=issues)
    def claim_offline(self, agent, issue):
        for won in self.attempt(agent, None, lambda t: t.claim(issue), offline=True) or ():
            assert won["claim"]["provisional"] or self.holders.get(issue, agent) == agent

    @rule(
        agent=agents,
        issue=issues,
        fault=faults,
        verb=st.sampled_from(["release", "close", "reopen"]),
    )
    def end(self, agent, issue, fault, verb):
        if self.holders.get(issue) == agent:
            del self.holders[issue]
        self.attempt(agent, fault, lambda t: getattr(t, verb)(issue))

    @rule()
    def let_the_leases_run_out(self):
        self.clock.seconds += 3 * 86400
        self.holders.clear()

    @rule(agent=agents, fault=faults)
    def sync(self, agent, fault):
        self.attempt(agent, fault, lambda t: t.sync())

    def teardown(self):
        try:
            self.check_the_end()
        finally:
            self.world.cleanup.close()
            shutil.rmtree(self.world.root, ignore_errors=True)

    def check_the_end(self):
        for agent in [*range(len(SKEWS))] * 2:
            with contextlib.suppress(Contention), self.open(agent) as tracker:
                assert "remote_was" not in tracker.sync(), "the remote lost commits"
        places = [self.world.remote, *(place.path for place in self.places)]
        assert len({git(place, "rev-parse", "ledger^{tree}") for place in places}) == 1
        with self.open(2) as tracker:
            final = tracker.show(*ISSUES)
            assert self.created <= {issue["id"] for issue in tracker.list()}
            lost_titles = {
                conflict["other"]
                for conflict in tracker.conflicts()
                if conflict["field"] == "title"
            }
            assert tracker.doctor()["ok"]
        assert self.titles <= {issue["title"] for issue in final} | lost_titles
        assert self.comments <= {
            entry["text"] for issue in final for entry in issue.get("comments", ())
        }
        labels = {label for issue in final for label in issue.get("labels", ())}
        assert self.labels <= labels
        assert not self.removed_labels & labels
        holders = {issue["id"]: issue.get("claim", {}).get("actor") for issue in final}
        assert all(holders[issue] == f"a{agent}" for issue, agent in self.holders.items())


def simulate(**options):
    soak = int(os.environ.get("BD_SOAK", 0))
    usual = {"max_examples": soak or 12, "stateful_step_count": 50 if soak else 25}
    run_state_machine_as_test(Fleet, settings=settings(**{**usual, **options}))


def test_one_holder_nothing_lost_and_all_converge():
    simulate(phases=[Phase.generate])


def test_the_simulation_fails_without_the_compare_and_swap(monkeypatch):
    monkeypatch.setattr(transport_dulwich, "check_base", lambda advertised, base: None)
    with pytest.raises(AssertionError, match=r"second confirmed holder|remote lost commits"):
        simulate(phases=[Phase.generate], max_examples=50, report_multiple_bugs=False)
