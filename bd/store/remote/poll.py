"""One poll of the remote for all the processes of a clone that wait for news."""

from __future__ import annotations

import random
import time

from bd.errors import RemoteError
from bd.model.backoff import Backoff
from bd.store.branch import Branch
from bd.store.local.lock import try_lock
from bd.store.remote.exchange import Exchange

_FILE = "poll"
_PAUSES = Backoff(1.0, 30.0, growth=1.3)


def is_my_turn(branch: Branch) -> bool:
    """Whether this process should fetch now. If so, the others are told to wait."""
    if not _is_due(branch):
        return False
    with open(branch.state.open(f"{_FILE}.lock"), "rb") as lock:
        if not (try_lock(lock.fileno()) and _is_due(branch)):
            return False
        last, tip = branch.state.recall(_FILE), branch.tip()
        pause = _PAUSES.after(last.get("pause", 0) if last.get("tip") == tip else 0)
        facts = {"tip": tip, "pause": pause, "at": time.time(), "jitter": random.uniform(1, 1.5)}
        branch.state.remember(_FILE, facts)
        return True


def fetch(branch: Branch) -> None:
    """Fetch for a waiting command. A failure is only a warning, and the next poll tries again."""
    try:
        Exchange(branch).fetch(is_patient=False)
    except RemoteError as error:
        step = "" if error.may_pass else f" {error.hint}"
        branch.session.warn_once(f"{error.message}\nbd goes on trying while it waits.{step}")


def _is_due(branch: Branch) -> bool:
    last = branch.state.recall(_FILE)
    # A change is often answered soon, so the poll is quick again after one.
    pause = last.get("pause", 0) if last.get("tip") == branch.tip() else _PAUSES.shortest
    return bool(abs(time.time() - last.get("at", 0)) >= pause * last.get("jitter", 1))
