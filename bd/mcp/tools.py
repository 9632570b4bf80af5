"""The tools. Each one's docstring and annotations are what a model reads about it."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from bd import Filter, Tracker
from bd.errors import UsageError
from bd.mcp import brief
from bd.model.issue import BLOCKS
from bd.model.plans import plan_verdict
from bd.model.values import Record
from bd.tracker.rows import AnyRow

Id = Annotated[str, Field(description="An issue's id, such as bd-k7m2xq")]
IdOrHeld = Annotated[str | None, Field(description="Leave out for the one issue that you hold")]
Labels = Annotated[Sequence[str], Field(description="Only issues with all of these labels")]
ProjectId = Annotated[str | None, Field(description="Only what is below this epic's id")]
ViewName = Annotated[str | None, Field(description="The name of a saved set of filters")]
Priority = Annotated[int | str | None, Field(description="0 (most urgent) to 4")]
Type = Annotated[str | None, Field(description="task, bug, feature, epic, chore...")]
Limit = Annotated[int, Field(ge=1, le=200)]
Offset = Annotated[int, Field(ge=0)]
Force = Annotated[bool, Field(description="Override a claim or a check, on the record")]
LeaseTime = Annotated[str | None, Field(description="How long a claim lasts, as in 30m or 2h")]
NoteText = Annotated[str | None, Field(description="What the history should say about it")]
Scope = Annotated[
    Sequence[str] | None, Field(description="Globs of the paths it changes, to keep agents apart")
]
# The server takes one call at a time, and clients give up on a long one.
Seconds = Annotated[int, Field(ge=0, le=300, description="Seconds to wait; 50 suits most clients")]

WORKFLOW = """\
# Issues are tracked with bd
Keep tasks in bd, not in TODO files.
1. `claim` without an id takes the best ready issue, and nobody else gets it. It can `wait`.
2. Do the work. Put `Refs: ID` in commit messages. `claim` it again to extend your lease.
3. File more work with `create` or `create_plan`, and order it with `link`.
4. `close` with a reason, and `claim_next`. If you fail, `release` with `failed` and a note.
5. Ask a person with `comment` and `needs_human`; then `wait`, or `release` and move on.
6. A gated issue needs `submit_plan` and `wait` first, and ends with `checkpoint` and `land`.
7. `sync` shares the issues, never code."""


def prime(tracker: Tracker, full: bool = False) -> str:
    """Call this first: the workflow, what you hold, the top ready work and the team's notes."""
    return str(tracker.prime(full=full, workflow=WORKFLOW)["text"])


def ready(
    tracker: Tracker,
    labels: Labels = (),
    project: ProjectId = None,
    limit: Limit = 10,
    offset: Offset = 0,
    claimable: Annotated[bool, Field(description="Only what claim would give you")] = False,
    view: ViewName = None,
) -> Record:
    """List open work that nothing blocks, the most useful first. To take one, use claim."""
    where = Filter(labels=labels, under=project, view=view)
    found = tracker.ready(where, limit=limit, offset=offset, claimable=claimable)
    if found.total:
        return brief.page(found, offset)
    why = tracker.why_nothing_ready(where)
    expired = f" Leases that have run out: {why['expired']}." if why["expired"] else ""
    return {**brief.page(found, offset), "why": why["message"] + expired}


def search(
    tracker: Tracker,
    query: Annotated[str, Field(description="Words in the title, text or comments")] = "",
    statuses: Annotated[
        Sequence[str], Field(description="open, in_progress, in_review, deferred, closed or all")
    ] = (),
    labels: Labels = (),
    issue_type: Type = None,
    assignee: Annotated[str | None, Field(description="A name, or me")] = None,
    project: ProjectId = None,
    blocked: Annotated[bool | None, Field(description="Whether it waits for others")] = None,
    limit: Limit = 10,
    offset: Offset = 0,
    overdue: bool = False,
    due_before: Annotated[str | None, Field(description="As in 2027-01-31 or +3d")] = None,
    due_after: str | None = None,
    metadata: Annotated[Sequence[str], Field(description="KEY=VALUE")] = (),
    view: ViewName = None,
    sort: Annotated[str | None, Field(description="priority, due, created or updated")] = None,
) -> Record:
    """Find issues by words, closed ones too. Without a query, list unclosed issues that match."""
    where = Filter(
        statuses=statuses,
        labels=labels,
        types=[issue_type] if issue_type else [],
        assignee=assignee or None,
        under=project,
        blocked=blocked,
        overdue=overdue,
        due_before=due_before,
        due_after=due_after,
        metadata=metadata,
        view=view,
    )
    if query.strip():
        found = tracker.search(query, where, limit=limit, offset=offset, sort=sort)
    else:
        found = tracker.list(where, limit=limit, offset=offset, sort=sort or "priority")
    return brief.page(found, offset)


def show(tracker: Tracker, id: IdOrHeld = None, full: bool = False) -> Record:
    """Read an issue with its links and latest comments. Long text is shortened unless full."""
    issue = tracker.get(tracker.current()["id"] if id is None else id)
    return dict(issue) if full else brief.detail(issue)


def claim(
    tracker: Tracker,
    id: Annotated[str | None, Field(description="Leave out for the best ready issue")] = None,
    labels: Labels = (),
    project: ProjectId = None,
    lease: LeaseTime = None,
    wait: Seconds = 0,
    view: ViewName = None,
) -> Record:
    """Take an issue before you work on it. Of all who try, exactly one succeeds.

    Claiming an issue that you hold extends your lease. On claim_held, choose other work.
    Without an id, wait is how long to wait for work to appear.
    """
    if id is None:
        where = Filter(labels=labels, under=project, view=view)
        [taken] = tracker.next(where, lease=lease, wait=wait)
    else:
        [taken] = tracker.claim(id, lease=lease, renew=True)
    return _claimed(tracker, taken)


def release(
    tracker: Tracker,
    id: Id,
    note: Annotated[str | None, Field(description="What the next claimant should know")] = None,
    force: Force = False,
    failed: Annotated[bool, Field(description="You tried and failed; say why in the note")] = False,
    to: Annotated[str | None, Field(description="Hand it over: assign it to this name")] = None,
) -> Record:
    """Give back an issue that you will not finish. After a few failures it goes to a person."""
    [issue] = tracker.release(id, note=note, to=to, failed=failed, force=force)
    if "attempts" not in issue:
        return _changed(issue)
    tried = issue["attempts"]
    return _changed(issue) | {"attempts": {**tried, "failures": len(tried["failures"])}}


def create(
    tracker: Tracker,
    title: str,
    description: Annotated[str | None, Field(description="What to do, and why")] = None,
    acceptance_criteria: str | None = None,
    priority: Priority = None,
    issue_type: Type = None,
    labels: Sequence[str] = (),
    parent: Annotated[str | None, Field(description="The id of its epic")] = None,
    blocked_by: Annotated[Sequence[str], Field(description="Ids that it waits for")] = (),
    blocks: Annotated[Sequence[str], Field(description="Ids that wait for it")] = (),
    discovered_from: Annotated[str | None, Field(description="The id you were working on")] = None,
    scope: Scope = None,
    key: Annotated[str | None, Field(description="A repeat with it gives the first issue")] = None,
) -> Record:
    """File one issue. If one of its look_alikes is the same, close it with duplicate_of."""
    made = tracker.create(
        title,
        description=description,
        acceptance_criteria=acceptance_criteria,
        priority=priority,
        issue_type=issue_type,
        labels=labels,
        parent=parent,
        blocked_by=blocked_by,
        blocks=blocks,
        scope=scope,
        deps=[f"discovered-from:{discovered_from}"] if discovered_from else [],
        key=key,
    )
    return brief.row(made, "revision", "look_alikes", "is_repeat")


def create_plan(
    tracker: Tracker,
    plan: Annotated[str, Field(description="YAML or JSON text")],
    dry_run: bool = False,
) -> Record:
    """File an epic, its children and their order at once, all or nothing. For example:

    title: Login
    children:
      - {name: db, title: Add the table, priority: 1, description: Why and how}
      - {name: api, title: Add the endpoint, blocked_by: [db]}
    """
    made = tracker.create_plan(plan, dry_run=dry_run)
    if dry_run:
        return {"dry_run": True, "would_create": [issue["name"] for issue in made]}
    return {"created": [{"name": issue["name"], "id": issue["id"]} for issue in made]}


def update(
    tracker: Tracker,
    id: Id,
    title: str | None = None,
    description: str | None = None,
    acceptance_criteria: str | None = None,
    append_notes: Annotated[str | None, Field(description="A line of working notes")] = None,
    status: Annotated[str | None, Field(description="open (also reopens) or deferred")] = None,
    priority: Priority = None,
    issue_type: Type = None,
    assignee: str | None = None,
    add_labels: Sequence[str] = (),
    remove_labels: Sequence[str] = (),
    expected_revision: Annotated[
        str | None, Field(description="Refuse if the issue has changed since this revision")
    ] = None,
    scope: Scope = None,
) -> Record:
    """Change fields of an issue. What you leave out stays, and an empty text clears a field."""
    [issue] = tracker.update(
        id,
        title=title,
        description=description,
        acceptance_criteria=acceptance_criteria,
        append_notes=append_notes,
        status=status,
        priority=priority,
        issue_type=issue_type,
        assignee=assignee,
        add_labels=add_labels,
        remove_labels=remove_labels,
        scope=scope,
        expected_revision=expected_revision,
    )
    return _changed(issue)


def link(
    tracker: Tracker,
    id: Annotated[str, Field(description="The issue that waits, or the child")],
    depends_on: Annotated[str, Field(description="The issue that comes first, or the parent")],
    type: Annotated[str, Field(description="blocks, parent-child, or a note: related")] = BLOCKS,
    remove: bool = False,
) -> Record:
    """Make one issue wait for another or belong to it, or remove that link. Cycles are refused."""
    if remove:
        edge = tracker.remove_dependency(id, depends_on)
    else:
        edge = tracker.add_dependency(id, depends_on, type)
    return {key: edge[key] for key in ("status", "issue_id", "depends_on_id", "type")}


def comment(
    tracker: Tracker,
    text: str,
    id: IdOrHeld = None,
    needs_human: Annotated[
        bool, Field(description="Escalate: raise its priority and keep other agents off it")
    ] = False,
) -> Record:
    """Comment on any issue, or with needs_human put a question to a person.

    The answer ends your claim, unless you are in the wait tool when it comes.
    """
    if needs_human:
        return _changed(tracker.escalate(tracker.current()["id"] if id is None else id, text))
    added = tracker.comment(id, text)
    return {"id": added["issue_id"], "revision": added["revision"]}


def submit_plan(
    tracker: Tracker,
    id: Id,
    text: Annotated[str, Field(description="How you mean to do the work")],
    scope: Annotated[Sequence[str], Field(description="Globs of the paths you will change")] = (),
    verdicts: Annotated[Sequence[str], Field(description="The outcomes that may be reported")] = (),
    tradeoffs: str | None = None,
) -> Record:
    """Ask for approval of your approach to a gated issue that you hold. wait gives the verdict."""
    return _changed(
        tracker.submit_plan(id, text, scope=scope, verdicts=verdicts, tradeoffs=tradeoffs)
    )


def wait(tracker: Tracker, id: Id, seconds: Seconds = 50) -> Record:
    """Wait for the answer to your question, or the verdict on your plan, and keep your claim.

    On no_answer or no_verdict, call it again or release the issue.
    """
    issue = tracker.get(id)
    if "questions" not in issue and "plan" in issue and plan_verdict(issue) != "approved":
        tracker.wait_for_verdict(id, seconds)
    else:
        tracker.wait_for_answer(id, seconds)
    return brief.detail(tracker.get(id))


def checkpoint(tracker: Tracker, id: Id, note: NoteText = None) -> Record:
    """Record git's HEAD as your progress on an issue that you hold. land needs this."""
    issue = tracker.checkpoint(id, note=note)
    return _changed(issue) | {"checkpoint": issue["checkpoint"]}


def land(
    tracker: Tracker,
    id: Id,
    verdict: Annotated[str | None, Field(description="An outcome that the plan allows")] = None,
    note: NoteText = None,
    allow_empty: Annotated[bool, Field(description="The work needed no commit")] = False,
) -> Record:
    """Put committed and checkpointed work in review. It is closed once it is merged."""
    return _changed(tracker.land(id, verdict=verdict, note=note, allow_empty=allow_empty))


def close(
    tracker: Tracker,
    id: Id,
    reason: Annotated[str, Field(description="What was done, or why it is not needed")],
    commit: Annotated[str | None, Field(description="The code commit that did the work")] = None,
    force: Force = False,
    claim_next: Annotated[bool, Field(description="Then take the best ready issue")] = False,
    labels: Labels = (),
    project: ProjectId = None,
    lease: LeaseTime = None,
    view: ViewName = None,
    duplicate_of: Annotated[str | None, Field(description="The id that takes its place")] = None,
    not_planned: Annotated[bool, Field(description="Drop it: the work will not be done")] = False,
) -> Record:
    """Close a finished issue, and learn which issues that makes ready.

    labels, project, view and lease are for claim_next, whose issue comes back as claimed.
    """
    if duplicate_of and (claim_next or commit):
        raise UsageError("A duplicate is closed on its own", "Leave out commit and claim_next.")
    if not_planned and (claim_next or commit or duplicate_of):
        raise UsageError(
            "An issue is dropped on its own", "Leave out commit, claim_next and duplicate_of."
        )
    if claim_next:
        where = Filter(labels=labels, under=project, view=view)
        closed, taken = tracker.close_and_claim_next(
            id, reason=reason, commit=commit, force=force, where=where, lease=lease
        )
    elif labels or project or view or lease:
        raise UsageError("The filters and lease choose the next issue", "Add claim_next.")
    elif duplicate_of:
        closed, taken = (
            tracker.close_as_duplicate(id, of=duplicate_of, reason=reason, force=force),
            [],
        )
    else:
        closed = tracker.close(
            id, reason=reason, commit=commit, not_planned=not_planned, force=force
        )
        taken = []
    result = _changed(closed[0]) | brief.first_few(
        "unblocked", list(map(brief.row, closed.unblocked))
    )
    return result | {"claimed": _claimed(tracker, taken[0])} if taken else result


def sync(tracker: Tracker) -> Record:
    """Exchange issue changes with the git remote. It never touches code. Call it when you stop."""
    report = tracker.sync()
    result = {key: value for key, value in report.items() if not isinstance(value, list)}
    report["conflicts"] = [f"{each['id']} {each['field']}" for each in report["conflicts"]]
    for key, value in report.items():
        if isinstance(value, list) and value:
            result |= brief.first_few(key, value)
    return result


def _changed(issue: AnyRow) -> Record:
    return brief.row(issue, "revision", "published")


def _claimed(tracker: Tracker, taken: AnyRow) -> Record:
    handoff = {"handoff": taken["handoff"]["text"]} if "handoff" in taken else {}
    return {**brief.detail(tracker.get(taken["id"])), "claim": brief.claim(taken), **handoff}


READS = (prime, ready, search, show)
ADDITIONS = (create, create_plan, comment, wait, checkpoint)
CHANGES = (claim, release, update, link, submit_plan, land, close, sync)
