"""Taking in what has happened to an issue on the forge.

An *outsider* is anyone without write access there. What an outsider writes reaches an agent only
if someone with write access has labelled the issue since, or a person here approves it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bd.model import claims, credentials, proposals, questions, reviews, times
from bd.model.events import Act, Identity, add_comment, events_of, time_in
from bd.model.forge_links import (
    Deed,
    DeedKind,
    ForgeComment,
    ForgeIssue,
    ForgeLink,
    digest,
    link_of,
    set_link,
)
from bd.model.forge_outgoing import CLOSED_THERE, as_written, with_own_comments
from bd.model.issue import NEEDS_HUMAN, Comment, Issue, is_live
from bd.model.mentions import CODE, markdown_tokens
from bd.model.readers import MAX_TITLE_LENGTH
from bd.model.text import counted, cut_off, one_line, same_name

_LONGEST_BODY = 200_000
_LONGEST_COMMENT = 20_000
# Outsiders must not be able to fill an issue's file.
_LONGEST_OUTSIDE_COMMENT = 5000
_MOST_OUTSIDE_COMMENTS = 100
_GONE = "It was deleted or transferred on the forge"
_HTML_COMMENT = r"<!--[\s\S]*?(?:-->|\Z)"
_UNICODE_TAG = "[\U000e0000-\U000e007f]"
# A close or a reopening that is later than this after a pass began was not sent by that pass.
_LONGEST_PASS = 10 * times.MINUTE


class IssueSighting(NamedTuple):
    """What one pass has learnt about one issue."""

    link: ForgeLink  # as it was before the forge was asked
    there: ForgeIssue | None  # None if it is gone
    comments: Sequence[ForgeComment] = ()  # new or edited
    own_comments: Sequence[ForgeComment] = ()  # by bd, and not on record
    deeds: Sequence[Deed] = ()  # if `needs_history`
    writers: frozenset[str] = frozenset()  # those in all this who have write access
    label: str | None = None  # the one that the reading clone has chosen


def needs_history(issue: Issue, link: ForgeLink, there: ForgeIssue) -> bool:
    if link.is_open != there.is_open or link.sending_state_since:
        return True
    if link.label and not there.has_label(link.label):
        return False
    return link.is_unlabelled or link.text != there.text or proposals.is_held_by_forge(issue)


def last_labelling(deeds: Sequence[Deed], label: str) -> Deed | None:
    found = [it for it in deeds if it.kind == "labelled" and same_name(it.label, label)]
    return found[-1] if found else None


def first_link(issue: Issue | None, link: ForgeLink, seen: IssueSighting) -> ForgeLink:
    """The link to start from. An imported issue's is open or closed as it was when imported."""
    if issue is None:
        return link
    if old := link_of(issue):  # the forge has moved
        return link._replace(is_open=old.is_open, labels=old.labels)
    closes = [it.at for it in seen.deeds if it.kind == "closed"]
    came_closed = any(abs(at - time_in(issue, "closed_at")) < 2 * times.SECOND for at in closes)
    reopened_here = is_live(issue) and any(
        time_in(it, "at") > max(closes, default=times.FOREVER) for it in events_of(issue, "reopen")
    )
    return link._replace(is_open=not (came_closed or reopened_here))


def unknown(issue: Issue | None, comments: Sequence[ForgeComment]) -> list[ForgeComment]:
    """Those that the issue lacks, or has in an earlier wording."""
    known = {it.get("on_forge") for it in issue.get("comments", ())} if issue else set()
    return [it for it in comments if _version(it) not in known and it.text.strip()]


def take_back(issue: Issue, act: Act) -> None:
    """An issue that was gone is on the forge again. It stays held only if it was held before."""
    last = events_of(issue, "filed", "admit")[-2:]
    if [it.get("note") for it in last if it.get("waits")] == [_GONE] and last[-1].get("waits"):
        proposals.approve(issue, act)


def take_in(issue: Issue, seen: IssueSighting, act: Act, save: Callable[[], None]) -> list[str]:
    """Change the issue, and say how. It calls `save` if a step must be saved before the next."""
    return list(_Intake(issue, seen, act, save).run())


class _Intake:
    def __init__(
        self, issue: Issue, seen: IssueSighting, act: Act, save: Callable[[], None]
    ) -> None:
        self._issue = issue
        self._seen = seen
        self._act = act
        self._save = save
        self._link = with_own_comments(seen.link, seen.own_comments)

    def run(self) -> Iterator[str]:
        issue, there = self._issue, self._seen.there
        if there is None:
            self._change_link(is_gone=True, is_behind=False)
            yield from self._hold(_GONE, "")
            return
        if self._link.is_gone:  # a forge may hide an issue for a time
            take_back(issue, self._as("the forge"))
            yield "it is on the forge again"
        self._change_link(url=there.url, is_gone=False, is_behind=False)
        was_unlabelled = self._link.is_unlabelled
        if self._link.is_moved_to(self._seen.label, there):  # which counts if a writer put it on
            self._change_link(label=str(self._seen.label), is_unlabelled=True)
        self._change_link(is_unlabelled=self._is_unlabelled(there))
        yield from self._take_state(there)
        if self._link.is_unlabelled != was_unlabelled and is_live(issue):
            yield self._set_aside() if self._link.is_unlabelled else self._take_up()
        yield from self._take_labels(there)
        if not self._link.is_unlabelled:
            yield from self._take_text(there)
            yield from self._take_comments()

    def _change_link(self, **facts: str | int | tuple[str, ...]) -> None:
        self._link = self._link._replace(**facts)  # type: ignore[arg-type]
        set_link(self._issue, self._link)

    def _last(self, kind: DeedKind) -> Deed:
        found = [it for it in self._seen.deeds if it.kind == kind]
        return found[-1] if found else Deed(kind, "someone", 0)

    def _as(self, name: str) -> Act:
        return self._act._replace(who=Identity(name or "someone", "forge"))

    def _labelling(self) -> Deed | None:
        """The deed that put the label on, if it was done by someone with write access."""
        deed = last_labelling(self._seen.deeds, self._link.label)
        return deed if deed and deed.actor in self._seen.writers else None

    def _is_unlabelled(self, there: ForgeIssue) -> bool:
        if self._link.label and not there.has_label(self._link.label):
            return True
        return self._link.is_unlabelled and not self._labelling()

    def _take_state(self, there: ForgeIssue) -> Iterator[str]:
        link, issue = self._link, self._issue
        was_open = link.is_open
        if link.sending_state_since and self._has_sent_state():
            was_open = not was_open
            self._change_link(sending_state_since=0)
        self._change_link(is_open=there.is_open)
        if was_open and not there.is_open and is_live(issue):
            yield self._close(there)
        elif there.is_open and not was_open and issue["status"] == "closed":
            who = self._last("reopened").actor
            issue["status"] = "deferred" if link.is_unlabelled else "open"
            if who in self._seen.writers:
                yield f"{who} reopened it"
            else:
                yield from self._hold(f"{who}, who has no write access, reopened it", who)

    def _has_sent_state(self) -> bool:
        """Whether a close or reopening by a pass that has not reported back did arrive."""
        kind = "closed" if self._link.is_open else "reopened"
        delays = (
            it.at - self._link.sending_state_since for it in self._seen.deeds if it.kind == kind
        )
        return any(0 <= it <= _LONGEST_PASS for it in delays)

    def _close(self, there: ForgeIssue) -> str:
        """Only a close as done lets dependents start, so it must mean that the work is there."""
        issue, who = self._issue, self._last("closed").actor
        act, reason = self._as(who), f"{CLOSED_THERE} {who}"
        is_done = there.state == "completed" and who in self._seen.writers
        is_done = is_done and not reviews.unmerged_commit(issue)
        self._stop_job(act)
        if is_done:
            issue.update({"status": "closed", "close_reason": reason})
            return f"{who} closed it"
        reviews.drop(issue, act, reason)
        return f"{who} closed it, so it is dropped"

    def _set_aside(self) -> str:
        self._stop_job(act := self._as("the forge"))
        add_comment(self._issue, act, f"Deferred until the label {self._link.label} is back.")
        self._issue["status"] = "deferred"
        self._issue.pop("defer_until", None)
        return "its label was removed, so it is deferred"

    def _take_up(self) -> str:
        if self._issue["status"] == "deferred":
            self._issue["status"] = "open"
        return "it has its label again"

    def _stop_job(self, act: Act) -> None:
        if "claim" in self._issue:
            claims.hand_back(self._issue, act, "neutral")

    def _hold(self, why: str, who: str) -> Iterator[str]:
        if not is_live(self._issue):
            yield why
            return
        act = self._as(who or "the forge")
        self._stop_job(act)
        proposals.hold(self._issue, act, why)
        yield f"{why}, so it waits for `bd approve {self._issue['id']}`"

    def _take_labels(self, there: ForgeIssue) -> Iterator[str]:
        labels = tuple(_clean(it) for it in there.labels if not same_name(it, NEEDS_HUMAN))
        old, own = self._link.labels, self._issue.get("labels", [])
        if labels != old:
            kept = [it for it in own if it in labels or it not in old]
            self._issue["labels"] = [*kept, *(it for it in labels if it not in old + tuple(kept))]
            self._change_link(labels=labels)
            if self._seen.link.url:  # on a first sight, all is new
                lost, new = sorted({*old} - {*labels}), sorted({*labels} - {*old})
                yield " ".join(["labels", *(f"+{it}" for it in new), *(f"-{it}" for it in lost)])

    def _take_text(self, there: ForgeIssue) -> Iterator[str]:
        issue, link, labelling = self._issue, self._link, self._new_labelling()
        if labelling:
            outsider = self._outsider_since(there, labelling.at + 1, is_certain=False)
        elif link.text != there.text:
            outsider = self._outsider_since(there, link.text_at, is_certain=True)
        else:
            return
        if outsider and not is_live(issue):
            return  # only a live issue can wait for a person, so the edit comes in with a reopening
        if link.text != there.text:
            self._copy_text(there)
            if self._seen.link.url:
                yield "its text has changed"
        self._change_link(text=there.text, text_at=there.updated)
        if labelling:
            self._change_link(labelling=labelling.id)
        if outsider:
            why = f"{outsider}, who has no write access, may have edited it since it was let in"
            yield from self._hold(why, outsider)
        elif labelling and proposals.is_held_by_forge(issue) and self._is_last_word(labelling):
            proposals.approve(issue, self._as(labelling.actor), "Labelled again on the forge")
            yield f"{labelling.actor} let it in again"

    def _new_labelling(self) -> Deed | None:
        deed = self._labelling()
        return deed if deed and deed.id != self._link.labelling else None

    def _is_last_word(self, labelling: Deed) -> bool:
        """Whether no outsider has reopened the issue since."""
        reopening = self._last("reopened")
        return reopening.at < labelling.at or reopening.actor in self._seen.writers

    def _outsider_since(self, there: ForgeIssue, since: int, *, is_certain: bool) -> str:
        """An outsider who has edited the forge's issue since then, or "" if none has.

        If an edit `is_certain` but the forge names no editor, the issue's author is suspected.
        """
        editors = [it.actor for it in self._seen.deeds if it.kind == "edited" and it.at >= since]
        suspects = editors or ([there.author] if is_certain else [])
        return next((it or "someone" for it in suspects if it not in self._seen.writers), "")

    def _copy_text(self, there: ForgeIssue) -> None:
        issue, title = self._issue, as_written(there.title)
        body = whole = _clean(as_written(there.body))[:_LONGEST_BODY].strip()
        if is_outside := there.author not in self._seen.writers:
            # Whoever labelled the issue could not see these.
            title = re.sub(_UNICODE_TAG, "", title)
            body = _without_html_comments(re.sub(_UNICODE_TAG, "", body)).strip()
        old = issue.get("description", "").strip()
        if not self._link.text and old and old not in (body, whole):
            text = f"This was the description until the issue was linked to the forge:\n\n{old}"
            kept = add_comment(issue, self._act, text)
            kept.update({"is_outside": True} if is_outside else {})
        issue["title"] = one_line(_clean(title), MAX_TITLE_LENGTH) or f"#{there.number}"
        issue["description"] = body

    def _take_comments(self) -> Iterator[str]:
        taken = [it for it in unknown(self._issue, self._seen.comments) if self._keep(it)]
        if taken:
            yield counted(len(taken), "comment")
        for comment in (it for it in taken if it.author in self._seen.writers):
            asked = self._link.asked
            still_open = (it["id"] for it in questions.open_questions(self._issue))
            if answered := [it for it in still_open if asked.get(it, comment.id) < comment.id]:
                self._save()  # or the first of all the new comments might count as the answer
                act, name = self._as(comment.author), f"forge-{comment.id}"
                questions.answer_with(self._issue, act, name, answered, keep_claim=False)
                yield f"{comment.author} answered"

    def _keep(self, comment: ForgeComment) -> bool:
        """Add it, or bring its copy up to date. False if the issue has no room for it."""
        known = self._issue.setdefault("comments", [])
        is_outside = comment.author not in self._seen.writers
        copy = next((it for it in known if _is_copy(it, comment)), None)
        if copy is None:
            if is_outside and sum("is_outside" in it for it in known) >= _MOST_OUTSIDE_COMMENTS:
                return False
            made = times.to_stamp(comment.created)
            copy = {"id": f"forge-{comment.id}", "created_at": made, "text": ""}
            known.append(copy)
        text = _clean(comment.text)
        most = _LONGEST_OUTSIDE_COMMENT if is_outside else _LONGEST_COMMENT
        copy["text"] = cut_off(text, most, "… (the forge has the rest)")
        copy.update({"author": comment.author or "someone", "on_forge": _version(comment)})
        if is_outside:
            copy["is_outside"] = True
        return True


def _version(comment: ForgeComment) -> str:
    """A copy is replaced only when this changes, so text that was redacted here stays away."""
    return f"{comment.id} {digest(comment.text)}"


def _is_copy(kept: Comment, comment: ForgeComment) -> bool:
    if "on_forge" in kept:
        return str(kept["on_forge"]).startswith(f"{comment.id} ")
    return (kept.get("author"), time_in(kept, "created_at")) == (comment.author, comment.created)


def _without_html_comments(text: str) -> str:
    """Comments in code stay, unless the parser reads some of that code as HTML after all."""
    pattern = f"{CODE}|(?P<comment>{_HTML_COMMENT})"
    result = re.sub(pattern, lambda it: "" if it["comment"] else it[0], text)
    tokens = markdown_tokens(result)
    is_any_left = any(kind.startswith("html") and "<!--" in content for kind, content in tokens)
    return re.sub(_HTML_COMMENT, "", result) if is_any_left else result


def _clean(text: str) -> str:
    text = text.replace("\r\n", "\n").encode(errors="replace").decode()
    return credentials.masked(text)
