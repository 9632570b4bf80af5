# What `bd` exports. `__init__.py` reads this list too, so keep each import on one line.

from bd.errors import BdError as BdError
from bd.model.attempts import Attempts as Attempts
from bd.model.attempts import Failure as Failure
from bd.model.checks import CheckResult as CheckResult
from bd.model.commit_messages import CommitRow as CommitRow
from bd.model.filters import Filter as Filter
from bd.model.issue import Approval as Approval
from bd.model.issue import Claim as Claim
from bd.model.issue import Comment as Comment
from bd.model.issue import Edge as Edge
from bd.model.issue import Event as Event
from bd.model.issue import Issue as Issue
from bd.model.issue import Landing as Landing
from bd.model.issue import PeerNews as PeerNews
from bd.model.issue import Plan as Plan
from bd.model.questions import Answer as Answer
from bd.model.questions import Question as Question
from bd.store.local.session import Observer as Observer
from bd.tracker.api import Tracker as Tracker
from bd.tracker.gates.review import Review as Review
from bd.tracker.results import Changes as Changes
from bd.tracker.results import Closed as Closed
from bd.tracker.results import Deleted as Deleted
from bd.tracker.results import Ordering as Ordering
from bd.tracker.results import Page as Page
from bd.tracker.rows import Changelog as Changelog
from bd.tracker.rows import ChangeRow as ChangeRow
from bd.tracker.rows import ConflictRow as ConflictRow
from bd.tracker.rows import Detail as Detail
from bd.tracker.rows import Duplicates as Duplicates
from bd.tracker.rows import EdgeRow as EdgeRow
from bd.tracker.rows import HistoryRow as HistoryRow
from bd.tracker.rows import LookAlike as LookAlike
from bd.tracker.rows import Match as Match
from bd.tracker.rows import NeedsYou as NeedsYou
from bd.tracker.rows import PassedOver as PassedOver
from bd.tracker.rows import Reverted as Reverted
from bd.tracker.rows import Row as Row
from bd.tracker.rows import WorkerRow as WorkerRow
from bd.tracker.sharing.conflict_sides import ConflictSides as ConflictSides
from bd.tracker.sharing.contributions import Contribution as Contribution
from bd.tracker.sharing.peers import PeerRow as PeerRow
from bd.tracker.sharing.redact import RedactionReport as RedactionReport
from bd.tracker.transfer.report import ImportReport as ImportReport

__version__: str
