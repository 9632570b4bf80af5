"""What each command does for the checkout: a cheap check for changes, then an update if needed."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from bd.errors import BdError
from bd.formats import layout
from bd.store.branch import Branch
from bd.store.checkout.watch import Lookout, touched
from bd.store.index.keeper import IndexKeeper

# Which files a read checks for hand edits, besides those that it names. A folder shows that a file
# in it was added, removed or replaced, but not that one was changed in place.
Look = Literal["folders", "unclosed", "everything"]

_SLOW_UPDATE_SECONDS = 0.1
_LAG_FOR_EACH_SECOND = 300
_LONGEST_LAG_SECONDS = 300


class CheckoutKeeper:
    def __init__(self, branch: Branch, index: IndexKeeper, *, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._branch = branch
        self._index = index
        self._lookout = Lookout(branch.checkout_root)
        self._trusting: list[int] = []  # threads
        self._may_lag = False
        self._lags_until = 0.0
        self.path = os.path.join(branch.checkout_root, layout.ROOT)

    def close(self) -> None:
        self._lookout.close()

    @contextmanager
    def trusted(self) -> Iterator[None]:
        """In this block, which follows a check, this thread's reads check only what they name."""
        self._trusting.append(threading.get_ident())
        try:
            yield
        finally:
            self._trusting.remove(threading.get_ident())

    @contextmanager
    def lagging(self) -> Iterator[None]:
        """In this block, a slow update puts off the next. A file that changes often is then written
        once, and a busy ledger does not keep the process writing."""
        self._may_lag = True
        try:
            yield
        finally:
            self._may_lag, self._lags_until = False, 0.0

    def touched(self, named: Iterable[str] = (), look: Look = "unclosed") -> list[str]:
        """The paths changed since bd wrote them."""
        if not self._is_kept():
            return []
        stamps, view, root = self._index.stamps, self._index.view(), self._branch.checkout_root
        if look == "everything":
            return touched(root, stamps.all())
        recorded = []
        for reference in named:
            with suppress(BdError):
                path = view.path_of(view.resolve(reference))
                recorded.append((path, stamps.of(path) or 0))
        if threading.get_ident() in self._trusting:
            return touched(root, recorded)
        if look == "folders":
            return touched(root, [*stamps.watched_folders(), *recorded])
        return self._lookout.touched_among_watched(stamps) + touched(root, recorded)

    def is_behind(self) -> bool:
        is_put_off = time.monotonic() < self._lags_until
        return self._is_kept() and not is_put_off and self._index.stamps.has_due()

    def update(self, touched: list[str]) -> None:
        """The caller holds the lock, and the index is at the branch's tip."""
        if self._is_kept() and (touched or self.is_behind()):
            from bd.store.checkout.update import update_checkout  # imports dulwich

            began = time.monotonic()
            update_checkout(self._branch, self._index, touched)
            if self._may_lag and (took := time.monotonic() - began) > _SLOW_UPDATE_SECONDS:
                self._lags_until = began + min(took * _LAG_FOR_EACH_SECOND, _LONGEST_LAG_SECONDS)

    def _is_kept(self) -> bool:
        return self._is_wanted and self._branch.is_writable and self._index.is_on_disk
