"""What an issue is: its parts, and the vocabulary of statuses, types and edges.

An issue is a plain dict whose keys are those of its file and of the JSON output, so fields that
this version does not know pass through untouched.
"""

from collections.abc import Collection
from typing import Any, Literal, NotRequired, Required, TypedDict, cast

from bd.model import times, values
from bd.model.values import Document, Record

DEFAULT_PRIORITY = 2
LOWEST_PRIORITY = 4

STATUSES = ("open", "in_progress", "in_review", "blocked", "deferred", "closed", "deleted")
BEADS_STATUSES = ("pinned", "hooked")
# Issues in these statuses block nothing and are not work.
SETTLED = ("closed", "deleted", "pinned")
TYPES = ("task", "bug", "feature", "epic", "chore", "decision", "spike", "story", "milestone")
PLUMBING_TYPES = ("gate", "molecule", "message", "merge-request", "agent", "role", "rig")

BLOCKS = "blocks"
PARENT = "parent-child"
WAITS_FOR = "waits-for"
BLOCKING_EDGES = (BLOCKS, "conditional-blocks")
SHAPING_EDGES = (*BLOCKING_EDGES, PARENT, WAITS_FOR)

NEEDS_HUMAN = "needs-human"

EDGE_ALIASES = {"parent_child": PARENT, "parent": PARENT}
EDGE_ALIASES |= dict.fromkeys(("blocked-by", "blocked_by", "depends-on", "depends_on"), BLOCKS)


Stamp = str  # a time in RFC 3339
# An id in lower case. Ids are unique without regard to case, so issues are looked up by key.
Key = str
EventType = Literal[
    "claim", "takeover", "release", "claim_lost", "forced",
    "dispatch", "take", "launch_ended", "launch_failed",
    "plan", "approve", "reject", "stage", "checkpoint", "land", "merged", "import",
    "failure", "reopen", "question", "wait", "answer", "dismiss", "reverted", "revert_settled",
    "finished", "push", "run", "filed", "admit", "accept", "void", "drop", "prioritize",
    "assign", "mention", "pull_request",
]  # fmt: skip


class Edge(TypedDict):
    depends_on_id: str
    type: str
    created_at: NotRequired[Stamp]
    created_by: NotRequired[str]
    metadata: NotRequired[object]


class Claim(TypedDict):
    id: str  # the operation that made it
    actor: str
    worker: str
    token: int
    claimed_at: Stamp
    expires_at: Stamp
    lease_seconds: int
    explicit_worker: NotRequired[bool]
    base_commit: NotRequired[str]
    branch: NotRequired[str]
    # Only in output:
    provisional: NotRequired[bool]
    lock: NotRequired[Literal["remote", "local"]]


class Comment(TypedDict):
    id: str
    text: str
    author: NotRequired[str]
    created_at: NotRequired[Stamp]
    worker: NotRequired[str]  # stored only while the issue is escalated
    on_forge: NotRequired[str]  # which comment there this is a copy of, and in which wording
    is_outside: NotRequired[bool]  # by someone without write access there, so not for agents
    # Only in output:
    issue_id: NotRequired[str]


class PeerNews(TypedDict):
    """What this clone last heard of an issue in a peer. It is only in output."""

    name: str  # the peer's
    id: str  # the issue's, in the peer
    fetched_at: Stamp | None
    news: str  # its status, its holder and the age of the news, in words


class EventDetails(TypedDict, total=False):
    """Each type of event has a few of these. None is never stored."""

    note: str | None
    claim: str | None
    token: int
    from_actor: str | None
    from_worker: str | None
    base_commit: str | None
    commit: str | None
    tip: str  # of the job's branch, whose change is pushed as `commit`
    bases: list[str] | None  # the newest commits of the target, then or before, in a job's branch
    branch: str | None
    feedback: list[str]  # the names of the pieces from a pull request that this passes on
    edits: str  # a hash of an accepted change, which a clean rebase does not alter
    machine: str  # that has the commit
    step: str  # at which a job failed
    log: int  # the number of that job's log
    pool: str  # that made the claim
    assignee: str  # who had the issue before a pool claimed it, and gets it back
    source: str  # the issue whose job filed this one
    generation: int
    waits: bool | None  # for a person's approval
    comment: str | None
    ticket: str | None
    to: str | None
    dispatched_by: str | None
    plan_hash: str | None
    scope: list[str] | None
    self: bool | None
    stage: str
    verdict: str | None
    row: Record
    cause: str | None
    retry_at: Stamp
    questions: list[str] | None
    until: Stamp
    priority: int
    raised_from: int
    synced_by: str
    revert: str  # the code commit that reverts `commit`
    closed_at: Stamp | None  # of the close that the event is about


class Event(EventDetails):
    id: str
    type: str  # an EventType, or that of a later release
    at: NotRequired[Stamp]
    actor: NotRequired[str]
    worker: NotRequired[str]


# Format 1 checks only that these three are mappings, so any key may be missing.
class Plan(TypedDict, total=False):
    text: str
    scope: list[str]
    verdicts: list[str]
    tradeoffs: str
    hash: str
    submitted_by: str
    submitted_at: Stamp


class Approval(TypedDict, total=False):
    verdict: str
    actor: str
    at: Stamp
    plan_hash: str
    note: str
    commit: str
    self: bool


class Landing(TypedDict, total=False):
    commit: str
    verdict: str
    note: str
    base_commit: str
    commits: list[str]
    patch_ids: list[str]
    squash_patch_ids: list[str]
    branch: str
    machine: str  # of the pool that made it
    pushed: bool  # whether that pool has pushed the branch
    checked: bool  # whether `commit` has passed that pool's check
    pull_request: bool  # whether one is wanted for it
    into: str  # the side branch that has it, as `commit`
    plan_hash: str
    actor: str
    at: Stamp


class Conflict(TypedDict):
    field: str
    value: NotRequired[object]  # the one that lost, unless that side had removed the field


class OwnFields(TypedDict, total=False):
    """What a stored issue and each of its JSON shapes have in common."""

    id: Required[str]
    title: Required[str]
    status: Required[str]
    priority: Required[int]
    issue_type: Required[str]
    created_at: Required[Stamp]
    updated_at: Required[Stamp]
    assignee: str
    owner: str
    labels: list[str]
    estimated_minutes: int
    due_at: Stamp
    defer_until: Stamp
    external_ref: str
    spec_id: str
    pinned: bool
    ephemeral: bool
    is_template: bool
    gated: bool
    description: str
    design: str
    acceptance_criteria: str
    notes: str
    metadata: Record
    created_by: str
    started_at: Stamp
    closed_at: Stamp
    close_reason: str
    deleted_at: Stamp
    deleted_by: str
    delete_reason: str
    commits: list[str]
    claim: Claim
    claim_token: int
    plan: Plan
    approval: Approval
    landing: Landing
    comments: list[Comment]
    events: list[Event]
    conflicts: list[Conflict]
    scope: list[str]  # as bd writes it; `scopes.scope_of` reads whatever is stored
    idempotency_key: str
    forge_link: Record  # see `forge_links.link_of`


class Issue(OwnFields, total=False):
    dependencies: list[Edge]
    peer: PeerNews  # only in the stand-in for a peer's issue


def key_of(issue: OwnFields) -> Key:
    return issue["id"].lower()


def by_name(issue: OwnFields) -> Record:
    """The same dict, for code that treats fields alike and names them at run time."""
    return cast(Record, issue)


def edge_kind(edge_type: str) -> str:
    """What an edge type means. Other writers spell two of them in several ways."""
    word = edge_type.lower()
    return EDGE_ALIASES.get(word, word)


def is_live(issue: OwnFields) -> bool:
    return issue["status"] not in SETTLED


def edge_key(edge: Edge) -> tuple[Key, str]:
    return edge["depends_on_id"].lower(), edge_kind(edge["type"])


def targets(issue: Issue, *kinds: str) -> list[str]:
    """The ids that the issue's edges of these kinds point to."""
    edges = issue.get("dependencies", ())
    return [edge["depends_on_id"] for edge in edges if edge_kind(edge["type"]) in kinds]


def same_birth(one: Document, other: Document) -> bool:
    """Whether two issues with one id are the same issue. Clones may make a keyed one apart."""
    if one.get("idempotency_key") and one["idempotency_key"] == other.get("idempotency_key"):
        return True
    return times.to_instant(one["created_at"]) == times.to_instant(other["created_at"])


Difference = TypedDict("Difference", {"from": Any, "to": Any})


def differences(
    before: Document, after: Document, *, ignoring: Collection[str] = ()
) -> dict[str, Difference]:
    """`{field: {from, to}}` for each field that differs, apart from the time of the change."""
    return {
        field: {"from": before.get(field), "to": after.get(field)}
        for field in {**before, **after}
        if field not in ("updated_at", *ignoring)
        and not values.is_same(before.get(field), after.get(field))
    }


def as_issue(document: Document) -> Issue:
    """The same dict, where its path or its origin says that it is an issue."""
    return cast(Issue, document)
