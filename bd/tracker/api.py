"""The Tracker, joined from its parts."""

from bd.tracker.activity import Activity
from bd.tracker.changes import Feed
from bd.tracker.claims import Claims
from bd.tracker.close import Close
from bd.tracker.columns import Columns
from bd.tracker.commit_checks import CommitChecks
from bd.tracker.commit_links import CommitLinks
from bd.tracker.conflicts import Conflicts
from bd.tracker.contributions import Contributions
from bd.tracker.create import Create
from bd.tracker.delivery import Delivery
from bd.tracker.dependencies import Dependencies
from bd.tracker.doctor import Doctor
from bd.tracker.edit import Edit
from bd.tracker.find import Find
from bd.tracker.graph import Graph
from bd.tracker.history import History
from bd.tracker.knots import Knots
from bd.tracker.memories import Memories
from bd.tracker.peers import Peers
from bd.tracker.prime import Prime
from bd.tracker.questions import Questions
from bd.tracker.redact import Redact
from bd.tracker.revise import Revise
from bd.tracker.rounds import Rounds
from bd.tracker.settings import Settings
from bd.tracker.setup import Setup
from bd.tracker.stats import Stats
from bd.tracker.status import Status
from bd.tracker.sync import Sync
from bd.tracker.transfer import Transfer
from bd.tracker.undo import Undo
from bd.tracker.verify import Verify


class Tracker(
    Redact,
    Sync,
    Activity,
    Close,
    Claims,
    Columns,
    CommitChecks,
    CommitLinks,
    Conflicts,
    Contributions,
    Create,
    Delivery,
    Dependencies,
    Doctor,
    Edit,
    Feed,
    Find,
    Graph,
    History,
    Knots,
    Memories,
    Peers,
    Prime,
    Questions,
    Revise,
    Rounds,
    Settings,
    Setup,
    Stats,
    Status,
    Transfer,
    Undo,
    Verify,
):
    """The ledger of one repository.

    Methods return plain dicts and lists in the shapes of the command line's JSON, print nothing,
    and raise a `bd.errors.BdError` to refuse. A call on several ids is all or nothing.
    """
