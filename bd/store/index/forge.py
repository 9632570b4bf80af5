"""Finding the issues that have a pull request, or are linked to an issue on a forge."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, NamedTuple

from bd.model.issue import Issue, Key
from bd.store.index.view import View

if TYPE_CHECKING:
    from bd.model.forge_links import ForgeLink

_WITH_PULL_REQUESTS = """
SELECT key FROM issues INDEXED BY issues_with_pull_requests WHERE pull_request
ORDER BY effective_priority, created, place
"""
_OUT_OF_REVIEW = """
SELECT key FROM issues INDEXED BY issues_with_pull_requests
WHERE pull_request AND status != 'in_review'
"""
_LINKED = """
SELECT key, forge_link, live FROM issues INDEXED BY issues_linked WHERE forge_link IS NOT NULL
"""


class Linked(NamedTuple):
    key: Key
    link: ForgeLink
    is_live: bool


def unclosed_with_pull_requests(view: View) -> list[Issue]:
    """Those that have one, or want one."""
    return view.issues(view._index.column(_WITH_PULL_REQUESTS))


def out_of_review_with_pull_requests(view: View) -> list[Issue]:
    return view.issues(view._index.column(_OUT_OF_REVIEW))


def linked(view: View) -> list[Linked]:
    from bd.model.forge_links import read_link

    rows = ((key, read_link(json.loads(it)), live) for key, it, live in view._index.rows(_LINKED))
    return [Linked(key, link, bool(live)) for key, link, live in rows if link]


def owing_the_forge(view: View) -> list[Issue]:
    sql = "SELECT key FROM issues INDEXED BY issues_linked WHERE forge_link IS NOT NULL AND owes"
    return view.issues(sorted(view._index.column(sql)))


def referring_to(view: View, *references: str) -> list[Issue]:
    """The issues whose reference is one of these, as `addresses.numbered` spells it."""
    sql = (
        "SELECT key FROM issues WHERE numbered IN (SELECT value FROM json_each(?)) ORDER BY created"
    )
    return view.issues(view._index.column(sql, (json.dumps(references),)))
