"""bd: a git-native issue tracker. `Tracker` does all that the command does."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bd.errors import BdError
    from bd.model.filters import Filter
    from bd.store.session import Observer
    from bd.tracker.api import Tracker
    from bd.tracker.results import Closed, Ordering, Page

__version__ = "0.9.0"
__all__ = ["BdError", "Closed", "Filter", "Observer", "Ordering", "Page", "Tracker", "__version__"]

_HOMES = {
    "BdError": "bd.errors",
    "Filter": "bd.model.filters",
    "Observer": "bd.store.session",
    **dict.fromkeys(("Closed", "Ordering", "Page"), "bd.tracker.results"),
    "Tracker": "bd.tracker.api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load each name on first use, so that a command imports only what it needs."""
        if name not in _HOMES:
            raise AttributeError(f"module 'bd' has no attribute {name!r}")
        return getattr(__import__(_HOMES[name], fromlist=[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
