"""The types of the JSON that the API and the commands give. `bd` exports them."""

from typing import Literal, NotRequired, Required, TypedDict

from bd.model.attempts import Attempts
from bd.model.commit_messages import CommitRow
from bd.model.issue import Comment, Difference, Edge, Event, OwnFields, PeerNews, Stamp
from bd.model.needs import NeedKind, NoticeRow, Stranding
from bd.model.pools import PoolRow
from bd.model.pull_request_rows import PullRequestRow
from bd.model.questions import Answer, Question
from bd.model.reviews import ReviewState
from bd.model.runs import Run, Spent
from bd.model.states import State


class PassedOver(TypedDict):
    """Why `next` does not take a ready issue."""

    reason: Literal["needs_human", "retry", "scope", "assigned"]
    message: str
    until: NotRequired[Stamp]  # the end of the pause
    issues: NotRequired[list[str]]  # the work that its scope overlaps


class Reverted(TypedDict):
    """A closed issue's code `commit`, and the `revert` that took it back."""

    commit: str
    revert: str
    branch: str


class Proposal(TypedDict):
    """Why an issue waits for a person's approval."""

    id: str
    actor: str
    reason: str
    source: NotRequired[str]  # the issue whose job filed it, unless it is from a forge


class LookAlike(TypedDict):
    id: str
    title: str
    likeness: float  # up to 1


class Match(TypedDict):
    """Where a search found words that the title does not hold."""

    field: str  # or `comments`
    excerpt: str


class AnyRow(OwnFields, total=False):
    """Which of these keys are present depends on the method; its description says."""

    peer: PeerNews  # if the issue is in a peer
    parent: str
    state: State
    is_overdue: bool
    # From its events
    questions: list[Question]  # the open ones
    answers: list[Answer]
    attempts: Attempts
    last_branch: str  # of the latest claim that has ended
    passed_over: PassedOver
    proposal: Proposal
    review: ReviewState
    pull_request: PullRequestRow
    is_dropped: bool  # closed as not planned
    reverted: Reverted  # until someone reopens the issue, or closes it again
    # What it means to whoever asks
    needs: list[NeedKind]  # why it is in a list of what needs you
    notices: list[NoticeRow]  # there and in `show`: those that you had not seen, oldest first
    # Its standing in the graph, and its counts
    stranded: list[Stranding]
    is_blocked: bool
    blocked_by: list[str]
    blocked_by_count: int
    peer_blockers: list["Row"]  # those of `blocked_by` that are in peers
    score: int
    effective_priority: int
    dependency_count: int
    dependent_count: int
    comment_count: int
    # Its place in an answer
    dependency_type: str
    stale_reason: Literal["lease_expired", "idle"]
    match: Match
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
    published: bool
    look_alikes: list[LookAlike]
    is_repeat: bool  # its key was used before, and nothing is made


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
    runs: list[Run]  # of agents in `bd work`, oldest first
    spent: Spent  # on the issue and all that is below it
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


class HistoryRow(TypedDict, total=False):
    commit: Required[str]
    at: Required[Stamp]
    actor: Required[str]
    action: Required[str]
    subject: Required[str]
    worker: str
    undoes: str
    code_commit: str  # the code commit that closed the issue; its author is the `actor`
    synced_by: str  # who noticed that commit
    revision: str
    changes: dict[str, Difference]
    comments: list[Comment]
    events: list[Event]


class ChangeRow(HistoryRow):
    """One commit's change to one issue. A change to the config or a note names no issue."""

    cursor: str  # a commit; pass it as `since` to get every change after this row
    id: NotRequired[str]
    title: NotRequired[str]
    status: NotRequired[str]
    needs_you: NotRequired[NeedKind | Literal["pools"]]


class WorkerRow(TypedDict):
    """One claim."""

    worker: str
    actor: str
    issue: str
    title: str
    claimed_at: Stamp
    expires_at: Stamp
    lease_seconds: int
    is_expired: bool
    stage: str | None
    step: str | None  # of a pool's job
    branch: str | None
    attempts: int  # the failed ones, and this one
    waits_for: Literal["answer", "verdict"] | None


class Duplicates(TypedDict):
    issue: Row
    original: Row  # the older of the two
    likeness: float


class ChangelogEntry(TypedDict):
    id: str
    title: str
    issue_type: str
    status: str
    commits: list[str]  # oldest first


class ChangelogGroup(TypedDict):
    issue_type: str
    issues: list[ChangelogEntry]


class Changelog(TypedDict):
    range: str
    groups: list[ChangelogGroup]
    reverted: list[ChangelogEntry]  # earlier work that the range takes back; `commits` revert it
    commit_count: int
    unlinked: list[str]  # the commits that link no issue, other than merges and reverts


class EpicProgress(TypedDict):
    epic: Row
    total_children: int  # without the dropped ones
    closed_children: int
    dropped_children: int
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
    passed_over: PassedOver | None


class NeedsYou(TypedDict):
    """The first few of each kind of thing that waits for a person, and how many there are."""

    reviews: list[Row]  # changes that wait for a verdict, other than those that you landed
    staged: list[Row]  # merged into a side branch, which a person must merge
    assigned: list[Row]  # these three are new since you last looked; see each row's `notices`
    sent_back: list[Row]
    mentions: list[Row]
    stranded: list[Row]  # held up by a dropped issue; see each row's `stranded`
    exhausted: list[Row]  # out of attempts, and so not among the escalations
    escalations: list[Row]
    plans: list[Row]
    proposals: list[Row]  # filed by jobs
    expired: list[Row]
    returning: list[Row]  # released again and again, and in no other kind
    reverted: list[Row]  # closed by hand, on work that is reverted since
    conflicts: list[ConflictRow]
    cycles: list[list[Row]]
    pools: list[PoolRow]  # that have stopped for a fault, were killed, or cannot deliver
    totals: dict[str, int]


class SyncState(TypedDict):
    remote: str | None
    branch: str
    tip: str
    shared: bool
    unpushed: int
    last_sync: Stamp | None
    fault: str | None  # why there is no remote, although the ledger may not be local
    failure: str | None  # why the last fetch or push failed
