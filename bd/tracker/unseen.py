"""A decision applies to what its author saw. These checks refuse one that would cover more.

A refusal shows what is new, but does not count as showing it, so repeating a command fails again.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from bd.errors import RevisionChanged
from bd.formats import layout
from bd.model import credentials, plans, questions
from bd.model.events import Identity, add_comment
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import Issue, OwnFields, key_of
from bd.model.text import listed, one_line
from bd.store.ledger import Ledger
from bd.store.local.shown import PLAN, PROPOSAL, QUESTIONS, Shown, lines_of, pieces, written_by
from bd.store.transaction import Transaction

_MOST_LINES_SHOWN = 20


class _Origin(NamedTuple):
    """Where a line of the notes came from."""

    author: str
    is_own: bool = False
    is_seen: bool = False


def check_plan(shown: Shown, issue: Issue) -> None:
    if shown.unseen(key_of(issue), PLAN, pieces(issue, PLAN)):
        name, plan = issue["id"], issue["plan"]
        scope = ", ".join(plans.texts_of(plan, "scope")) or "any file"
        raise RevisionChanged(
            f"You have not been shown the current plan of {name}"
            + _quoted([*lines_of(str(plan.get("text", ""))), f"Scope: {scope}"]),
            f"Read it with `bd plan {name}`, then decide again.",
            code="plan_changed",
        )


def check_proposal(shown: Shown, issue: Issue) -> None:
    """An outsider may edit an issue again between its reading and its approval."""
    name = issue["id"]
    if shown.unseen(key_of(issue), PROPOSAL, pieces(issue, PROPOSAL)):
        raise RevisionChanged(
            f"You have not been shown {name} since it last changed on the forge",
            f"Read it with `bd show {name}`, then decide again.",
            code="unseen_text",
        )


def check_questions(shown: Shown, issue: OwnFields) -> None:
    name = issue["id"]
    if unseen := shown.unseen(key_of(issue), QUESTIONS, pieces(issue, QUESTIONS)):
        asked = [it for it in questions.open_questions(issue) if it["id"] in unseen]
        raise RevisionChanged(
            f"You have not been shown every open question of {name}"
            + _quoted(f"{it['actor'] or 'someone'} asked: {it['text']}" for it in asked),
            f"Read them with `bd show {name}`, then decide again.",
            code="unseen_question",
        )


def guard_update(
    ledger: Ledger, shown: Shown | None, tx: Transaction, before: Issue, after: Issue
) -> None:
    """Refuse to drop a question or text unseen, and keep dropped notes by others as a comment.

    `shown` is None if the caller has named the revision that it saw.
    """
    if shown and questions.is_escalated(before) and not questions.is_escalated(after):
        check_questions(shown, before)
    for field in PROSE_FIELDS:
        staying = set(pieces(after, field))
        dropped = [line for line in pieces(before, field) if line not in staying]
        if dropped and field == "notes":
            _guard_notes(ledger, shown, tx, before, after, dropped)
        elif dropped and shown and shown.has_any(key_of(before), field):
            _refuse_unseen(before, field, shown.unseen(key_of(before), field, dropped))


def _guard_notes(
    ledger: Ledger,
    shown: Shown | None,
    tx: Transaction,
    before: Issue,
    after: Issue,
    dropped: list[str],
) -> None:
    key, who = key_of(before), tx.act.who
    if shown and not (dropped := shown.unseen(key, written_by(who.actor, "notes"), dropped)):
        return
    known = _origins(ledger, tx.view.commit, key, who)
    origins = {line: known.get(line, _Origin("someone")) for line in lines_of(before["notes"])}
    foreign = [line for line in dropped if not origins[line].is_own]
    if shown:
        unseen = shown.unseen(key, "notes", foreign)
        _refuse_unseen(before, "notes", [line for line in unseen if not origins[line].is_seen])
    if foreign:
        authors = listed(list(dict.fromkeys(origins[line].author for line in foreign)))
        own = {line for line, origin in origins.items() if origin.is_own}
        kept = credentials.masked(_passage(before["notes"], set(foreign), own))
        add_comment(after, tx.act, f"These notes by {authors} were replaced:\n\n{kept}")
        tx.warn(f"The notes by {authors} that this replaces are now a comment on {after['id']}.")


def _passage(text: str, wanted: set[str], left_out: set[str]) -> str:
    """The text from the first wanted line to the last, so that a table or a code block is whole."""
    lines = text.split("\n")
    places = [at for at, line in enumerate(lines) if line.strip() in wanted]
    return "\n".join(it for it in lines[places[0] : places[-1] + 1] if it.strip() not in left_out)


def _origins(ledger: Ledger, tip: str, key: str, who: Identity) -> dict[str, _Origin]:
    from bd.store.history import past

    ledger.git.objects.flush()
    origins = {}
    for step in past.steps(ledger.git, tip, layout.issue_path(key)):
        actor = step.trailers["Actor"]
        # Two clones may give their workers one name.
        is_here = step.trailers.get("Worker") == who.worker and (
            actor == who.actor or not who.explicit_worker
        )
        if step.subject.startswith("import"):
            origin = _Origin("the authors of an import", is_seen=is_here)
        else:
            origin = _Origin(actor, is_own=is_here and actor == who.actor, is_seen=is_here)
        old, new = (lines_of((it or {}).get("notes", "")) for it in (step.before, step.after))
        origins.update(dict.fromkeys(set(new).difference(old), origin))
    return origins


def _refuse_unseen(issue: Issue, field: str, unseen: list[str]) -> None:
    if unseen:
        name = issue["id"]
        or_add = f' To add to them, run `bd note {name} "TEXT"`.' if field == "notes" else ""
        raise RevisionChanged(
            f"This would replace lines in the {field} of {name} that you have not been shown"
            + _quoted(unseen),
            f"Read them with `bd show {name}`, then write your text again.{or_add}",
            code="unseen_text",
        )


def _quoted(lines: Iterable[str]) -> str:
    every = [f"\n  {one_line(line, 300)}" for line in lines]
    more = len(every) - _MOST_LINES_SHOWN
    return ":" + "".join(every[:_MOST_LINES_SHOWN]) + (f"\n  and {more} more" if more > 0 else "")
