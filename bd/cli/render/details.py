"""One issue in full, and what a claimant is told."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from bd.cli.render import lists
from bd.cli.render.style import PRIORITY_COLOURS, aligned, paint, person
from bd.model import claims, plans, runs, scopes, times
from bd.model.events import time_in
from bd.model.fields import prose_of
from bd.model.issue import BLOCKING_EDGES, PARENT, Comment, by_name, is_live
from bd.model.needs import ways_on
from bd.model.text import counted, listed, one_line, printable

if TYPE_CHECKING:
    from bd import Answer, Closed, Failure
    from bd.model.commit_messages import CommitRow
    from bd.tracker.rows import AnyRow, Detail, Row


_MOST_COMMITS = 10
_MOST_COMMENTS = 5
_MOST_TOLD = 3
_MARKS = {"ephemeral": "ephemeral", "pinned": "pinned", "is_template": "template"}


def full(issue: Detail, now: int, *, is_whole: bool) -> Iterator[str]:
    yield from _head(issue, now, is_whole)
    yield from _what_has_happened(issue, is_whole)
    for field, text in prose_of(issue).items():
        yield from section(field.replace("_", " ").capitalize(), indented(text))
    if "plan" in issue:
        yield from section("Plan", plan(issue, "  "))
    yield from _links(issue)
    yield from _commits_and_comments(issue, is_whole)
    if "conflicts" in issue:
        rows = (
            [(one_line(c["field"]), "yellow"), (brief(c.get("value")), "")]
            for c in issue["conflicts"]
        )
        yield from section(
            f"Values that lost a merge (bd resolve {issue['id']})", aligned(rows, "  ")
        )


def _head(issue: Detail, now: int, is_whole: bool) -> Iterator[str]:
    yield f"{paint(issue['id'], 'cyan')}  {paint(one_line(issue['title']), 'bold')}"
    yield "  ".join(
        [
            paint(*lists.status_cell(issue)),
            paint(f"P{issue['priority']}", PRIORITY_COLOURS.get(issue["priority"], "")),
            one_line(issue["issue_type"]),
            *(word for field, word in _MARKS.items() if issue.get(field)),
            *([paint("overdue", "red")] if issue.get("is_overdue") else ()),
        ]
    )
    yield ""
    short = ":".join(part[:10] for part in issue["revision"].split(":")) + "… (--full gives all)"
    facts = [
        *_progress(issue, now),
        *_plain_fields(issue),
        ("Revision", issue["revision"] if is_whole else short),
        ("Peer", issue["peer"]["news"]) if "peer" in issue else ("File", issue["path"]),
    ]
    yield from aligned([(name, "dim"), (one_line(value), "")] for name, value in facts)


def _what_has_happened(issue: Detail, is_whole: bool) -> Iterator[str]:
    if "notices" in issue:
        yield from section(
            "New for you", (f"  {one_line(lists.notice(it), 400)}" for it in issue["notices"])
        )
    if "stranded" in issue:
        yield from section("Stranded", (f"  {ways_on(it)}." for it in issue["stranded"]))
    if "questions" in issue:
        yield from section(f"Open questions (bd answer {issue['id']} TEXT)", _questions(issue))
    if "answers" in issue:
        yield from section("Answers", _answers(issue["answers"]))
    if failures := _failures_of(issue):
        logs = f" (bd logs {issue['id']})" if any("log" in it for it in failures) else ""
        yield from section(f"Failed attempts{logs}", _failures(failures))
    if told := [it for it in issue.get("runs", ()) if "message" in it or "denied" in it]:
        shown = told if is_whole else told[-1:]
        yield from section("Runs" if is_whole else "The agent's last message", _runs(shown))


def _commits_and_comments(issue: Detail, is_whole: bool) -> Iterator[str]:
    if found := issue.get("linked_commits"):
        rest = len(found) - _MOST_COMMITS
        more = [f"  and {rest:,} more; see `bd commits {issue['id']}`"] if rest > 0 else []
        yield from section(
            counted(len(found), "commit"), commits(found[:_MOST_COMMITS], "  ") + more
        )
    if said := issue.get("comments") if is_whole else _comments_but_failures(issue):
        shown = said if is_whole else said[-_MOST_COMMENTS:]
        rest = len(said) - len(shown)
        more = [f"  {rest:,} earlier left out; see `bd comments {issue['id']}`"] if rest else []
        yield from section(counted(len(said), "comment"), [*more, *comments(shown, "  ")])


def _comments_but_failures(issue: Detail) -> list[Comment]:
    """A failed attempt's cause is stored as a comment, and has a section of its own."""
    causes = {it["text"] for it in _failures_of(issue)}
    of_events = [event.get("comment") for event in issue.get("events", ())]
    return [
        it
        for it in issue.get("comments", ())
        if not (it["text"] in causes and it["id"] in of_events)
    ]


def section(heading: str, lines: Iterable[str]) -> list[str]:
    return ["", paint(heading, "bold"), *lines]


def indented(text: str, indent: str = "  ") -> list[str]:
    """Users' text, indented so that it cannot be mistaken for bd's own lines."""
    return [(indent + line).rstrip() for line in printable(text).rstrip().split("\n")]


def comments(entries: Iterable[Comment], indent: str = "") -> Iterator[str]:
    for entry in entries:
        when = paint(times.shown(entry["created_at"]), "dim")
        if entry.get("is_outside"):
            when += paint("  an outsider; agents are not shown this", "yellow")
        yield f"{indent}{one_line(entry['author'])}  {when}"
        yield from indented(entry["text"], indent + "  ")


def commits(entries: Iterable[CommitRow], indent: str = "") -> list[str]:
    rows = (
        [
            (entry["commit"][:10], "cyan"),
            (times.shown(entry["at"]), "dim"),
            (one_line(entry["author"], 24), ""),
            (entry["link"], "dim"),
            (_holder(entry), "green" if "tag" in entry else ""),
            (one_line(entry["subject"], 100), ""),
        ]
        for entry in entries
    )
    return aligned(rows, indent)


def _holder(entry: CommitRow) -> str:
    if "tag" in entry:
        return f"in {one_line(entry['tag'], 40)}"
    return f"on {one_line(entry['branch'], 40)}" if "branch" in entry else ""


def plan(issue: AnyRow, indent: str = "") -> list[str]:
    submitted = issue["plan"]
    facts = {
        "Standing": plan_standing(issue),
        "Author": submitted.get("submitted_by"),
        "Hash": str(submitted.get("hash"))[:12],
        "Scope": ", ".join(plans.texts_of(submitted, "scope")) or "any file",
        "Verdicts": ", ".join(plans.texts_of(submitted, "verdicts")),
    }
    rows = ([(name, "dim"), (one_line(str(fact)), "")] for name, fact in facts.items() if fact)
    lines = [*aligned(rows, indent), "", *indented(str(submitted.get("text", "")), indent + "  ")]
    if tradeoffs := submitted.get("tradeoffs"):
        lines += ["", indent + paint("Trade-offs", "dim"), *indented(str(tradeoffs), indent + "  ")]
    return lines


def plan_standing(issue: AnyRow) -> str:
    verdict, approval = plans.plan_verdict(issue), issue.get("approval", {})
    if verdict is None:
        was_approved = approval.get("verdict") == "approved"
        return "awaiting approval" + (", as it changed after the last one" if was_approved else "")
    own = " (their own)" if approval.get("self") else ""
    note = f": {approval['note']}" if "note" in approval else ""
    return one_line(f"{verdict} by {approval.get('actor')}{own}{note}")


def brief(value: object, width: int = 70) -> str:
    if value is None:
        return "(none)"
    if isinstance(value, dict) and isinstance(value.get("status"), str):
        parts = (value.get(key) for key in ("status", "assignee", "close_reason"))
        return one_line(", ".join(str(part) for part in parts if part), width)
    return one_line(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), width
    )


def closed(issues: Closed) -> Iterator[str]:
    yield from lists.outcomes(
        "Dropped" if all("is_dropped" in it for it in issues) else "Closed", issues
    )
    if issues.unblocked:
        yield "Now ready:"
        yield from lists.first_few(issues.unblocked, "bd ready")


def claimed(issues: Iterable[AnyRow], now: int, verb: str = "Claimed") -> Iterator[str]:
    for issue in issues:
        yield lists.headline(verb, issue)
        if claim := issue.get("claim"):
            lock = ""
            if claim["provisional"]:
                lock = " It is provisional until `bd sync` publishes it, and may lose."
            elif claim.get("lock") == "local":
                lock = " The lock is local: this ledger is not shared with a remote."
            yield f"  The lease runs for {times.spoken(claims.lease_end(claim) - now)}.{lock}"
        if "last_branch" in issue:
            yield f"  Earlier work is on the branch {one_line(issue['last_branch'])}"
        failures = _failures_of(issue)[-_MOST_TOLD:]
        yield from _failures(failures)
        note = issue.get("handoff")
        if note and all(note["text"] != failure["text"] for failure in failures):
            yield f"  Handoff from {person(note['author'], note.get('worker'))}:"
            yield from indented(note["text"], "    ")
        yield from _answers(issue.get("answers", [])[-_MOST_TOLD:])
        yield from _questions(issue)


def released(issues: Iterable[AnyRow], now: int) -> Iterator[str]:
    for issue in issues:
        yield from lists.outcomes("Released", [issue])
        if attempts := _attempts(issue, now):
            yield f"  Attempts: {attempts}."


def answered(issue: AnyRow, now: int) -> Iterator[str]:
    yield lists.headline("Answered", issue)
    for question in issue["answers"][-1]["questions"]:
        yield f"  Question: {one_line(question['text'], 200)}"
    if "claim" in issue:
        yield f"  {claims.held_in_words(issue['claim'], now)}."
    elif issue["status"] == "open" and "questions" not in issue:
        yield "  It is handed back to the agents."


def awaited(issue: AnyRow) -> Iterator[str]:
    """How a wait for an answer ended."""
    held = f"held by {claims.holder_name(issue['claim'])}" if "claim" in issue else issue["status"]
    yield lists.headline("Waited on", issue)
    yield from list(_answers(issue.get("answers", ()))) or ["  No answer was given."]
    yield f"  It is {one_line(held)}."


def _questions(issue: AnyRow) -> Iterator[str]:
    for it in issue.get("questions", ()):
        asker = person(it["actor"], it.get("worker")) or "the label"
        yield f"  Question {one_line(it['id'])} from {asker}, {times.shown(it['at'])}:"
        yield from indented(it["text"], "    ")


def _answers(answers: Iterable[Answer]) -> Iterator[str]:
    for answer in answers:
        for question in answer["questions"]:
            yield "  Question:"
            yield from indented(question["text"], "    ")
        yield f"  Answer from {one_line(answer['actor'])}, {times.shown(answer['at'])}:"
        yield from indented(answer["text"], "    ")


def _failures_of(issue: AnyRow) -> list[Failure]:
    return issue["attempts"]["failures"] if "attempts" in issue else []


def _failures(failures: Iterable[Failure]) -> Iterator[str]:
    for it in failures:
        author = person(it["actor"], it["worker"])
        verdict = f", sent back by {one_line(it['reviewer'])}" if "reviewer" in it else ""
        yield f"  Failed attempt by {author}{verdict}, {times.shown(it['at'])}:"
        yield from indented(it["text"], "    ")


def _runs(made: Iterable[runs.Run]) -> Iterator[str]:
    for run in made:
        when = f", {times.shown(run['at'])}" if "at" in run else ""
        yield f"  {one_line(run['agent'])}{when} ({runs.in_words(runs.spent_on([run]))}):"
        yield from indented(run.get("message", "(no message)"), "    ")
        yield from (f"  It was not allowed: {one_line(it)}" for it in run.get("denied", ()))


def _attempts(issue: AnyRow, now: int) -> str:
    if "attempts" not in issue or not is_live(issue):
        return ""
    tried = issue["attempts"]
    parts = [f"{len(tried['failures']):,} failed"] if tried["failures"] else []
    if tried["is_exhausted"]:
        parts.append("no more are made until a person answers")
    elif (left := time_in(tried, "retry_at") - now) > 0:
        parts.append(f"`next` leaves it alone for {times.spoken(left)}")
    if tried["returns"] > 1:
        parts.append(f"given back {tried['returns']:,} times")
    return "; ".join(parts)


def _progress(issue: Detail, now: int) -> Iterator[tuple[str, str]]:
    if claim := issue.get("claim"):
        provisional = ", provisional" if claim["provisional"] else ""
        yield "Claim", f"{claims.held_in_words(claim, now)} (token {claim['token']}{provisional})"
    elif "assignee" in issue:
        yield "Assignee", issue["assignee"]
    if issue.get("gated") and "plan" not in issue:
        yield "Gate", "needs an approved plan"
    for name, fact in (
        ("Stage", claims.stage_of(issue)),
        ("Branch", (claim and claim.get("branch")) or issue.get("last_branch")),
        ("Attempts", _attempts(issue, now)),
        ("Agents", "spent" in issue and runs.in_words(issue["spent"])),
        ("To approve", "proposal" in issue and issue["proposal"]["reason"]),
        ("Not next", "passed_over" in issue and issue["passed_over"]["message"]),
        ("Reverted", "reverted" in issue and lists.reverted(issue)),
        ("Scope", ", ".join(scopes.scope_of(issue))),
    ):
        if fact:
            yield name, str(fact)
    if landing := issue.get("landing"):
        verdict = f": {landing['verdict']}" if "verdict" in landing else ""
        yield "Change", f"{str(landing.get('commit'))[:10]} by {landing.get('actor')}{verdict}"
    if "pull_request" in issue:
        yield "Pull request", f"{issue['pull_request']['url']} ({lists.pull_request(issue)})"
    if issue.get("blocked_by"):
        yield "Blocked by", listed(issue["blocked_by"], 8)
    if issue.get("score"):
        yield "Holds up", counted(issue["score"], "issue")


def _plain_fields(issue: Detail) -> Iterator[tuple[str, str]]:
    fields = by_name(issue)
    if "labels" in issue:
        yield "Labels", ", ".join(issue["labels"])
    if "estimated_minutes" in issue:
        yield "Estimate", counted(issue["estimated_minutes"], "minute")
    for name, field in (
        ("Owner", "owner"),
        ("Reference", "external_ref"),
        ("Spec", "spec_id"),
        ("Key", "idempotency_key"),
    ):
        if field in issue:
            yield name, str(fields[field])
    if "metadata" in issue:
        yield "Metadata", json.dumps(issue["metadata"], ensure_ascii=False)[:300]
    for name, field, detail in (
        ("Due", "due_at", ""),
        ("Deferred until", "defer_until", ""),
        ("Created", "created_at", "created_by"),
        ("Updated", "updated_at", ""),
        ("Dropped" if issue.get("is_dropped") else "Closed", "closed_at", "close_reason"),
        ("Deleted", "deleted_at", "delete_reason"),
    ):
        if field in issue:
            joint = " by " if detail == "created_by" else ": "
            yield (
                name,
                times.shown(fields[field]) + (joint + fields[detail] if detail in issue else ""),
            )


def _links(issue: Detail) -> Iterator[str]:
    for others, blocking, family, other in (
        (issue.get("dependencies", []), "Waits for", "Parent", "Links to"),
        (issue.get("dependents", []), "Blocks", "Children", "Linked from"),
    ):
        groups: dict[str, list[Row]] = {family: [], blocking: []}
        for linked in others:
            kind = linked["dependency_type"]
            usual = blocking if kind in BLOCKING_EDGES else family if kind == PARENT else None
            groups.setdefault(usual or f"{other} ({one_line(kind)})", []).append(linked)
        for heading, members in groups.items():
            if members:
                yield from section(heading, lists.first_few(members, "bd dep list"))
    if edges := issue.get("unresolved_dependencies"):
        rows = (f"  {one_line(edge['depends_on_id'])} ({one_line(edge['type'])})" for edge in edges)
        yield from section("Points outside the ledger, or to an unreadable issue", rows)
