"""The issue that is meant when none is named."""

import re

from bd.errors import AmbiguousId, NotFound, UsageError
from bd.model import claims, ids
from bd.model.config import prefixes
from bd.model.edges import EXTERNAL
from bd.model.events import Identity
from bd.model.filters import Filter
from bd.model.issue import Issue
from bd.model.text import listed, quoted
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.local.session import Session


def held_issues(view: View, who: Identity) -> list[Issue]:
    own = [key for it in {who.worker, *who.inherited.values()} for key in view.claimed_by(it)]
    keys = Selection(view, Filter(claimed=True)).among(own).keys(ORDERS["ready"]) if own else []
    return [issue for issue in view.issues(keys) if claims.is_holder(issue["claim"], who)]


def current_issue(view: View, session: Session) -> Issue:
    if own := session.job_issue and view.find(session.job_issue):
        return own
    held = held_issues(view, session.who)
    if not held:
        raise UsageError(
            "No issue is named, and you hold none", "Give an id. `bd list` shows them."
        )
    if len(held) > 1:
        names = listed([issue["id"] for issue in held], 10)
        raise UsageError(f"No issue is named, and you hold several: {names}", "Give one of them.")
    return held[0]


def check_names_no_issue(view: View, text: str) -> None:
    """Refuse a comment for the current issue that may be, or begin with, the id of another."""
    words = text.split()
    word = words[0].rstrip(".,:;") if words else ""
    if word and _may_be_id(view, word, is_alone=len(words) == 1):
        fault = "The comment is missing" if len(words) == 1 else "No issue is named"
        raise UsageError(
            f"{fault}: {quoted(word)} looks like an id",
            'Give the id and then the text, as in `bd comment ID "TEXT"`.',
        )


def _may_be_id(view: View, word: str, *, is_alone: bool) -> bool:
    starts = (EXTERNAL, *(f"{prefix.lower()}-" for prefix in prefixes(view.config)))
    if word.lower().startswith(starts):
        return True
    if word.isalpha() and not is_alone:  # a sentence may begin as a short id does
        return False
    if is_alone and not word.isalpha() and re.fullmatch(f"#?{ids.ID_PATTERN}", word):
        return True  # it may be mistyped, or not synced yet
    try:
        view.resolve(word)
    except AmbiguousId:
        return True
    except NotFound:
        return False
    return True
