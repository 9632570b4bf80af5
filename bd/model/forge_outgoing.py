"""What an issue owes the forge. Nothing but this leaves the ledger."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bd.model import changes, needs, plans, questions, reviews
from bd.model.edges import SUCCESSOR_EDGES
from bd.model.events import events_of
from bd.model.forge_links import ForgeComment, ForgeLink, ForgeState, digest
from bd.model.issue import Issue, is_live, targets
from bd.model.lifecycle import DEFAULT_CLOSE_REASON
from bd.model.mentions import CODE, markdown_tokens
from bd.model.prompts import fenced
from bd.model.pull_request_rows import pull_request_of
from bd.model.text import cut_off

LONGEST_BODY = 65_000
CLOSED_THERE = "Closed on the forge by"
_NO_REASONS = ("", DEFAULT_CLOSE_REASON, reviews.DEFAULT_DROP_REASON)
_LONGEST_QUOTE = 4000
# All that bd posts begins with a mark, by which it finds what a killed pass has posted.
_MARK = r"\A<!-- bd (issue|status|question) ([\w.-]+) -->\s*"
_AT_NAME = r"(?i)(?<![a-z0-9])(@|&#0*64;|&#x0*40;|&commat;)(?!\u2060)(?=\S)"


class Owed(NamedTuple):
    is_new: bool = False  # whether it has yet to be made there
    status: str = ""  # the new text of the comment that is edited in place
    questions: Mapping[str, str] = {}  # the comments to post, by the id of their question
    state: ForgeState | None = None

    def __bool__(self) -> bool:
        return any(self)

    def in_words(self) -> str:
        said = re.sub(_MARK, "", self.status).partition(". ")[0].partition("\n")[0].rstrip(".")
        parts = {
            "publish it": self.is_new,
            f'say "{said}"': self.status,
            "post a question": self.questions,
            "reopen it" if self.state == "open" else "close it": self.state,
        }
        return ", ".join(words for words, is_owed in parts.items() if is_owed)


def owed_by(issue: Issue, link: ForgeLink) -> Owed:
    if link.is_gone or (issue["status"] == "deleted" and not link.comment):
        return Owed()
    if not link.number:
        return Owed(is_new=True)
    state = _state_to_send(issue, link)
    is_heard = link.is_followed and (link.is_open or state == "open")
    words, is_worth_a_comment = _status(issue)
    status = f"<!-- bd status {issue['id']} -->\n{words}"
    is_due = digest(status) != link.said and (link.comment or (is_heard and is_worth_a_comment))
    asked = _new_questions(issue, link) if is_heard and is_live(issue) else {}
    owed = Owed(False, status if is_due else "", asked, state)
    return Owed() if digest(owed) == link.refused else owed


def _state_to_send(issue: Issue, link: ForgeLink) -> ForgeState | None:
    if link.is_followed and link.is_open and issue["status"] == "closed":
        is_undone = reviews.is_dropped(issue) or targets(issue, *SUCCESSOR_EDGES)
        return "not_planned" if is_undone else "completed"
    return "open" if link.is_followed and not link.is_open and is_live(issue) else None


def _status(issue: Issue) -> tuple[str, bool]:
    """Where the issue stands, and whether that is worth a first comment."""
    if issue["status"] == "closed":
        reason = issue.get("close_reason", "")
        if reason.startswith(CLOSED_THERE):  # a drop here need not mean not planned there
            return "This is closed.", False
        how = "This is closed as not planned." if reviews.is_dropped(issue) else "This is closed."
        reasons = [] if reason in _NO_REASONS else [_quote(reason)]
        commits = [f"Commit: {it}" for it in changes.hashes(issue.get("commits", ()))[-1:]]
        return "\n\n".join([how, *reasons, *commits]), True
    if is_live(issue) and (needs.is_held_for_person(issue) or plans.awaits_approval(issue)):
        return "This is waiting for a maintainer.", True
    if issue["status"] == "in_review":
        pull = pull_request_of(issue)
        where = f", as #{pull['number']}" if pull and pull["state"] == "open" else ""
        return f"A change for this is in review{where}.", True
    if "claim" in issue:
        return "This is taken, and work on it has begun.", True
    return "This is waiting. Nobody is working on it now.", False


def _new_questions(issue: Issue, link: ForgeLink) -> dict[str, str]:
    """Only those that the issue's holder has asked. bd's own may quote logs and paths."""
    by_holder = {it["id"] for it in events_of(issue, "question") if "claim" in it}
    return {
        it["id"]: f"<!-- bd question {it['id']} -->\nThe work on this has raised a question:\n\n"
        f"{_quote(it['text'])}\n\nThe next comment by someone with write access answers it."
        for it in questions.open_questions(issue)
        if it["id"] in by_holder and it["id"] not in link.asked
    }


def _quote(text: str) -> str:
    """In a fence, text mentions nobody, links to nothing and loads no picture."""
    return fenced(cut_off(text, _LONGEST_QUOTE))


def published(issue: Issue) -> tuple[str, str]:
    """The title and the body with which the issue is made on the forge."""
    body = _without_mentions(issue.get("description", ""))
    return unmentioned(issue["title"])[:255], f"<!-- bd issue {issue['id']} -->\n\n{body}"


def _without_mentions(text: str) -> str:
    """Code stays as it is, unless Markdown reads some of it as prose after all."""
    result, start = "", 0
    for code in re.finditer(CODE, text):
        result, start = result + unmentioned(text[start : code.start()]) + code[0], code.end()
    result += unmentioned(text[start:])
    prose = (content for kind, content in markdown_tokens(result) if kind in ("text", "html_block"))
    return unmentioned(text) if any(re.search(_AT_NAME, it) for it in prose) else result


def unmentioned(text: str) -> str:
    """An invisible word joiner after each `@` keeps it from being a mention."""
    return re.sub(_AT_NAME, "\\1\u2060", text)


def as_written(text: str) -> str:
    """Without what publishing has added."""
    return re.sub(_MARK, "", text).replace("@\u2060", "@")


def mark_of(text: str) -> tuple[str, str]:
    """What bd has posted this as, and its id. Both are empty for other text."""
    found = re.match(_MARK, text)
    return (found[1], found[2]) if found else ("", "")


def with_own_comments(link: ForgeLink, comments: Iterable[ForgeComment]) -> ForgeLink:
    """The link, with these comments by bd on record."""
    for comment in comments:
        kind, name = mark_of(comment.text)
        if kind == "question":
            link = link.with_question(name, comment.id)
        elif kind == "status" and comment.id > link.comment:
            link = link._replace(comment=comment.id, said=digest(comment.text))
    return link
