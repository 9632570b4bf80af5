"""What the review page shows."""

from __future__ import annotations

from markupsafe import Markup

from bd import BdError
from bd.web import diff
from bd.web.notices import Notes, Notice
from bd.web.site import Site


def read(site: Site, reference: str, *, is_opening: bool) -> tuple[dict[str, object], list[Notice]]:
    """The change or why it cannot be had, and any warnings.

    Only opening the page fetches and draws the diff. A live update leaves that as it is.
    """
    notes = Notes()
    with site.own_reader(notes, may_fetch=is_opening) as tracker:
        try:
            found = tracker.review(reference, diff=is_opening)
        except BdError as error:
            issue = tracker.get(reference)
            return {"issue": issue, "review": None, "fault": Notice.of(error)}, notes.notices
    files = diff.draw(found["files"]) if is_opening else []
    return {"issue": found["issue"], "review": found, "files": files}, notes.notices


def colours(site: Site, reference: str) -> dict[str, list[Markup]]:
    with site.own_reader(Notes(), may_fetch=False) as tracker:
        return diff.later_colours(tracker.review(reference, diff=True)["files"])
