"""Issues on a forge, and the *link* that holds what was last synced with one.

Each side is compared with the link, and never with the other side's clock.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, NamedTuple

from bd.errors import Refused
from bd.model import times
from bd.model.issue import Issue, OwnFields
from bd.model.text import folded
from bd.model.values import Record, content_hash

ForgeState = Literal["open", "completed", "not_planned"]
DeedKind = Literal["labelled", "edited", "closed", "reopened"]


class ForgeIssue(NamedTuple):
    number: int
    url: str
    author: str
    is_by_app: bool
    title: str
    body: str
    labels: tuple[str, ...]
    state: ForgeState
    created: int
    updated: int
    has_comments: bool = False

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def text(self) -> str:
        return digest(self.title, self.body)

    def has_label(self, label: str) -> bool:
        return folded(label) in map(folded, self.labels)


class ForgeComment(NamedTuple):
    id: int  # a later comment has a higher one
    number: int  # of its issue
    author: str
    is_by_app: bool
    text: str
    created: int


class Deed(NamedTuple):
    """Something that someone did to an issue on the forge."""

    kind: DeedKind
    actor: str
    at: int
    label: str = ""
    id: str = ""


class ForgeLink(NamedTuple):
    """It is stored as the issue's `forge_link`. Times are the forge's, but for `sending_until`."""

    repository: str
    number: int = 0  # 0 until a published issue has been made there
    url: str = ""
    label: str = ""  # that let it in. A published issue has none.
    labelling: str = ""  # the id of that deed
    is_open: bool = True
    is_unlabelled: bool = False
    is_gone: bool = False
    is_behind: bool = False  # the cursor may have passed its news, so the next pass reads it whole
    labels: tuple[str, ...] = ()
    text: str = ""  # a digest of the title and the body
    text_at: int = 0  # when that was the text
    updated_at: int = 0  # any older version of the forge's issue is out of date
    cursor: int = 0  # all linked issues have taken in what happened before this
    comment: int = 0  # the id of the one that bd edits in place
    said: str = ""  # a digest of that comment
    questions: tuple[str, ...] = ()  # each as a question's id, a space, and its comment's id
    refused: str = ""  # a digest of what the forge would not take
    # One clone at a time may write to the forge's issue. These stay if it dies meanwhile.
    sender: str = ""
    sending_until: int = 0
    sending_state_since: int = 0  # if it is sending a close or a reopening

    @property
    def is_followed(self) -> bool:
        return not (self.is_unlabelled or self.is_gone)

    def is_moved_to(self, label: str | None, there: ForgeIssue) -> bool:
        """Whether the forge's issue now has `label` in place of the one that let it in."""
        has_lost_own = self.label and not there.has_label(self.label)
        return bool(has_lost_own and label and there.has_label(label))

    @property
    def asked(self) -> dict[str, int]:
        """The id of each posted question's comment, by the question's id."""
        pairs = (it.rpartition(" ") for it in self.questions)
        return {name: int(comment) for name, _, comment in pairs if comment.isdecimal()}

    def with_question(self, question: str, comment: int) -> ForgeLink:
        if question in self.asked:
            return self
        return self._replace(questions=(*self.questions, f"{question} {comment}"))


_BLANK = ForgeLink("")
_TIMES = ("text_at", "updated_at", "cursor", "sending_until", "sending_state_since")


def digest(*parts: object) -> str:
    return content_hash(ascii(parts))[:12]


def link_of(issue: OwnFields) -> ForgeLink | None:
    return read_link(issue.get("forge_link"))


def read_link(stored: object) -> ForgeLink | None:
    """It is stored unchecked, and an older ledger may have anything under its name."""
    if not isinstance(stored, dict) or not isinstance(stored.get("repository"), str):
        return None
    fields: Record = {}
    for name, value in stored.items():
        if name in _TIMES:
            with suppress(ValueError):
                fields[name] = times.to_instant(str(value))
        elif name in ("labels", "questions") and isinstance(value, list):
            fields[name] = tuple(map(str, value))
        elif name in ForgeLink._fields and type(value) is type(getattr(_BLANK, name)):
            fields[name] = value
    return ForgeLink(**fields)


def set_link(issue: Issue, link: ForgeLink) -> None:
    pairs = zip(ForgeLink._fields, link, _BLANK, strict=True)
    stored: Record = {name: value for name, value, blank in pairs if value != blank}
    for name, value in stored.items():
        if name in _TIMES:
            stored[name] = times.to_stamp(value)
        elif isinstance(value, tuple):
            stored[name] = list(value)
    issue["forge_link"] = stored


def change_in_words(stored_before: object, stored_after: object) -> str:
    """What a pass has done, as far as the change of a stored link shows it."""
    old, new = read_link(stored_before) or _BLANK, read_link(stored_after)
    if new is None:
        return "unlinked"
    deeds = {
        f"linked to {new.url}": new.url and new.url != old.url,
        "to be published": not (new.number or old.repository),
        "gone from there" if new.is_gone else "there again": new.is_gone != old.is_gone,
        "reopened there" if new.is_open else "closed there": new.is_open != old.is_open,
        "lost its label there": new.is_unlabelled and not old.is_unlabelled,
        "posted its status": new.said != old.said,
        "posted a question": len(new.questions) > len(old.questions),
        "refused what bd sent": new.refused and new.refused != old.refused,
        "began to send": new.sending_until > old.sending_until,
    }
    usual = "stopped sending" if old.sender and not new.sender else "read its news"
    return ", ".join(words for words, is_done in deeds.items() if is_done) or usual


def is_same_issue(issue: Issue, created: int, title: str) -> bool:
    """Whether an issue here is the one that has the same number on the forge.

    The number may be another repository's, so the creation time or the title must agree too.
    """
    return times.to_instant(issue["created_at"]) == created or issue["title"] == title


def guard_owned_fields(before: Issue, after: Issue) -> None:
    """Refuse to change here what the forge owns. Only a pass, which changes the link too, may."""
    link = link_of(before)
    if not (link and link.number and link.is_followed) or link != link_of(after):
        return
    owned = [name for name in ("title", "description") if before.get(name) != after.get(name)]
    lost = set(before.get("labels", ())).intersection(link.labels) - set(after.get("labels", ()))
    if owned := [*owned, *(f"label {name}" for name in sorted(lost))]:
        raise Refused(
            f"The {owned[0]} of {after['id']} belongs to the forge",
            f"Change it at {link.url}. To add something here, use a note or a comment.",
            code="forge_owned",
        )
