"""Sending the forge what issues owe it, once.

A forge cannot tell a repeated request from a new one. So a clone first has the remote confirm that
it is the issue's *sender*, for a few minutes. Whoever follows a dead sender looks before posting.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from bd.errors import BdError
from bd.forges.client import TIMEOUT_SECONDS, ForgePaused, ForgeRefusal
from bd.model import forge_outgoing, times
from bd.model.forge_links import ForgeIssue, ForgeLink, digest, link_of, set_link
from bd.model.forge_outgoing import Owed, owed_by
from bd.model.issue import Issue
from bd.store.transaction import Need, Transaction
from bd.tracker.forge.issue_reading import IssueReader
from bd.tracker.forge.news import ForgeChange

_TURN = 3 * times.MINUTE
_MARGIN = 2 * TIMEOUT_SECONDS * times.SECOND  # for a slow request, and for clocks that differ
_ISSUES_IN_A_TURN = 25

MakeWrite = Callable[[Callable[[Transaction], None]], object]


class _Parcel:
    """What one issue owes, and its link as that is sent."""

    def __init__(self, issue: Issue, link: ForgeLink) -> None:
        self.issue = issue
        self.owed = owed_by(issue, link)
        self.follows_dead_sender = bool(link.sender)
        self.before = self.link = link
        self.is_in_doubt = False  # whether a request may have arrived although its reply did not
        self.is_done = False
        self.refusal = ""


class _TurnIsOver(Exception):
    pass


class Sender(NamedTuple):
    reader: IssueReader
    name: str  # the clone's. Only one of its processes may use it at a time.
    write: MakeWrite
    now: Callable[[], int]

    def is_free(self, link: ForgeLink) -> bool:
        is_taken = link.sender not in ("", self.name) and self.now() < link.sending_until
        return link.repository == self.reader.census.repository and not is_taken

    def send(self, ids: Sequence[str]) -> Iterator[ForgeChange]:
        waiting = list(ids)
        while batch := waiting[:_ISSUES_IN_A_TURN]:
            del waiting[:_ISSUES_IN_A_TURN]
            parcels = self._reserve(batch)
            try:
                with suppress(_TurnIsOver):
                    for parcel in parcels:
                        self._send(parcel)
            except BaseException:
                with suppress(BdError):  # the next pass looks at what has arrived
                    self._record(parcels)
                raise
            self._record(parcels)
            yield from (_told(it) for it in parcels if it.is_done and it.owed)
            if any(it.is_done for it in parcels):
                waiting += [it.issue["id"] for it in parcels if not it.is_done]

    def _reserve(self, ids: Sequence[str]) -> list[_Parcel]:
        parcels: list[_Parcel] = []

        def operation(tx: Transaction) -> None:
            tx.require(Need.CONFIRM)
            parcels.clear()
            for issue in filter(None, map(tx.find, ids)):
                link = link_of(issue)
                if link and self.is_free(link) and (parcel := _Parcel(issue, link)).owed:
                    parcel.before = parcel.link = link._replace(
                        refused="",
                        sender=self.name,
                        sending_until=tx.act.now + _TURN,
                        sending_state_since=self.reader.census.now if parcel.owed.state else 0,
                    )
                    set_link(issue, parcel.link)
                    parcels.append(parcel)
                    tx.save(issue)
            tx.describe("forge", *(it.issue for it in parcels))

        self.write(operation)
        return parcels

    def _send(self, parcel: _Parcel) -> None:
        with _noting_faults(parcel):
            if parcel.owed.is_new:
                self._publish(parcel)
            elif self._is_as_last_seen(parcel):
                # The comments go first, so that the reason is there when people hear of the close.
                with _noting_faults(parcel):
                    self._post_comments(parcel)
                self._set_state(parcel)
            else:
                parcel.owed, parcel.link = Owed(), parcel.link._replace(is_behind=True)
        if parcel.refusal:
            parcel.link = parcel.link._replace(refused=digest(owed_by(parcel.issue, parcel.link)))
        parcel.is_done = True

    def _is_as_last_seen(self, parcel: _Parcel) -> bool:
        link, there = parcel.link, self.reader.issues.issue(parcel.link.number)
        if there is None or there.is_open != link.is_open:
            return False
        return not link.label or link.is_unlabelled or there.has_label(link.label)

    def _check_turn(self, parcel: _Parcel) -> None:
        if self.now() > parcel.link.sending_until - _MARGIN:
            raise _TurnIsOver

    def _publish(self, parcel: _Parcel) -> None:
        there = self._published_before(parcel) if parcel.follows_dead_sender else None
        if there is None:
            self._check_turn(parcel)
            there = self.reader.issues.create(*forge_outgoing.published(parcel.issue))
        parcel.link = parcel.link._replace(
            number=there.number,
            url=there.url,
            text=there.text,
            text_at=there.updated,
            updated_at=there.created,
        )

    def _published_before(self, parcel: _Parcel) -> ForgeIssue | None:
        mark = "issue", parcel.issue["id"]
        recent = self.reader.issues.issues_since(parcel.link.updated_at)
        marked = (it for it in recent if forge_outgoing.mark_of(it.body) == mark)
        return min(filter(self.reader.is_by_bd, marked), default=None)

    def _post_comments(self, parcel: _Parcel) -> None:
        issues, number = self.reader.issues, parcel.link.number
        if parcel.follows_dead_sender:
            own = filter(self.reader.is_by_bd, issues.comments(number))
            parcel.link = forge_outgoing.with_own_comments(parcel.link, own)
        owed = owed_by(parcel.issue, parcel.link)
        if owed.status:
            self._check_turn(parcel)
            comment = parcel.link.comment
            if not (comment and issues.edit_comment(comment, owed.status)):
                comment = issues.comment(number, owed.status)
            parcel.link = parcel.link._replace(comment=comment, said=digest(owed.status))
        for name, text in owed.questions.items():
            self._check_turn(parcel)
            parcel.link = parcel.link.with_question(name, issues.comment(number, text))

    def _set_state(self, parcel: _Parcel) -> None:
        if parcel.owed.state:
            self._check_turn(parcel)
            there = self.reader.issues.set_state(parcel.link.number, parcel.owed.state)
            parcel.link = parcel.link._replace(is_open=there.is_open, updated_at=there.updated)

    def _record(self, parcels: Sequence[_Parcel]) -> None:
        def operation(tx: Transaction) -> None:
            tx.require(Need.CONFIRM)
            for parcel in parcels:
                issue = tx.find(parcel.issue["id"])
                if issue and (link := link_of(issue)) and link.sender == self.name:
                    set_link(issue, _with_results(link, parcel))
                    if parcel.owed.is_new and parcel.refusal:
                        del issue["forge_link"]
                    elif parcel.owed.is_new and parcel.link.url:
                        issue.setdefault("external_ref", parcel.link.url)
                    tx.save(issue)
            tx.describe("forge", *(it.issue for it in parcels))

        if parcels:
            self.write(operation)


@contextmanager
def _noting_faults(parcel: _Parcel) -> Iterator[None]:
    """Only a refusal that concerns this issue alone lets the pass go on."""
    try:
        yield
    except ForgePaused:
        parcel.is_in_doubt = True
        raise
    except ForgeRefusal as refusal:
        is_denied = refusal.code == "forge_denied"
        if not (is_denied and parcel.follows_dead_sender):  # who may have published it already
            parcel.refusal = refusal.message
        if is_denied:
            raise


def _with_results(link: ForgeLink, parcel: _Parcel) -> ForgeLink:
    """What another pass has taken in meanwhile stands, since it may be newer."""
    versions = zip(link, parcel.before, parcel.link, strict=True)
    merged = ForgeLink._make(sent if now == before else now for now, before, sent in versions)
    if parcel.before.sending_state_since and not link.sending_state_since:  # it saw this arrive
        merged = merged._replace(is_open=link.is_open)
    for name, comment in parcel.link.asked.items():
        merged = merged.with_question(name, comment)
    if parcel.is_in_doubt:
        return merged
    if parcel.follows_dead_sender and not parcel.is_done:  # the next sender must still look first
        return merged._replace(sending_until=0)
    return merged._replace(sender="", sending_until=0, sending_state_since=0)


def _told(parcel: _Parcel) -> ForgeChange:
    issue = parcel.issue
    words = parcel.link.url if parcel.owed.is_new else parcel.owed.in_words()
    return {
        "event": "refused" if parcel.refusal else "out",
        "id": issue["id"],
        "title": issue["title"],
        "number": parcel.link.number,
        "message": parcel.refusal or words,
    }
