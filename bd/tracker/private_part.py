"""Parts that only one of bd's own programs uses. They are no part of the public Tracker."""

from __future__ import annotations

from typing import Self

from bd.tracker.base import TrackerBase


class PrivatePart(TrackerBase):
    @classmethod
    def of(cls, tracker: TrackerBase) -> Self:
        """This part, on the tracker's open repository and acting as the tracker's worker."""
        return tracker._part(cls)
