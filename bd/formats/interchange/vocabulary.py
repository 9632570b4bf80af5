"""The words that other trackers and people use for priorities, statuses and types.

Words that mean something in one tracker only are in `tools.py`, with its headings.
"""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from bd.model.text import quoted


def table(**words_by_meaning: str) -> dict[str, str]:
    return {word: meaning for meaning, words in words_by_meaning.items() for word in words.split()}


_PRIORITIES = table(
    p0="critical urgent highest blocker showstopper immediate veryhigh",
    p1="high major important",
    p2="medium med normal moderate none nopriority",
    p3="low minor",
    p4="lowest trivial verylow backlog someday",
)
_STATUSES = table(
    open="open opened todo new backlog triage reopened ready notstarted unstarted planned "
    "selectedfordevelopment",
    in_progress="inprogress doing started active wip indevelopment",
    in_review="inreview review codereview",
    blocked="blocked waiting",
    deferred="deferred onhold postponed later",
    closed="closed done resolved complete completed fixed finished canceled cancelled duplicate "
    "wontfix wontdo rejected archived",
)
_TYPES = table(
    task="task subtask",
    bug="bug defect",
    feature="feature newfeature featurerequest enhancement improvement",
    epic="epic",
    chore="chore maintenance",
    story="story userstory",
    spike="spike",
)
_RELATION = re.compile(
    r"(in|out)wardissuelink.*|linkedissues|relat(ed|es)(to|issues|tasks)?|duplicate(s|of|dby)"
    r"|blocks|blocking|blockers|(is)?blockedby|depends(on)?|(issue)?dependencies(summary)?|deps"
    r"|prerequisites|requires|predecessors?|successors?|children|sub(tasks|issues)(summary)?"
    r"|parent(id|issueurl)?"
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


def is_rank(text: str) -> bool:
    """Whether a priority is a number. One beyond 4 shows a scale that would be misread."""
    return bool(re.fullmatch(r"[Pp]?-?[\d.,]+", text.strip()))


def status(text: str) -> str | None:
    return _STATUSES.get(squeezed(text))


def issue_type(text: str) -> str | None:
    return _TYPES.get(squeezed(text))


@lru_cache  # it is asked for each key of each row
def is_relation(name: str) -> bool:
    """Whether a key or a heading stands for links to other issues."""
    return bool(_RELATION.fullmatch(squeezed(name)))


def unread_relation(name: str) -> str:
    return f"the relation {quoted(name)} is not understood; it is kept as text, and blocks nothing"


def priority_in_labels(labels: list[str]) -> int | None:
    """The most urgent of labels such as `P1`, `priority: high`, `low priority` and `critical`."""
    levels = []
    for label in labels:
        rest, is_marked = re.subn(r"(?i)^\W*(priority|prio|p\b)\W*|\W*priority$", "", label)
        if is_marked or re.match(r"(?i)p[0-4]\b|(critical|urgent|blocker)$", label):
            levels.append(priority(rest))
    return min((level for level in levels if level is not None), default=None)


def type_in_labels(labels: list[str]) -> str | None:
    """The first type among labels such as `bug` and `type: feature`."""
    words = (re.sub(r"(?i)^(type|kind|[ct])[\s:/-]+", "", label) for label in labels)
    return next(filter(None, map(issue_type, words)), None)
