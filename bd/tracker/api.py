"""The Tracker, joined from its parts."""

import os
import time
from collections.abc import Callable

from bd.store.local.session import LOCK_TIMEOUT, Observer, Session
from bd.tracker.base import Connection
from bd.tracker.claims.claims import Claims
from bd.tracker.claims.prime import Prime
from bd.tracker.claims.questions import Questions
from bd.tracker.claims.rounds import Rounds
from bd.tracker.code.commit_checks import CommitChecks
from bd.tracker.code.commit_links import CommitLinks
from bd.tracker.code.verify import Verify
from bd.tracker.doctor import Doctor
from bd.tracker.forge.pull_requests import PullRequests
from bd.tracker.gates.delivery import Gates
from bd.tracker.gates.review import Reviews
from bd.tracker.graph.dependencies import Dependencies
from bd.tracker.graph.epics import Epics
from bd.tracker.graph.order import Graph
from bd.tracker.issues.close import Close
from bd.tracker.issues.create import Create
from bd.tracker.issues.edit import Edit
from bd.tracker.issues.find import Find
from bd.tracker.issues.history import History
from bd.tracker.issues.memories import Memories
from bd.tracker.issues.revise import Revise
from bd.tracker.issues.undo import Undo
from bd.tracker.issues.watch import Feed
from bd.tracker.reports.activity import Activity
from bd.tracker.reports.board import Columns
from bd.tracker.reports.stats import Stats
from bd.tracker.reports.status import Status
from bd.tracker.settings import Settings
from bd.tracker.setup.setup import Setup
from bd.tracker.sharing.conflicts import Conflicts
from bd.tracker.sharing.contributions import Contributions
from bd.tracker.sharing.forge_issues import ForgeIssues
from bd.tracker.sharing.peers import PeerSetup
from bd.tracker.sharing.redact import Redact
from bd.tracker.sharing.sync import Sync
from bd.tracker.transfer.transfer import Transfer


class Tracker(
    Redact,
    ForgeIssues,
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
    PullRequests,
    Reviews,
    Gates,
    Dependencies,
    Doctor,
    Edit,
    Epics,
    Feed,
    Find,
    Graph,
    History,
    Memories,
    PeerSetup,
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

    def __init__(
        self,
        path: str | os.PathLike[str] | Connection | None = None,
        *,
        actor: str | None = None,
        worker: str | None = None,
        offline: bool | None = None,
        readonly: bool = False,
        interactive: bool = False,
        lock_timeout: float = LOCK_TIMEOUT,
        clock: Callable[[], float] = time.time,
        observer: Observer | None = None,
    ) -> None:
        """Open the repository that holds `path`, or the current folder.

        `actor`, `worker` and `offline` default to BD_ACTOR (or BEADS_ACTOR, or git's user.name),
        BD_WORKER and BD_OFFLINE. Only with `interactive` may git or ssh ask for a password.
        """
        if not isinstance(path, Connection):  # the command line passes the one that it has open
            session = Session(
                path,
                actor=actor,
                worker=worker,
                offline=offline,
                readonly=readonly,
                interactive=interactive,
                lock_timeout=lock_timeout,
                clock=clock,
                observer=observer,
            )
            path = Connection(session)
        super().__init__(path)
