"""`bd prime`: the workflow, then as much of the ledger as fits."""

from __future__ import annotations

import os
from contextlib import suppress

from bd.errors import InvalidDocument
from bd.formats.decoding import decode, read_limited, unix_lines
from bd.model import claims, plans, prompts, times
from bd.model.filters import EVERYTHING
from bd.model.issue import Issue
from bd.model.text import one_line, printable
from bd.model.values import MAX_TEXT_BYTES, Record
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.claims.claims import held_by
from bd.tracker.graph.claimable import claimable_for, next_order
from bd.tracker.rows import Row

MOST_BYTES = 2000
WORKFLOW = """\
# Issues are tracked with bd
Keep tasks in bd, not in TODO files. Add --json for data, and to lists --brief: `bd ready --brief`.
1. `bd next` claims the best ready issue. Exit 4: nothing is ready (`bd next --wait` waits). \
Exit 3: someone else came first.
2. `bd show ID`, then do the work. Put `Refs: ID` in commit messages. `bd renew` extends your lease.
3. More work found: `bd create "Title" -d "Why" --deps discovered-from:ID`. `bd dep add A B` makes \
A wait for B.
4. Done: `bd close ID --reason "What" --claim-next`. Failed: `bd release ID --failed --note "Why"`.
5. Ask a person: `bd escalate ID --reason "Question" --release`, or --wait for the answer.
6. `bd sync` shares the issues, never code. `bd remember "Fact"` keeps a note for everyone."""

_OVERRIDE = os.path.join(".beads", "PRIME.md")
_MOST_READY, _MOST_READY_IN_FULL = 5, 20
# The notes get the rest, and ready work what they leave.
_HELD_BYTES, _ANSWER_BYTES, _READY_BYTES = 280, 330, 280


class Prime(TrackerBase):
    def prime(self, *, full: bool = False, workflow: str | None = None) -> Record:
        """What an agent should know before it starts: `{text, held, ready, ready_total, memories}`.

        The text stays under 2 KB unless `full`. `workflow` replaces its opening instructions. A job
        of `bd work` is given its own steps in their place, and no ready work.
        """
        job_issue = self._session.job_issue
        return self._read(lambda view: _brief(self._ledger, view, full, workflow, job_issue))


def _brief(ledger: Ledger, view: View, full: bool, workflow: str | None, job: str | None) -> Record:
    who = ledger.session.who
    held = held_by(ledger, view, who)
    selection = claimable_for(view, EVERYTHING, who.actor)
    keys = selection.keys(next_order(view, who), _MOST_READY_IN_FULL if full else _MOST_READY)
    ready, total = shapes.rows(ledger, view, keys), selection.count()
    if own := job and view.find(job):
        workflow, ready, total = _job_workflow(own, view.config), [], 0
    memories = {memory["key"]: memory["value"] for memory in view.documents("memory")}

    # A project's own instructions may be of any length, and do not count towards the limit.
    room = times.FOREVER if full else MOST_BYTES - _size(workflow or WORKFLOW)
    mine = _section(
        "You hold",
        [f"{_row(issue)} ({claims.lease_in_words(issue['claim'], view.now)})" for issue in held],
        len(held),
        "bd status",
        room if full else _HELD_BYTES,
    )
    answered = [_answer(issue, full) for issue in (*held, *ready) if "answers" in issue]
    mine += _section(
        "Answers", answered, len(answered), "bd prime --full", room if full else _ANSWER_BYTES
    )
    notes = _section(
        "Team notes",
        [f"{one_line(k)}: {one_line(text, None if full else 200)}" for k, text in memories.items()],
        len(memories),
        "bd memories",
        room - _size(mine) - (_READY_BYTES if ready else 30),
    )
    work = _section("Ready", list(map(_row, ready)), total, "bd ready", room - _size(mine + notes))
    opening = workflow or _override(ledger) or WORKFLOW
    return {
        "text": opening + mine + (work if work or own else "\n\nNothing is ready.") + notes,
        "held": held,
        "ready": ready,
        "ready_total": total,
        "memories": memories,
    }


def _job_workflow(issue: Issue, config: Record) -> str:
    branch = one_line(str(issue["claim"].get("branch", ""))) if "claim" in issue else None
    briefing = prompts.Briefing(branch, is_sandboxed=prompts.SANDBOXED in os.environ)
    steps = prompts.pool_steps(issue, briefing, is_gated=plans.is_gated(issue, config))
    return f"# You are a job of `bd work`, for {issue['id']}\n{prompts.numbered(steps)}"


def _override(ledger: Ledger) -> str | None:
    root = os.path.realpath(ledger.repository.work_tree or ledger.branch.checkout_root)
    path = os.path.realpath(os.path.join(root, _OVERRIDE))
    # A link in a cloned repository must not put a private file in front of an agent.
    if path.startswith(root + os.sep) and os.path.isfile(path):
        try:
            with suppress(OSError), open(path, "rb") as file:
                data = read_limited(file, MAX_TEXT_BYTES, "Shorten it.")
                return printable(unix_lines(decode(data))).strip()
        except InvalidDocument as error:
            ledger.session.warn_once(f"{error.located(_OVERRIDE).message}, so it is not used.")
    return None


def _row(issue: Row) -> str:
    return f"{issue['id']} P{issue['priority']} {one_line(issue['title'], 60)}"


def _answer(issue: Row, full: bool) -> str:
    """The latest answer, after what it answers."""
    answer = issue["answers"][-1]
    asked = " ".join(question["text"] for question in answer["questions"])
    parts = [one_line(asked, None if full else 60), one_line(answer["text"], None if full else 160)]
    return f"{issue['id']} {' → '.join(filter(None, parts))}"


def _section(heading: str, rows: list[str], total: int, whole_list: str, room: int) -> str:
    """The heading and the rows that fit in `room` bytes, with a line for those that do not."""
    if not total:
        return ""
    text, shown = f"\n\n## {heading}", 0
    room -= _size(f"\n- {total:,} more: `{whole_list}`")
    for row in rows:
        if _size(longer := f"{text}\n- {row}") > room:
            break
        text, shown = longer, shown + 1
    return text + (f"\n- {total - shown:,} more: `{whole_list}`" if shown < total else "")


def _size(text: str) -> int:
    return len(text.encode())
