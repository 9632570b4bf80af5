"""The words that other trackers and people use for priorities, statuses and types."""

from __future__ import annotations

import re
import unicodedata


def _table(**words_by_meaning: str) -> dict[str, str]:
    return {word: meaning for meaning, words in words_by_meaning.items() for word in words.split()}


_PRIORITIES = _table(
    p0="critical urgent highest blocker showstopper immediate veryhigh",
    p1="high major important",
    p2="medium med normal moderate none nopriority",
    p3="low minor",
    p4="lowest trivial verylow backlog someday",
)
_STATUSES = _table(
    open="open todo new backlog triage reopened ready notstarted unstarted planned "
    "selectedfordevelopment",
    in_progress="inprogress doing started active wip indevelopment",
    in_review="inreview review codereview",
    blocked="blocked waiting",
    deferred="deferred onhold postponed later",
    closed="closed done resolved complete completed fixed finished canceled cancelled duplicate "
    "wontfix wontdo rejected archived",
)
_TYPES = _table(
    task="task subtask",
    bug="bug defect",
    feature="feature newfeature featurerequest enhancement improvement",
    epic="epic",
    chore="chore maintenance",
    story="story userstory",
    spike="spike",
)


def squeezed(text: str) -> str:
    """Only the letters and digits, in lower case: `Due Date`, `due_date` and `dueDate` agree."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def priority(text: str) -> int | None:
    """The priority in `1`, `1.0`, `P1`, `P1 - High` or `High`."""
    text = unicodedata.normalize("NFKC", text).strip()
    number = re.fullmatch(r"[Pp]? ?([0-4])(?:(?:[.,]0+)?(?:[Ee]\+?0+)?|[\s:(–-]+[^\W\d]\D*)", text)
    if number:
        return int(number[1])
    level = _PRIORITIES.get(squeezed(text)) or _PRIORITIES.get(
        squeezed(text).removesuffix("priority")
    )
    return int(level[1]) if level else None


def status(text: str) -> str | None:
    return _STATUSES.get(squeezed(text))


def issue_type(text: str) -> str | None:
    return _TYPES.get(squeezed(text))
