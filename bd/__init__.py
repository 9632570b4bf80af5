"""bd: a git-native issue tracker. `Tracker` does all that the command does."""

from __future__ import annotations

from bd.errors import BdError
from bd.model.filters import Filter
from bd.tracker import Observer, Tracker
from bd.tracker.results import Closed, Ordering, Page

__version__ = "0.9.0"
__all__ = ["BdError", "Closed", "Filter", "Observer", "Ordering", "Page", "Tracker", "__version__"]
