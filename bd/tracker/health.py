"""Checking that all is well."""

from __future__ import annotations

from bd.model.values import Record
from bd.tracker.base import TrackerBase


class Health(TrackerBase):
    def doctor(self, *, fix: bool = False) -> Record:
        """Check the branch, index, checkout, graph and remote: `{ok, checks}`.

        Each check has an `area`, a `message`, a `hint` and a `status`: ok, warning, error or fixed.
        `fix` rebuilds the index, restores unreadable files from history and clears leftovers.
        """
        from bd.tracker.checkup import Checkup

        with self._using_ledger() as ledger:
            checks = Checkup(ledger, fix).run()
        return {"ok": all(check["status"] != "error" for check in checks), "checks": checks}
