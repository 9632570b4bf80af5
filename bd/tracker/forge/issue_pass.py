"""One pass over the forge's issues: read the forge, record that in one write, and then send."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from bd.errors import BdError, Contention, InvalidInput, Refused, RemoteError
from bd.forges.client import ForgeRefusal
from bd.forges.forge import Forge
from bd.formats.interchange import vocabulary
from bd.model import addresses, forge_incoming, ids, reviews, times
from bd.model.fields import with_defaults
from bd.model.forge_links import ForgeIssue, ForgeLink, is_same_issue, link_of, set_link
from bd.model.forge_outgoing import LONGEST_BODY, owed_by, published
from bd.model.issue import Issue, as_issue, differences, is_live
from bd.store.index.forge import linked, owing_the_forge, referring_to
from bd.store.index.view import View
from bd.store.local.lock import try_lock
from bd.store.transaction import Need, Transaction
from bd.tracker.forge.issue_reading import IssueReader, Lookups, Seen
from bd.tracker.forge.issue_sending import Sender
from bd.tracker.forge.news import ForgeChange, ForgeEvent
from bd.tracker.forge.pull_requests import PullRequests

_SENDER = "forge-sender"


class IssuePass:
    def __init__(self, tracker: PullRequests, forge: Forge, label: str | None) -> None:
        self._tracker = tracker
        self._state = tracker._ledger.branch.state
        lookups = Lookups(
            lambda name: self._look_up(lambda view: view.find(name)),
            lambda there: self._look_up(lambda view: _imported(view, there)),
        )
        self._reader = IssueReader(forge, label, tracker._read(linked), lookups, self._state)
        self._is_whole = True  # whether all that was seen is in the ledger

    def _look_up(self, question: Callable[[View], Issue | None]) -> Issue | None:
        """A pass makes thousands of these, so they do not look for hand edits again."""
        with self._tracker._using_ledger() as ledger, ledger.checkout.trusted():
            return self._tracker._read(question)

    def run(
        self, may_send: Callable[[Sequence[ForgeChange]], bool], notice_merges: Callable[[], None]
    ) -> list[ForgeChange]:
        found: list[Seen] = []
        try:
            found.extend(self._reader.read())
        except RemoteError:
            with suppress(BdError):  # a first pass may need more than one hour's requests
                if not self._closes_unmerged_work(found):
                    self._record(found)
            raise
        if self._closes_unmerged_work(found):
            notice_merges()
        made = self._record(found)
        if self._is_whole:
            self._reader.remember(sum(not it.sighting.link.url for it in found))
        with self._sender() as sender:
            owed = list(self._owed(sender, self._tracker._read(owing_the_forge)))
            if not may_send(owed):
                return made + [{**it, "event": "withheld"} for it in owed]
            return [*made, *sender.send([it["id"] for it in owed])]

    def rehearse(self) -> list[ForgeChange]:
        self._reader.refused.clear()  # a pass says each once, and nobody may have read that
        found = list(self._reader.read())
        sender = self._own_sender()

        def operation(tx: Transaction) -> list[ForgeChange]:
            tx.act = tx.act._replace(force=True)
            made = self._take_in(tx, found)
            names = [it["id"] for it in [*owing_the_forge(tx.view), *made]]
            issues = filter(None, map(tx.find, dict.fromkeys(names)))
            return [*made, *self._owed(sender, list(issues))]

        return self._tracker._rehearse(operation)

    def publish(self, name: str) -> ForgeChange:
        census = self._reader.census

        def change(tx: Transaction, issue: Issue) -> None:
            link = link_of(issue)
            if link is None or link.is_gone or link.repository != census.repository:
                _check_publishable(issue, is_linked=link is not None)
                forge_incoming.take_back(issue, tx.act)
                link = ForgeLink(census.repository, updated_at=census.now)
            set_link(issue, link._replace(refused=""))

        self._tracker._change("publish", [name], change, confirm=True)
        with self._sender() as sender:
            sent = list(sender.send([name]))
        if sent and sent[0]["event"] == "refused":
            raise ForgeRefusal(sent[0]["message"], "Mend that, and publish it again.")
        issue = self._tracker._read(lambda view: view.issue(name))
        if not ((link := link_of(issue)) and link.number):
            hint = "If that has died, any `bd forge sync` finishes it in a few minutes."
            raise Contention(f"Another clone is publishing {name}", hint)
        return _change("out", issue, link.url)

    def _record(self, found: Sequence[Seen]) -> list[ForgeChange]:
        def operation(tx: Transaction) -> list[ForgeChange]:
            made = self._take_in(tx, found)
            if tx.edits:
                tx.require(Need.CONFIRM)
            return made

        # The forge's close is a fact, whatever the issue still waits for.
        return self._tracker._write(operation, force=True).value if found else self._refusals()

    def _closes_unmerged_work(self, found: Sequence[Seen]) -> bool:
        """A merge may have closed the forge's issue. Unnoticed, that change would be dropped."""
        keys = [key for key, it in found if key and it.there and not it.there.is_open]
        return any(
            map(reviews.unmerged_commit, self._tracker._read(lambda view: view.issues(keys)))
        )

    def _take_in(self, tx: Transaction, found: Sequence[Seen]) -> list[ForgeChange]:
        reader = self._reader
        current = [it for it in found if _is_current(tx, it)]
        own = [it.link for it in linked(tx.view) if it.link.repository == reader.census.repository]
        self._is_whole = len(current) == len(found) and reader.has_read_linked
        # Another pass may have linked more, and an unfinished publishing has the number 0.
        self._is_whole &= {it.number for it in own} == reader.linked.keys()
        is_overtaken = any(it.cursor > reader.census.now for it in own)
        made = []
        for seen in current:
            try:
                with tx.savepoint():
                    made += self._take_one(tx, seen, is_overtaken=is_overtaken)
            except (InvalidInput, Refused) as error:  # one issue must not hold up the others
                issue = seen.key and tx.find(seen.key)
                made.append(_about(seen.sighting.link.number, issue or None, error.message))
        tx.describe("forge", *made)
        return [*made, *self._refusals()]

    def _take_one(self, tx: Transaction, seen: Seen, *, is_overtaken: bool) -> list[ForgeChange]:
        there, is_first = seen.sighting.there, not seen.sighting.link.url
        before = tx.find(seen.key) if seen.key else None
        issue = tx.find(seen.key) if seen.key else there and _new_issue(tx, there)
        assert issue

        def save() -> None:
            issue.update(tx.save(issue))

        words = forge_incoming.take_in(issue, seen.sighting, tx.act, save)
        if before and not differences(before, issue):
            return []
        self._finish_link(issue, before, seen, is_overtaken=is_overtaken)
        save()
        if issue["status"] == "deleted":
            return []
        if is_first:
            words.insert(0, "linked to the issue that was here" if before else issue["title"])
        event: ForgeEvent = "gone" if there is None else "in" if before else "new"
        return [_change(event, issue, "; ".join(words))] if words else []

    def _finish_link(
        self, issue: Issue, before: Issue | None, seen: Seen, *, is_overtaken: bool
    ) -> None:
        """Record where the issue is on the forge, and how far this pass has read."""
        link, there = link_of(issue), seen.sighting.there
        assert link
        old = before and link_of(before)
        replaceable = (None, old and old.url, addresses.by_number(link.number))
        if there and issue.get("external_ref") in replaceable:
            issue["external_ref"] = there.url
        link = link._replace(
            updated_at=there.updated if there else 0,
            cursor=self._reader.census.now if self._is_whole else link.cursor,
            is_behind=is_overtaken and not seen.sighting.link.url,
        )
        set_link(issue, link)

    def _refusals(self) -> list[ForgeChange]:
        words = "{}, who has no write access, labelled it. Remove the label and add it again"
        return [
            {**_about(there.number, None, words.format(who or "Someone")), "title": there.title}
            for there, who in self._reader.refusals
        ]

    def _owed(self, sender: Sender, issues: Sequence[Issue]) -> Iterator[ForgeChange]:
        for issue in issues:
            link = link_of(issue)
            if link and sender.is_free(link) and (owed := owed_by(issue, link)):
                yield _change("out", issue, owed.in_words())

    @contextmanager
    def _sender(self) -> Iterator[Sender]:
        """Wait until no other process of this clone is sending."""
        descriptor = self._state.open(f"{_SENDER}.lock")
        try:
            while not try_lock(descriptor):
                time.sleep(0.05)
            if not self._state.read(_SENDER):
                self._state.write(_SENDER, ids.random_token().encode())
            yield self._own_sender()
        finally:
            os.close(descriptor)

    def _own_sender(self) -> Sender:
        name = self._state.read(_SENDER).decode(errors="replace")
        return Sender(self._reader, name, self._tracker._write, self._tracker.now)


def _is_current(tx: Transaction, seen: Seen) -> bool:
    """False if another pass has recorded something since this one began, which may be newer."""
    issue, (link, there, *_) = tx.find(seen.key) if seen.key else None, seen.sighting
    if link.url:
        return issue is not None and link_of(issue) == link
    assert there
    if issue and (own := link_of(issue)) and own.repository == link.repository:
        return False
    known = referring_to(tx.view, addresses.numbered(there.url) or "")
    return not any((other := link_of(it)) and other[:2] == link[:2] for it in known)


def _imported(view: View, there: ForgeIssue) -> Issue | None:
    """The issue here that stands for it and is not linked, preferably one that was imported."""

    def is_import(issue: Issue) -> bool:
        return times.to_instant(issue["created_at"]) == there.created

    by_number = referring_to(view, addresses.by_number(there.number))
    found = [
        *referring_to(view, addresses.numbered(there.url) or ""),
        *(it for it in by_number if is_same_issue(it, there.created, there.title)),
    ]
    return max((it for it in found if link_of(it) is None), key=is_import, default=None)


def _new_issue(tx: Transaction, there: ForgeIssue) -> Issue:
    """It gets the id that an import would give it."""
    name = ids.derived_id(tx.setting("prefix"), there.url.lower())
    fields = {
        **tx.new_issue(None if tx.find(name) or tx.view.exists(name.lower()) else name),
        "priority": vocabulary.priority_in_labels(list(there.labels)),
        "issue_type": vocabulary.type_in_labels(list(there.labels)),
        "created_at": times.to_stamp(there.created),
        "created_by": there.author,
    }
    return as_issue(with_defaults(fields, tx.act.stamp))


def _check_publishable(issue: Issue, *, is_linked: bool) -> None:
    name, reference = issue["id"], issue.get("external_ref", "")
    if not is_live(issue):
        raise Refused(f"{name} is {issue['status']}", f"Run `bd reopen {name}` first.")
    if addresses.numbered(reference) and not is_linked:
        hint = f"Label it there. Or, to make a second, run `bd update {name} --external-ref ''`."
        raise Refused(f"{name} is on a forge already, as {reference}", hint)
    if len(published(issue)[1]) > LONGEST_BODY:
        message = f"The description of {name} is longer than {LONGEST_BODY:,} characters"
        raise Refused(message, "Move some of it to the notes, which are not published.")
    if is_linked and addresses.numbered(reference):
        del issue["external_ref"]  # it names an issue that is gone


def _change(event: ForgeEvent, issue: Issue, message: str) -> ForgeChange:
    link = link_of(issue)
    names: ForgeChange = {
        "event": event,
        "id": issue["id"],
        "title": issue["title"],
        "message": message,
    }
    return {**names, "number": link.number} if link and link.number else names


def _about(number: int, issue: Issue | None, message: str) -> ForgeChange:
    name, title = (issue["id"], issue["title"]) if issue else (f"#{number}", "")
    return {"event": "ignored", "id": name, "title": title, "message": message, "number": number}
