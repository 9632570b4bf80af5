"""bd: a git-native issue tracker. `Tracker` does all that the command does."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bd.errors import BdError
    from bd.model.attempts import Attempts, Failure
    from bd.model.checks import CheckResult
    from bd.model.commit_messages import CommitRow
    from bd.model.filters import Filter
    from bd.model.issue import Approval, Claim, Comment, Edge, Event, Issue, Landing, PeerNews, Plan
    from bd.model.questions import Answer, Question
    from bd.store.local.session import Observer
    from bd.tracker.api import Tracker
    from bd.tracker.results import Changes, Closed, Deleted, Ordering, Page
    from bd.tracker.rows import (
        Changelog,
        ChangeRow,
        ConflictRow,
        Detail,
        Duplicates,
        EdgeRow,
        HistoryRow,
        LookAlike,
        NeedsYou,
        PassedOver,
        Reverted,
        Row,
        WorkerRow,
    )
    from bd.tracker.sharing.conflict_sides import ConflictSides
    from bd.tracker.sharing.contributions import Contribution
    from bd.tracker.sharing.peers import PeerRow
    from bd.tracker.sharing.redact import RedactionReport
    from bd.tracker.transfer.report import ImportReport

__version__ = "0.10.0"
__all__ = [
    "Answer",
    "Approval",
    "Attempts",
    "BdError",
    "ChangeRow",
    "Changelog",
    "Changes",
    "CheckResult",
    "Claim",
    "Closed",
    "Comment",
    "CommitRow",
    "ConflictRow",
    "ConflictSides",
    "Contribution",
    "Deleted",
    "Detail",
    "Duplicates",
    "Edge",
    "EdgeRow",
    "Event",
    "Failure",
    "Filter",
    "HistoryRow",
    "ImportReport",
    "Issue",
    "Landing",
    "LookAlike",
    "NeedsYou",
    "Observer",
    "Ordering",
    "Page",
    "PassedOver",
    "PeerNews",
    "PeerRow",
    "Plan",
    "Question",
    "RedactionReport",
    "Reverted",
    "Row",
    "Tracker",
    "WorkerRow",
    "__version__",
]

_HOMES = {
    "bd.errors": "BdError",
    "bd.model.attempts": "Attempts Failure",
    "bd.model.checks": "CheckResult",
    "bd.model.commit_messages": "CommitRow",
    "bd.model.filters": "Filter",
    "bd.model.issue": "Approval Claim Comment Edge Event Issue Landing PeerNews Plan",
    "bd.model.questions": "Answer Question",
    "bd.store.local.session": "Observer",
    "bd.tracker.api": "Tracker",
    "bd.tracker.sharing.conflict_sides": "ConflictSides",
    "bd.tracker.sharing.contributions": "Contribution",
    "bd.tracker.sharing.peers": "PeerRow",
    "bd.tracker.sharing.redact": "RedactionReport",
    "bd.tracker.transfer.report": "ImportReport",
    "bd.tracker.results": "Changes Closed Deleted Ordering Page",
    "bd.tracker.rows": (
        "Changelog Duplicates LookAlike "
        "ChangeRow ConflictRow Detail EdgeRow HistoryRow NeedsYou PassedOver Reverted Row WorkerRow"
    ),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load each name on first use, so that a command imports only what it needs."""
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(__import__(home, fromlist=[name]), name)
        raise AttributeError(f"module 'bd' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
