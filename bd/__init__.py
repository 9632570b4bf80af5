"""bd: a git-native issue tracker. `Tracker` does all that the command does."""

from __future__ import annotations

__version__ = "0.9.0"
