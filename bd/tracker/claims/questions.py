"""Asking a person, and answering."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from bd.errors import InvalidInput, NothingReady, Refused, UsageError
from bd.model import attempts, claims, questions
from bd.model.filters import many
from bd.model.issue import Issue, OwnFields
from bd.model.readers import as_priority
from bd.model.text import one_line, quoted
from bd.store.transaction import Transaction
from bd.tracker import unseen
from bd.tracker.claims.waiting import Waiting
from bd.tracker.rows import Row

# A wait is put on record in spans that double. So a waiter that was killed soon stops counting as
# one, and a long wait adds few events. The overlap leaves time to record the next span.
_FIRST_SPAN, _OVERLAP = 300.0, 60.0


class Questions(Waiting):
    def escalate(
        self,
        reference: str,
        reason: str,
        *,
        priority: int | str | None = None,
        release: bool = False,
        wait: float = 0,
    ) -> Row:
        """Ask a person: one step more urgent, the label `needs-human`, and an open question.

        It is pushed at once, and `published` says whether that worked. `release` also gives the
        issue back. With `wait` it goes on as `wait_for_answer`, and returns the answered issue.
        The earlier priority returns once no question is open, unless someone has set it since.
        """
        if release and wait:
            raise UsageError(
                "An issue cannot be both released and waited for", "Use --release or --wait."
            )

        def change(tx: Transaction, issue: Issue) -> None:
            level = None if priority is None else as_priority(priority)
            questions.escalate(issue, tx.act, reason, level)
            if wait:
                questions.wait(issue, tx.act, min(wait, _FIRST_SPAN + _OVERLAP))
            if release and "claim" in issue:
                claims.release(issue, tx.act, None, "escalated")

        asked = self._announce("escalate", reference, change)
        if not wait:
            return asked
        return self._await_answers(asked["id"], [asked["questions"][-1]["id"]], wait)

    def wait_for_answer(self, reference: str, seconds: float = math.inf) -> Row:
        """The issue once its open questions are closed, with the `answers` to them alone.

        With none open, that is the latest answer. A holder who waits keeps its claim and its lease.
        On timeout it raises NothingReady.
        """
        issue = self._read(lambda view: view.issue(reference), [reference])
        if waited_for := _open_ids(issue):
            self._record_wait(issue["id"], min(seconds, _FIRST_SPAN + _OVERLAP))
        return self._await_answers(issue["id"], waited_for, seconds)

    def answer(
        self,
        reference: str,
        text: str,
        *,
        questions: Sequence[str] | None = None,
        keep_claim: bool = False,
    ) -> Row:
        """Answer the `questions` with these ids, or else all that are open in this clone.

        Without ids, it raises RevisionChanged if `show` has not returned one of the open questions.
        Any that arrive meanwhile stay open, in the result's `questions`. The count of attempts
        starts afresh, and the asker's claim ends, unless the asker is waiting or you pass
        `keep_claim`. `published` says whether the push worked.
        """
        if not text.strip():
            raise InvalidInput("An answer cannot be empty", "Give its text.")
        if questions is None:
            issue = self._read(lambda view: view.issue(reference), [reference])
            unseen.check_questions(self._shown, issue)
            questions = _open_ids(issue)
        seen = many(questions)
        return self._announce(
            "answer", reference, lambda tx, issue: _answer(tx, issue, text, seen, keep_claim)
        )

    def _record_wait(self, issue_id: str, seconds: float) -> None:
        self._announce("wait", issue_id, lambda tx, issue: questions.wait(issue, tx.act, seconds))

    def _await_answers(self, issue_id: str, waited_for: list[str], seconds: float) -> Row:
        def is_answered(issue: Issue) -> bool:
            return set(waited_for).isdisjoint(_open_ids(issue))

        deadline, span = time.monotonic() + seconds, min(seconds, _FIRST_SPAN)
        while (issue := self._wait_on(issue_id, is_answered, span)) is None:
            if (left := deadline - time.monotonic()) <= 0:
                raise NothingReady(
                    f"Nobody has answered on {issue_id} yet",
                    f"The question stays open. Run `bd escalate {issue_id} --wait` to wait on.",
                    code="no_answer",
                )
            span = min(left, 2 * span)
            self._record_wait(issue_id, min(left, span + _OVERLAP))
        answers = issue.get("answers", [])
        wanted = [it for it in answers if any(q["id"] in waited_for for q in it["questions"])]
        issue["answers"] = wanted if waited_for else answers[-1:]
        return issue


def _answer(tx: Transaction, issue: Issue, text: str, seen: list[str], keep_claim: bool) -> None:
    name = issue["id"]
    if not seen and not attempts.attempts_of(issue):
        raise Refused(
            f"This clone knows of no open question on {name}",
            f'Run `bd sync` and `bd show {name}` to look for one, or `bd comment {name} "TEXT"`.',
            code="no_question",
        )
    questions.answer(issue, tx.act, text, seen, keep_claim=keep_claim)
    for left in questions.open_questions(issue):
        asked = f"{one_line(left['actor']) or 'someone'} asked {quoted(left['text'])}"
        tx.warn(f"{name} still waits for a person: {asked}. See `bd show {name}`.")


def _open_ids(issue: OwnFields) -> list[str]:
    return [question["id"] for question in questions.open_questions(issue)]
