"""Whether a failed transfer is worth another try.

Servers word their errors in many ways, and the patterns below know only some. So the remote's state
counts too: if its branch moved while a push failed, that push has probably lost a race.
"""

from __future__ import annotations

import re

from bd.errors import RemoteError
from bd.git.network import Declined, Stale, Unconfirmed
from bd.store.branch import Branch

_DEADLINE_IN_TIMEOUTS = 4
_TRIES_WHEN_REFUSED = 3
_TRIES_WHEN_UNANSWERED = 6
_RACE = (
    r"(?i)failed to update ref|cannot lock|incorrect old value|reference already exists"
    r"|already been updated|TF401028"
)
_PASSING = (
    r"(?i)(HTTP|error:) (408|429|50[0234])\b|internal server error|service unavailable"
    r"|bad gateway|too many requests|fatal error in commit_refs|rate limit"
    r"|connection reset|the connection broke"
)
_POLICY = r"(?i)declined|protected|permission|denied|forbidden|not allowed|rule violation"
_NO_ACCESS = r"(?i)protected branch|not allowed to push|permission|read.only|write access"


def is_race(error: Exception) -> bool:
    return isinstance(error, Stale) or bool(re.search(_RACE, str(error)))


def is_passing(error: Exception) -> bool:
    """Whether the remote says that it is in trouble for the moment."""
    words = str(error)
    # A refusal may invite another try too, as in ssh's "Permission denied, please try again".
    is_invited = "try again" in words.lower() and not re.search(_POLICY, words)
    return is_invited or bool(re.search(_PASSING, words))


def is_about_access(error: Exception) -> bool:
    """Whether the remote refuses this user's pushes, whatever they hold."""
    return bool(re.search(_NO_ACCESS, str(error)))


def patience(branch: Branch) -> float:
    """For how many seconds a command keeps trying."""
    return _DEADLINE_IN_TIMEOUTS * (branch.network_timeout + branch.push_interval)


class Retry:
    """Counts the refusals in a row that neither a race nor a passing fault explains."""

    def __init__(self, remote_name: str) -> None:
        self._name = remote_name
        self._refusals = 0

    def judge(self, error: Declined | Unconfirmed, *, has_moved: bool) -> None:
        """Count a push that did not arrive, and raise RemoteError if more would not help."""
        is_policy = re.search(_POLICY, str(error))
        if is_race(error) or is_passing(error) or (has_moved and not is_policy):
            self._refusals = 0
            return
        self._refusals += 1
        if isinstance(error, Unconfirmed):
            if self._refusals >= _TRIES_WHEN_UNANSWERED:
                raise RemoteError(
                    f"The push to {self._name} keeps breaking off: {error}", "Try again."
                )
        elif self._refusals >= _TRIES_WHEN_REFUSED or (is_policy and not has_moved):
            raise refusal(self._name, error)


def refusal(remote_name: str, error: Exception) -> RemoteError:
    return RemoteError(
        f"{remote_name} refused the push: {error}",
        "If it objects to a text, `bd redact` removes that from the unpushed changes. If it "
        "objects to the commits (unsigned, a private address), mend that and run "
        "`bd sync --rebuild`. Otherwise ask for the right to push this branch, or carry the "
        "changes out with `bd sync --to-bundle FILE`.",
        code="push_refused",
    )


def refused_alone(remote_name: str, error: Exception) -> RemoteError:
    """The error for a change that was refused in a push of its own, and is not kept."""
    return RemoteError(
        f"{remote_name} refused the push, so the change is not made: {error}",
        "Mend what it objects to, and run the command again. If you may not push this branch, add "
        "--offline, and carry the changes out with `bd sync --to-bundle FILE`.",
        code="push_refused",
    )


def too_busy(branch: Branch, last_error: str) -> RemoteError:
    return RemoteError(
        f"{branch.remote_name} stayed too busy for {patience(branch):g} seconds"
        + (f": {last_error}" if last_error else ""),
        "Try again. Agents that work in one clone share their pushes, and so lose fewer races.",
        code="remote_busy",
    )
