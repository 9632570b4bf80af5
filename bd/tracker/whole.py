"""The Tracker, joined from its parts."""

from __future__ import annotations

from bd.tracker.analysis import Analysis
from bd.tracker.conflicts import Conflicts
from bd.tracker.continuing import Continuing
from bd.tracker.creating import Creating
from bd.tracker.delivery import Delivery
from bd.tracker.dependencies import Dependencies
from bd.tracker.editing import Editing
from bd.tracker.finding import Finding
from bd.tracker.health import Health
from bd.tracker.links import Links
from bd.tracker.memories import Memories
from bd.tracker.owning import Owning
from bd.tracker.past import Past
from bd.tracker.priming import Priming
from bd.tracker.settings import Settings
from bd.tracker.sharing import Sharing
from bd.tracker.statistics import Statistics
from bd.tracker.transfer import Transfer


class Tracker(
    Analysis,
    Conflicts,
    Continuing,
    Creating,
    Delivery,
    Dependencies,
    Editing,
    Finding,
    Health,
    Links,
    Memories,
    Owning,
    Past,
    Priming,
    Settings,
    Sharing,
    Statistics,
    Transfer,
):
    """The ledger of one repository.

    Methods return plain dicts and lists in the shapes of the command line's JSON, print nothing,
    and raise a `bd.errors.BdError` to refuse. A call on several ids is all or nothing.
    """
