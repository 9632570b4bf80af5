"""The types of the JSON that the API and the commands give. `bd` exports them."""

from typing import Literal, TypedDict

from bd.model.commit_messages import CommitRow
from bd.model.issue import Comment, Difference, Edge, Event, OwnFields, Stamp
from bd.model.states import State


class AnyRow(OwnFields, total=False):
    """Which of these keys are present depends on the method; its description says."""

    parent: str
    state: State
    is_overdue: bool
    # Its standing in the graph, and its counts
    is_blocked: bool
    blocked_by: list[str]
    blocked_by_count: int
    score: int
    effective_priority: int
    dependency_count: int
    dependent_count: int
    comment_count: int
    # Its place in an answer
    dependency_type: str
    stale_reason: Literal["lease_expired", "idle"]
    wave: int
    frees: int
    on_critical_path: bool
    depth: int
    parent_id: str
    truncated: bool
    repeated: bool
    direction: str
    name: str  # in its plan file
    # The receipt of a write
    revision: str
    before_sha256: str
    after_sha256: str
    changes: dict[str, Difference]
    handoff: Comment
    ticket: str
    prompt: str
    checkpoint: str


class EdgeRow(Edge):
    issue_id: str


class Row(AnyRow, total=False):
    """An issue as lists and writes give it."""

    dependencies: list[EdgeRow]


class Detail(AnyRow, total=False):
    """An issue as `show` gives it."""

    dependencies: list[Row]
    dependents: list[Row]
    unresolved_dependencies: list[EdgeRow]
    linked_commits: list[CommitRow]
    path: str


class Receipt(TypedDict, total=False):
    revision: str
    before_sha256: str
    after_sha256: str


class CommentReceipt(Comment, Receipt):
    pass


class EdgeReceipt(Receipt):
    status: Literal["added", "removed"]
    issue_id: str
    depends_on_id: str
    type: str


class LabelReceipt(Receipt):
    status: Literal["added", "removed"]
    issue_id: str
    title: str
    label: str


class ConflictRow(TypedDict):
    id: str
    title: str
    field: str
    current: object
    other: object


class _Heading(TypedDict):
    commit: str
    at: Stamp
    actor: str
    action: str
    subject: str


class HistoryRow(_Heading, total=False):
    worker: str
    undoes: str
    revision: str
    changes: dict[str, Difference]
    comments: list[Comment]
    events: list[Event]


class EpicProgress(TypedDict):
    epic: Row
    total_children: int
    closed_children: int
    eligible_for_close: bool


class Explanation(TypedDict):
    """What `deps` gives."""

    id: str
    title: str
    status: str
    priority: int
    score: int
    effective_priority: int
    is_ready: bool
    is_blocked: bool
    blocked_by: list[str]
    unmet_blockers: list[Row]
    met_blockers: list[Row]
    dependents: list[Row]
    root_causes: list[Row]
    reasons: list[str]


class NeedsYou(TypedDict):
    """The first few of each kind of thing that waits for a person, and how many there are."""

    escalations: list[Row]
    plans: list[Row]
    expired: list[Row]
    conflicts: list[ConflictRow]
    cycles: list[list[Row]]
    totals: dict[str, int]


class SyncState(TypedDict):
    remote: str | None
    branch: str
    tip: str
    shared: bool
    unpushed: int
    last_sync: Stamp | None
