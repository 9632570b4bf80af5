"""Clones and worktrees on real repositories, under faults, checked against a simple model."""

import collections
import contextlib
import itertools
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from bd import Tracker
from bd.errors import Contention, InvalidInput, NothingReady, Refused, RemoteError
from bd.git import transport_dulwich
from bd.git.network import Declined

from support import servers
from support.faults import killed_at, network
from support.world import Clock, Clone, Heard, World, git, sized

ISSUES = ["bd-a", "bd-b", "bd-c"]
# The first two agents share a clone. The last is replaced by copies of other clones.
SKEWS = [0, 0, 3600, -3600, 0]
COPY = 4
REFUSALS = (Contention, NothingReady, Refused, RemoteError)

agents = st.sampled_from(range(len(SKEWS)))
issues = st.sampled_from(ISSUES)
replies = st.sampled_from([None, Declined("Internal Server Error"), Declined("hook declined")])
faults = st.one_of(
    st.none(),
    st.none(),
    st.fixed_dictionaries(
        {"lands": st.booleans(), "then_unreachable": st.booleans(), "reply": replies}
    ),
    st.integers(0, 24),  # the step at which the process is killed
)


class Fleet(RuleBasedStateMachine):
    def __init__(self, transport, counts):
        super().__init__()
        self.counts = counts
        self.world = World(tempfile.mkdtemp(prefix="bd-fleet-"))
        first = self.world.founder("founder")
        first.load({"id": name} for name in ISSUES)
        first.api.sync()
        first.api.disconnect()
        self.places = [first, first.worktree("a1"), *map(self.world.clone, ("a2", "a3", "a4"))]
        self.actors = [f"a{agent}" for agent in range(len(SKEWS))]
        if transport == "http":
            url = self.world.cleanup.enter_context(servers.http_backend(self.world.remote)).url
            for place in self.places:
                place.git("remote", "set-url", "origin", url)
                place.git("config", "http.extraHeader", f"Authorization: {servers.AUTHORIZATION}")
        self.clock = Clock()
        self.numbers = itertools.count()
        self.holders = {}  # confirmed claims that have neither ended nor run out
        self.comments, self.created, self.titles = set(), set(), set()
        self.labels, self.removed_labels, self.secrets = set(), set(), set()

    def open(self, agent, **options):
        self.counts["operations"] += 1
        return Tracker(
            self.places[agent].path,
            actor=self.actors[agent],
            clock=lambda: self.clock() + SKEWS[agent],
            observer=Heard(),
            **options,
        )

    def call(self, agent, action, **options):
        with contextlib.suppress(*REFUSALS), self.open(agent, **options) as tracker:
            return action(tracker)

    def under(self, fault, run):
        """The result if it was acknowledged, else None."""
        self.counts["faults"] += fault is not None
        if isinstance(fault, int):
            killed_at(fault, run)
            return None
        with network(**fault) if fault else contextlib.nullcontext():
            return run()

    def attempt(self, agent, fault, action, **options):
        return self.under(fault, lambda: self.call(agent, action, **options))

    def worker(self, agent):
        return self.actors[agent], self.places[agent].path

    def note_won(self, agent, won):
        for issue in won or ():
            holder = self.holders.setdefault(issue["id"], self.worker(agent))
            assert holder == self.worker(agent), "a second confirmed holder"

    def note_ended(self, agent, issue):
        """A person may end their claim from any of their clones."""
        if issue in self.holders and self.holders[issue][0] == self.actors[agent]:
            del self.holders[issue]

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
        won = self.attempt(agent, fault, lambda t: t.claim(issue) if issue else t.next())
        self.note_won(agent, won)

    @rule(third=st.sampled_from([2, 3, COPY]), issue=issues | st.none(), fault=faults)
    def claim_in_a_batch(self, third, issue, fault):
        def claim(agent):
            return self.call(agent, lambda t: t.claim(issue) if issue else t.next())

        def together():
            with ThreadPoolExecutor() as pool:
                return list(pool.map(claim, (0, 1, third)))

        for agent, won in zip((0, 1, third), self.under(fault, together) or (), strict=False):
            self.note_won(agent, won)

    @rule(agent=agents, issue=issues, fault=faults)
    def close_and_claim_next(self, agent, issue, fault):
        self.note_ended(agent, issue)
        if closed := self.attempt(agent, fault, lambda t: t.close_and_claim_next(issue)):
            self.note_won(agent, closed[1])

    @rule(first=agents, second=agents, issue=issues)
    def contend(self, first, second, issue):
        self.claim(first, issue, None)
        self.claim(second, issue, None)

    @rule(agent=agents, issue=issues)
    def claim_offline(self, agent, issue):
        for won in self.attempt(agent, None, lambda t: t.claim(issue), offline=True) or ():
            assert won["claim"]["provisional"] or self.holders.get(issue) in (
                None,
                self.worker(agent),
            )

    @rule(
        agent=agents,
        issue=issues,
        fault=faults,
        verb=st.sampled_from(["release", "close", "reopen"]),
    )
    def end(self, agent, issue, fault, verb):
        self.note_ended(agent, issue)
        self.attempt(agent, fault, lambda t: getattr(t, verb)(issue))

    @rule()
    def let_the_leases_run_out(self):
        self.clock.seconds += 3 * 86400
        self.holders.clear()

    @rule(agent=agents, fault=faults)
    def sync(self, agent, fault):
        self.attempt(agent, fault, lambda t: t.sync())

    @rule(agent=agents)
    def undo(self, agent):
        undone = self.attempt(agent, None, lambda t: t.undo())
        for issue in undone["issues"] if undone else ():
            assert issue["id"] not in ISSUES or issue["status"] != "deleted"
            self.created.discard(issue["id"])
            changes = issue["changes"]
            if "title" in changes:
                self.titles.discard(changes["title"]["from"])
            if "labels" in changes:
                before, after = (set(changes["labels"].get(it) or ()) for it in ("from", "to"))
                self.labels -= before - after
                self.removed_labels -= after - before
            if "claim" in changes:
                self.note_ended(agent, issue["id"])
                self.note_won(agent, [issue] if "claim" in issue else [])

    @rule(original=st.sampled_from([0, 2, 3]))
    def copy_a_clone(self, original):
        """The copy has the same actor."""
        self.retire(COPY)
        path = self.world.root / self.unique()
        shutil.copytree(self.places[original].path, path, symlinks=True)
        self.places[COPY], self.actors[COPY] = Clone(self.world, path), self.actors[original]

    @rule(agent=agents)
    def rename_the_remote(self, agent):
        place = self.places[agent]
        place.git("remote", "rename", place.git("remote"), self.unique())

    @rule(sender=agents, receiver=agents, push=st.booleans(), fault=faults)
    def carry_a_bundle(self, sender, receiver, push, fault):
        def merge(tracker):
            with contextlib.suppress(InvalidInput):  # its base may have been redacted
                tracker.sync(push=push, from_bundle=path)

        path = str(self.world.root / self.unique())
        if self.attempt(sender, None, lambda t: t.write_bundle(path))["changes"]:
            self.attempt(receiver, fault, merge)

    @rule(agent=agents, options=st.sampled_from([(), ("-Xours",), ("-Xtheirs",), ("-sours",)]))
    def merge_with_git(self, agent, options):
        place, folder = self.places[agent], self.world.root / self.unique()
        self.look(agent, ISSUES[0])
        place.git("worktree", "add", "-q", folder, "ledger")
        git(folder, "pull", "--no-rebase", *options, place.git("remote"), "ledger", check=False)
        git(folder, "commit", "-qam", "Merge by hand", check=False)
        place.git("worktree", "remove", "--force", folder)
        self.repair(agent, None)

    @rule(agent=agents, to=st.sampled_from([None, "ledger~1", "FETCH_HEAD"]))
    def reset_with_git(self, agent, to):
        place = self.places[agent]
        self.look(agent, ISSUES[0])
        place.git("fetch", "-q", place.git("remote"), "ledger")
        place.git("branch", *(("-f", "ledger", to) if to else ("-D", "ledger")))

    @rule(agent=agents, fault=faults)
    def repair(self, agent, fault):
        self.attempt(agent, fault, lambda t: t.doctor(fix=True))

    @rule(leaker=agents, agent=agents, issue=issues, fault=faults)
    def leak_and_redact(self, leaker, agent, issue, fault):
        text, secret = self.unique(), f"token-{self.unique()}-Zq8Xw"
        if self.attempt(leaker, None, lambda t: t.comment(issue, f"{text} {secret}")):
            self.comments.add(text)
        if self.attempt(leaker, None, lambda t: t.sync()):
            self.sync((agent + 1) % len(SKEWS), None)
            if self.attempt(agent, fault, lambda t: t.redact(secret, apply=True)):
                self.secrets.add(secret)

    def retire(self, agent):
        with contextlib.suppress(Contention), self.open(agent) as tracker:
            try:
                lost = tracker.sync().get("remote_was")
            except RemoteError as error:
                assert error.code != "remote_rewritten", "the remote lost commits"
                raise
            assert lost in (None, "rewritten"), "the remote lost commits"

    def teardown(self):
        try:
            self.check_the_end()
        finally:
            self.world.cleanup.close()
            shutil.rmtree(self.world.root, ignore_errors=True)

    def check_the_end(self):
        for agent in [*range(len(SKEWS))] * 2:
            self.retire(agent)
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
            entry["text"].split()[0] for issue in final for entry in issue.get("comments", ())
        }
        labels = {label for issue in final for label in issue.get("labels", ())}
        assert self.labels <= labels
        assert not self.removed_labels & labels
        holders = {issue["id"]: issue.get("claim", {}).get("actor") for issue in final}
        assert all(holders[issue] == actor for issue, (actor, _) in self.holders.items())
        published = git(self.world.remote, "log", "-p", "-m", "ledger")
        assert not [secret for secret in self.secrets if secret in published]


def simulate(transport, **options):
    soak, counts = int(os.environ.get("BD_SOAK", 0)), collections.Counter()
    usual = {
        "max_examples": (soak + 1) // 2 or sized(sample=2, whole=4),
        "stateful_step_count": 50 if soak else 25,
    }
    chosen = settings(phases=[Phase.generate], report_multiple_bugs=False, **{**usual, **options})
    run_state_machine_as_test(lambda: Fleet(transport, counts), settings=chosen)
    print(f"{transport}: {counts['operations']:,} operations, {counts['faults']:,} faults")


@pytest.mark.sampled
@pytest.mark.parametrize("transport", ["path", "http"])
@pytest.mark.slow_after(1)
def test_one_holder_nothing_lost_and_all_converge(transport):
    simulate(transport)


@pytest.mark.slow
def test_the_simulation_fails_without_the_compare_and_swap(monkeypatch):
    monkeypatch.setattr(transport_dulwich, "check_base", lambda advertised, base: None)
    with pytest.raises(AssertionError, match=r"second confirmed holder|remote lost commits"):
        simulate("path", max_examples=50)
