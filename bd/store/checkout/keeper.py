"""What each command does for the checkout: a cheap check for changes, then an update if needed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from bd.errors import BdError
from bd.formats import layout
from bd.store.branch import Branch
from bd.store.checkout.watch import Lookout, touched
from bd.store.index.keeper import IndexKeeper


class CheckoutKeeper:
    def __init__(self, branch: Branch, index: IndexKeeper, *, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._branch = branch
        self._index = index
        self._lookout = Lookout(branch.checkout_root)
        self._is_trusted = False
        self.path = os.path.join(branch.checkout_root, layout.ROOT)

    def close(self) -> None:
        self._lookout.close()

    @contextmanager
    def trusted(self) -> Iterator[None]:
        """In this block, which follows a full check, reads check only the files that they name."""
        was_trusted, self._is_trusted = self._is_trusted, True
        try:
            yield
        finally:
            self._is_trusted = was_trusted

    def touched(self, named: Iterable[str] = (), *, everything: bool = False) -> list[str]:
        """The paths changed since bd wrote them. A closed issue is checked only on request."""
        if not self._is_kept():
            return []
        stamps, view, root = self._index.stamps, self._index.view(), self._branch.checkout_root
        if everything:
            return touched(root, stamps.all())
        recorded = []
        for reference in named:
            with suppress(BdError):
                path = view.path_of(view.resolve(reference))
                recorded.append((path, stamps.of(path) or 0))
        watched = [] if self._is_trusted else self._lookout.touched_among_watched(stamps)
        return watched + touched(root, recorded)

    def is_behind(self) -> bool:
        return self._is_kept() and self._index.stamps.has_due()

    def update(self, touched: list[str]) -> None:
        """The caller holds the lock, and the index is at the branch's tip."""
        from bd.store.checkout.update import update_checkout  # imports dulwich

        if self._is_kept():
            update_checkout(self._branch, self._index, touched)

    def _is_kept(self) -> bool:
        return self._is_wanted and self._branch.is_writable and self._index.is_on_disk
