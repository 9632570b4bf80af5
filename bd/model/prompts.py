"""The prompt: what a worker needs to start on an issue."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from bd.model import attempts, claims, plans, questions, scopes
from bd.model.events import events_of
from bd.model.fields import prose_of
from bd.model.issue import Event, Issue, OwnFields
from bd.model.text import one_line

_MOST_OF_A_KIND = 5


def prompt(issue: Issue, parent: Issue | None, steps: Sequence[str]) -> str:
    parts = [f"# {issue['id']}: {one_line(issue['title'])}"]
    if parent:
        parts.append(f"Part of {parent['id']}: {one_line(parent['title'])}")
    sections = [*_sections(issue), ("Steps", numbered(steps))]
    parts += [f"## {heading}\n\n{text.strip()}" for heading, text in sections if text]
    return "\n\n".join(parts) + "\n"


def numbered(steps: Sequence[str]) -> str:
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def usual_steps(issue: Issue, ticket: str | None, *, is_gated: bool) -> list[str]:
    """The commands from taking the issue to finishing it."""
    name = issue["id"]
    take = f"bd take {name} --ticket {ticket}" if ticket else f"bd take {name}"
    steps = [f"Run `{take}`. If it fails, stop: the work is not yours."]
    if is_gated and plans.plan_verdict(issue) != "approved":
        steps.append(
            f'Run `bd plan {name} "TEXT" --scope GLOB --wait`. Commit nothing until it is approved.'
        )
    return [
        *steps,
        f"End each commit message with the line `Refs: {name}`.",
        f"When it is done, run `bd checkpoint {name}` and `bd land {name}`."
        if is_gated
        else f'When it is done, run `bd close {name} --reason "WHAT YOU DID" --commit HEAD`.',
        *_ways_out(name),
    ]


def pool_steps(issue: OwnFields, *, is_gated: bool, branch: str | None) -> list[str]:
    """The steps for a job of `bd work`, which claims and finishes the issue itself."""
    name = issue["id"]
    if is_gated and plans.plan_verdict(issue) != "approved":
        return [
            f'Change nothing yet. Run `bd plan {name} "TEXT" --scope GLOB`, and exit. '
            "You are started again once a person has decided on the plan.",
            *_ways_out(name),
        ]
    steps = ["Do the work. The issue is claimed for you already, so take no other."]
    if branch:
        steps += [
            f"Commit all your work here, on {branch}, and do not push. "
            f"End each commit message with the line `Refs: {name}`.",
            "Do not use `git stash`: this worktree shares the stash with other people's work.",
        ]
    else:
        steps.append("Change no file in this folder, and make no commit.")
    steps.append(
        f'File other work that you find: `bd create "Title" --deps discovered-from:{name}`.'
    )
    if verdicts := plans.verdicts_of(issue):
        steps.append(
            f"When it is done, run `bd checkpoint {name}`, and `bd land {name} --allow-empty "
            f"--verdict WORD` with one of these: {one_line(', '.join(verdicts))}."
        )
    else:
        steps.append(
            "When it is done, exit with status 0. Do not close or land it: that is done for you."
        )
    if branch:
        steps.append(f'Only if nothing needs changing, run `bd close {name} --reason "WHY"`.')
    return [*steps, *_ways_out(name)]


def _ways_out(name: str) -> list[str]:
    return [
        f'If you cannot finish, run `bd release {name} --failed --note "WHERE IT STANDS"`.',
        f'If a person must decide, run `bd escalate {name} --reason "QUESTION" --release`.',
    ]


def _sections(issue: Issue) -> Iterator[tuple[str, str]]:
    for field, text in prose_of(issue).items():
        yield field.replace("_", " ").capitalize(), text
    yield "Scope", ", ".join(scopes.scope_of(issue))
    if "plan" in issue:
        verdict = plans.plan_verdict(issue)
        note = verdict and issue["approval"].get("note")
        standing = f"It is {verdict or 'awaiting approval'}" + (f": {note}" if note else ".")
        yield "Plan", f"{issue['plan'].get('text', '')}\n\n{standing}"
    tried, handoff = attempts.attempts_of(issue), claims.handoff(issue)
    failures = [failure["text"] for failure in tried["failures"]] if tried else []
    yield "Failed attempts", _bullets(failures)
    if handoff and handoff["text"] not in failures:
        yield "Handoff", handoff["text"]
    yield "Reverted work", _bullets(map(_revert, events_of(issue, "reverted")))
    yield "Answers", _bullets(map(_exchange, questions.answers(issue)))
    yield "Open questions", _bullets(it["text"] for it in questions.open_questions(issue))
    told = [event.get("comment") for event in events_of(issue, "failure", "question", "answer")]
    rest = [it for it in issue.get("comments", ()) if it["id"] not in told and it != handoff]
    yield "Latest comments", _bullets(f"{it.get('author', '')}: {it['text']}" for it in rest)


def with_log(prompt: str, end_of_log: str) -> str:
    """The prompt, followed by what the last attempt printed last."""
    quoted = "".join(f"    {line}\n" for line in end_of_log.splitlines())
    return f"{prompt}\n## The end of the last attempt's log\n\n{quoted}"


def _revert(event: Event) -> str:
    commit, revert = (str(event.get(key))[:10] for key in ("commit", "revert"))
    return f"Commit {commit} was reverted. Read why before you redo it: `git show {revert}`."


def _exchange(answer: questions.Answer) -> str:
    asked = [f"Question: {question['text'].strip()}" for question in answer["questions"]]
    return "\n".join([*asked, f"Answer from {answer['actor']}: {answer['text']}"])


def _bullets(texts: Iterable[str]) -> str:
    latest = list(texts)[-_MOST_OF_A_KIND:]
    return "\n".join("- " + text.strip().replace("\n", "\n  ") for text in latest)
