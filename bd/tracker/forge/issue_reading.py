"""Finding out what has happened to the forge's issues, in as few requests as can be.

A pass lists the issues and the comments that have changed since the *cursor*. No such list shows a
deletion, so it also compares the number of open, labelled issues with the number that it expects.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from bd.forges.client import TooManyPages
from bd.forges.forge import Forge
from bd.forges.issue_list import LAG
from bd.model import forge_incoming
from bd.model.events import time_in
from bd.model.forge_incoming import IssueSighting
from bd.model.forge_links import Deed, ForgeComment, ForgeIssue, ForgeLink, link_of
from bd.model.forge_outgoing import mark_of
from bd.model.issue import Issue, Key, is_live
from bd.model.text import same_name
from bd.store.index.forge import Linked
from bd.store.local.state import StateFolder

_MEMO = "forge-issues"


class Lookups(NamedTuple):
    issue: Callable[[str], Issue | None]  # by id
    imported: Callable[[ForgeIssue], Issue | None]


class Seen(NamedTuple):
    key: Key | None  # None if it is new here
    sighting: IssueSighting


class IssueReader:
    def __init__(
        self,
        forge: Forge,
        label: str | None,
        linked: Sequence[Linked],
        lookups: Lookups,
        state: StateFolder,
    ) -> None:
        """`linked` must have been read before this, so that it is no newer than what is seen."""
        self.issues = forge.issues()
        self.census = self.issues.census(label)
        self.can_write = cache(lambda name: bool(name) and forge.can_write(name))
        own = (it for it in linked if it.link.repository == self.census.repository)
        self.linked = {it.link.number: it for it in own if it.link.number}
        self._elsewhere = {
            it.link.number: it.key for it in linked if it.link.repository != self.census.repository
        }
        self.has_read_linked = False  # all of them, as they are now
        self._has_lagged = False
        self.refusals: list[tuple[ForgeIssue, str]] = []  # new ones, each with who labelled it
        self._label = label
        self._lookups = lookups
        self._state = state
        self._name = [self.census.repository, label]
        memo = state.recall(_MEMO)
        self._memo = memo if memo.get("name") == self._name else {}
        # When each issue whose label does not count was last updated, by its number.
        self.refused: dict[str, int] = dict(self._memo.get("refused", {}))
        self._cursor = self._last_cursor()
        self._is_quiet = False

    def _last_cursor(self) -> int:
        links = [it.link for it in self.linked.values()]
        oldest = min((it.updated_at for it in links), default=0)
        shared = max((it.cursor for it in links), default=0) or oldest
        # This clone's own cursor says nothing of an issue that another has linked since.
        return max(shared, self._memo.get("cursor", 0) * (self._memo.get("links") == len(links)))

    def remember(self, new_links: int) -> None:
        """Call it once all that was seen is in the ledger."""
        # An unchanged cursor gives the same requests, which GitHub answers for free.
        cursor = self._cursor if self._is_quiet else self.census.now
        facts = {"cursor": cursor, "links": len(self.linked) + new_links, "refused": self.refused}
        turn = self._memo.get("turn", 0) + 1
        self._state.remember(_MEMO, {"name": self._name, "turn": turn, **facts})

    def read(self) -> Iterator[Seen]:
        """The linked issues come first, so that a pass that is cut short can move the cursor."""
        listed, comments = self._changes()
        if self._label and not (self._cursor and self._is_count_right(listed)):
            labelled = {it.number: it for it in self.issues.labelled(self._label)}
            self.refused = {n: at for n, at in self.refused.items() if int(n) in labelled}
            listed = {**listed, **labelled}
            unlisted = self._counted() - listed.keys()
        else:
            unlisted = self._next_uncounted()
        for number, known in self.linked.items():
            link = known.link
            said = None if comments is None or link.is_behind else comments.get(number, [])
            is_wanted = number in unlisted or said is None or self._awaits_own_label(link)
            if number in listed or (not link.is_gone and (is_wanted or said)):
                yield from self._look_again(known, listed.get(number), said, is_wanted)
        self.has_read_linked = not self._has_lagged
        for there in sorted(listed.values()):
            if there.number not in self.linked:
                yield from self._look_first(there)

    def _changes(self) -> tuple[dict[int, ForgeIssue], dict[int, list[ForgeComment]] | None]:
        """The issues and comments that have changed. None stands for any comment."""
        with suppress(TooManyPages):
            if self._cursor:
                listed = {it.number: it for it in reversed(self.issues.issues_since(self._cursor))}
                comments: dict[int, list[ForgeComment]] = {}
                for comment in self.issues.comments_since(self._cursor):
                    comments.setdefault(comment.number, []).append(comment)
                self._is_quiet = not (listed or comments)
                return listed, comments
        return {}, None

    def _counted(self) -> set[int]:
        """The linked issues that were open and labelled when they were last seen."""
        return {
            number
            for number, (_, link, _) in self.linked.items()
            if link.is_open and not link.is_gone and self._had_label(link)
        }

    def _had_label(self, link: ForgeLink) -> bool:
        return any(same_name(it, self._label) for it in link.labels)

    def _awaits_own_label(self, link: ForgeLink) -> bool:
        """Whether a clone that does not know this label has seen it replace the issue's old one."""
        has_old = any(same_name(it, link.label) for it in link.labels)
        return link.is_unlabelled and not has_old and self._had_label(link)

    def _is_count_right(self, listed: Mapping[int, ForgeIssue]) -> bool:
        expected = (self._counted() | set(map(int, self.refused))) - listed.keys()
        return len(expected) + sum(map(self._is_offered, listed.values())) == self.census.labelled

    def _is_offered(self, there: ForgeIssue) -> bool:
        return bool(self._label) and there.is_open and there.has_label(str(self._label))

    def _next_uncounted(self) -> set[int]:
        """The live issues that the count leaves out take turns to show that they still exist."""
        live = {n for n, it in self.linked.items() if it.is_live and not it.link.is_gone}
        numbers = sorted(live - self._counted())
        return {numbers[self._memo.get("turn", 0) % len(numbers)]} if numbers else set()

    def _look_again(
        self,
        known: Linked,
        there: ForgeIssue | None,
        comments: list[ForgeComment] | None,
        is_wanted: bool,
    ) -> Iterator[Seen]:
        link, issue = known.link, self._lookups.issue(known.key)
        if issue is None:
            return
        if there is None:
            if not (is_wanted or self._unrecorded(issue, link, comments or [])):
                return
            if (there := self.issues.issue(link.number)) is None:
                yield Seen(known.key, IssueSighting(link, None))
                return
        if there.updated < link.updated_at:
            self._has_lagged = True
            return
        has_news = link.is_moved_to(self._label, there) or forge_incoming.needs_history(
            issue, link, there
        )
        deeds = self.issues.history(there) if has_news else None
        said = comments if link.is_followed else None  # none were taken in meanwhile
        yield Seen(known.key, self._sight(issue, link, there, said, deeds))

    def _look_first(self, there: ForgeIssue) -> Iterator[Seen]:
        refused_at = self.refused.pop(str(there.number), None)
        if not (self._label and there.has_label(self._label)) or self._is_being_published(there):
            return
        issue = self._linked_before_move(there) or self._lookups.imported(there)
        if not (there.is_open or (issue and is_live(issue))):
            return
        deeds = [] if refused_at == there.updated else self.issues.history(there)
        labelling = forge_incoming.last_labelling(deeds, self._label)
        if labelling and self.can_write(labelling.actor):
            link = ForgeLink(self.census.repository, there.number, label=self._label)
            sighting = self._sight(issue, link, there, None, deeds)
            link = forge_incoming.first_link(issue, link, sighting)
            yield Seen(issue["id"].lower() if issue else None, sighting._replace(link=link))
        elif there.is_open:
            is_settled = there.updated < self.census.now - LAG  # or its history may still grow
            self.refused[str(there.number)] = there.updated if is_settled else 0
            if refused_at is None:
                self.refusals.append((there, labelling.actor if labelling else ""))

    def _linked_before_move(self, there: ForgeIssue) -> Issue | None:
        """A forge that has moved to another host keeps each issue's number and time."""
        key = self._elsewhere.get(there.number)
        issue = self._lookups.issue(key) if key else None
        return issue if issue and time_in(issue, "created_at") == there.created else None

    def _is_being_published(self, there: ForgeIssue) -> bool:
        kind, name = mark_of(there.body)
        issue = self._lookups.issue(name) if kind == "issue" else None
        link = issue and link_of(issue)
        return bool(link and link.number in (0, there.number)) and self.is_by_bd(there)

    def is_by_bd(self, posted: ForgeIssue | ForgeComment) -> bool:
        """An outsider can copy bd's mark. An App is no collaborator, but must be installed."""
        text = posted.text if isinstance(posted, ForgeComment) else posted.body
        return bool(mark_of(text)[0]) and (posted.is_by_app or self.can_write(posted.author))

    def _unrecorded(
        self, issue: Issue | None, link: ForgeLink, comments: Sequence[ForgeComment]
    ) -> list[ForgeComment]:
        own = {link.comment, *link.asked.values()}
        return forge_incoming.unknown(issue, [it for it in comments if it.id not in own])

    def _sight(
        self,
        issue: Issue | None,
        link: ForgeLink,
        there: ForgeIssue,
        comments: list[ForgeComment] | None,
        deeds: list[Deed] | None,
    ) -> IssueSighting:
        is_followed = (
            not link.label or there.has_label(link.label) or link.is_moved_to(self._label, there)
        )
        if comments is None:
            comments = (
                self.issues.comments(link.number) if there.has_comments and is_followed else []
            )
        new = self._unrecorded(issue, link, comments)
        own = [it for it in new if self.is_by_bd(it)]
        names = {it.author for it in new}
        if deeds is not None:
            # Only the author, and those with write access, can edit an issue.
            edits = [] if self.can_write(there.author) else self.issues.edits(there)
            deeds = [*deeds, *edits]
            names |= {there.author, *(it.actor for it in deeds)}
        writers = frozenset(filter(self.can_write, names))
        others = [it for it in new if it not in own]
        return IssueSighting(link, there, others, own, deeds or (), writers, self._label)
