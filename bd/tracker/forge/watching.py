"""Following the forge for a pool, within a share of the forge's rate limit.

This part is not in the Tracker, since no other program has a use for it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from bd.errors import BdError
from bd.forges.client import ForgePaused
from bd.forges.forge import LOG_BYTES, Forge
from bd.forges.signing_in import holds_token
from bd.model import changes, pull_requests, reviews, times
from bd.model.events import events_of, time_in
from bd.model.issue import Issue, OwnFields
from bd.model.plans import texts_of
from bd.model.pull_request_rows import pull_request_of
from bd.store.index.forge import unclosed_with_pull_requests
from bd.tracker.forge.news import ForgeChange
from bd.tracker.forge.passes import ForgePass
from bd.tracker.forge.pull_requests import PullRequests

# Together these stay under a fifth of GitHub's 5,000 requests, in any hour.
_REQUESTS_AT_ONCE = 300
_REQUESTS_AN_HOUR = 600
_QUIET_LOOKS = 20  # in each pass. A check's result does not count as a pull request's update.
_LEFT_TO_ITS_POOL = 20 * times.SECOND


class ForgeWatch:
    def __init__(
        self, tracker: PullRequests, *, merge: bool, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Raises Refused if there is no forge, or no token for it."""
        self.forge: Forge = tracker._forge()
        self.own: set[str] = set()  # the ids of the issues that this pool has put in review
        self._tracker = tracker
        self._merge = merge
        self._clock = clock
        self._allowance, self._counted_at, self._counted = float(_REQUESTS_AT_ONCE), clock(), 0
        self._looks: dict[str, tuple[float, object]] = {}  # by id: when, and at which version

    def check_rights(self) -> None:
        with suppress(ForgePaused):
            self.forge.check_rights()

    def is_secret(self, variable: str, value: str) -> bool:
        return holds_token(variable) or value == self.forge.token.secret

    def follow(self) -> list[ForgeChange]:
        """One pass over the pull requests. What has changed comes first, then the oldest look."""
        if self._requests_left() <= 0 and not self.owes_any():
            return []
        return self._tracker._follow(self.forge, self._choose, merge=self._merge)

    def owes_any(self) -> bool:
        """Whether a change of this pool still lacks its pull request."""
        issues = self._tracker._read(unclosed_with_pull_requests) if self.own else ()
        return any(it["id"] in self.own and _can_open(it) for it in issues)

    def ends_of_logs(self, issue: OwnFields) -> dict[str, str]:
        """What the checks printed for which it was last sent back. The ledger never has that."""
        last = events_of(issue, "reject", "land")[-1:]
        pieces = [it for event in last for it in texts_of(event, "feedback")]
        has_checks, found = any(it.startswith("check ") for it in pieces), {}
        for commit in changes.commits_in(last) if has_checks else ():
            for check in self.forge.checks(commit):
                if check.state == "failed" and f"check {commit} {check.name}" in pieces:
                    found[check.name] = f"{check.summary[-LOG_BYTES:]}\n{self._log(commit, check)}"
        return found

    def _log(self, commit: str, check: pull_requests.ForgeCheck) -> str:
        try:
            return self.forge.end_of_log(commit, check)[-LOG_BYTES:]
        except (BdError, OSError):
            return "(Its log could not be fetched.)"

    def _requests_left(self) -> float:
        now, charged = self._clock(), self.forge.charged
        earned = (now - self._counted_at) * _REQUESTS_AN_HOUR / 3600
        spent = charged - self._counted
        self._allowance = min(self._allowance + earned, _REQUESTS_AT_ONCE) - spent
        self._counted_at, self._counted = now, charged
        return self._allowance

    def _choose(self, forge_pass: ForgePass, issues: list[Issue]) -> Iterator[Issue]:
        def version(issue: Issue) -> object:
            known = pull_request_of(issue)
            pull = known and forge_pass.open.get(known["number"])
            return issue["status"], issue.get("labels"), pull and (pull.updated, pull.head)

        new = [it for it in issues if _can_open(it)]
        for issue in new:
            # Two pools that opened one at the same moment might both succeed.
            age = self._tracker.now() - time_in(issue["landing"], "at")
            if issue["id"] in self.own or (age > _LEFT_TO_ITS_POOL and self._requests_left() > 0):
                yield issue
        rest = sorted(
            (it for it in issues if it not in new),
            key=lambda it: self._looks.get(it["id"], (0,))[0],
        )
        changed = [it for it in rest if self._looks.get(it["id"], (0, None))[1] != version(it)]
        quiet = [it for it in rest if it not in changed][:_QUIET_LOOKS]
        for issue in [*changed, *quiet]:
            if self._requests_left() <= 0:
                return
            yield issue
            self._looks[issue["id"]] = self._clock(), version(issue)


def _can_open(issue: Issue) -> bool:
    """If the forge has refused to, a person is asked, and that counts as a look like any other."""
    return pull_requests.is_to_be_opened(issue) and not reviews.is_asked_about(issue)
