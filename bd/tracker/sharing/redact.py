"""Removing a secret that was pasted into the ledger."""

from __future__ import annotations

from typing import TypedDict

from bd.errors import InvalidInput
from bd.formats import layout
from bd.model.secrets import REDACTED, SHORTEST_SECRET
from bd.store.index.view import View
from bd.tracker.sharing.sync import Sync

_LONGEST_SECRET = 16_384


class RedactionReport(TypedDict):
    applied: bool
    tip: str  # the ledger's, afterwards
    documents: list[str]  # the ids of the issues, and the paths of other files, that ever held it
    commits: int  # how many commits brought it, in a file or in their message
    published: bool  # whether the remote has or had it


class Redact(Sync):
    def redact(
        self, secret: str, *, apply: bool = False, tip: str | None = None
    ) -> RedactionReport:
        """Find a text in the whole history and, with `apply`, rewrite the history without it.

        It fetches first. With `tip`, it refuses unless the ledger is still at that commit.
        """
        from bd.store import sync  # imports the network
        from bd.store.redaction import Redaction, has_moved

        secret = secret.strip()
        if not SHORTEST_SECRET <= len(secret) <= _LONGEST_SECRET or secret in REDACTED:
            raise InvalidInput(
                f"The text to remove must have {SHORTEST_SECRET} to {_LONGEST_SECRET:,} characters",
                "Give the whole secret, and nothing else.",
            )
        with self._using_ledger() as ledger:
            self._prepare_for_remote()
            if ledger.branch.remote_name:
                sync.pull(ledger, sync.Traffic(), may_push=apply)
            try:
                found = Redaction(ledger.branch, secret)
                if tip is not None and not (tip.strip() and found.tip.startswith(tip.strip())):
                    raise has_moved()
                is_applied = apply and found.commits > 0
                new_tip = found.apply() if is_applied else found.tip
            finally:
                ledger.git.objects.take_unsaved()
            # This also writes the checkout again.
            names = ledger.read(
                lambda view: [_name(view, path) for path in found.paths], look="everything"
            )
        return {
            "applied": is_applied,
            "tip": new_tip,
            "documents": names,
            "commits": found.commits,
            "published": found.is_published,
        }


def _name(view: View, path: str) -> str:
    return view.id_of(layout.stem(path)) if layout.kind_of(path) == "issue" else path
