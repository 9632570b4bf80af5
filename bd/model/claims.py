"""Who holds an issue, until when, and what others may do about it."""

from __future__ import annotations

from bd.errors import BdError, ClaimHeld, ClaimLost, Refused
from bd.model import times
from bd.model.events import Act, Identity, add_event, events_of
from bd.model.issue import Issue
from bd.model.text import one_line
from bd.model.values import Record

# Leases need wall time, so a takeover waits a tenth of the lease, up to this, for slow clocks.
MOST_SKEW = times.MINUTE

_FIND_WORK = "Run `bd next` to take other work."


def lease_end(claim: Record) -> int:
    return times.to_instant(claim["expires_at"])


def takeover_time(claim: Record) -> int:
    allowance: int = min(MOST_SKEW, claim["lease_seconds"] * times.SECOND // 10)
    return lease_end(claim) + allowance


def is_holder(claim: Record, who: Identity) -> bool:
    return (claim["actor"], claim["worker"]) == (who.actor, who.worker)


def may_act(issue: Issue, who: Identity) -> bool:
    """Whether `who` may close, release, reassign, renew or land the issue without force."""
    claim = issue.get("claim")
    if claim is None or is_holder(claim, who):
        return True
    return (
        claim["actor"] == who.actor
        and not claim.get("explicit_worker")
        and not _was_displaced(issue, who)
    )


def holder_name(claim: Record) -> str:
    name = one_line(claim["actor"])
    return f"{name} (worker {one_line(claim['worker'])})" if claim.get("explicit_worker") else name


def held_in_words(claim: Record, now: int) -> str:
    left = lease_end(claim) - now
    if left > 0:
        return f"{holder_name(claim)} holds it for another {times.spoken(left)}"
    return f"{holder_name(claim)} holds it, on a lease that ran out {times.spoken(left)} ago"


def take(issue: Issue, act: Act, lease: int, base_commit: str | None) -> None:
    """Claim the issue, renew one's own expired claim, or take over someone else's."""
    held = issue.get("claim")
    if held and is_holder(held, act.who):
        if lease_end(held) <= act.now:
            renew(issue, act, lease)
        elif not act.who.explicit_worker and not act.force:
            # Two agents in one checkout look alike, so only a named worker may ask twice.
            raise ClaimHeld(
                f"Cannot claim {issue['id']}: {held_in_words(held, act.now)}, from this worktree",
                f"If that is you, carry on. {_FIND_WORK}",
            )
        return
    if not act.force:
        _check_claimable(issue, act)
    elif issue["status"] in ("closed", "deleted"):
        raise _not_open(issue)
    token = issue.get("claim_token", 0) + 1
    taken_from = {"from_actor": held["actor"], "from_worker": held["worker"]} if held else {}
    add_event(
        issue,
        act,
        "takeover" if held else "claim",
        claim=act.operation,
        token=token,
        base_commit=base_commit,
        **taken_from,
    )
    issue.setdefault("started_at", act.stamp)
    issue.update(status="in_progress", assignee=act.who.actor, claim_token=token)
    issue["claim"] = {
        "id": act.operation,
        **act.who._asdict(),
        "token": token,
        "claimed_at": act.stamp,
        "base_commit": base_commit,
        **_lease_fields(act.now, lease),
    }


def renew(issue: Issue, act: Act, lease: int | None = None) -> None:
    """Start the lease again, with its old length unless one is given."""
    claim = issue.get("claim")
    if claim is None:
        error = ClaimLost if _was_displaced(issue, act.who) else Refused
        raise error(
            f"Cannot renew {issue['id']}: nobody holds it, and it is {issue['status']}",
            f"To work on it, run `bd claim {issue['id']}`.",
        )
    lease = lease or claim["lease_seconds"] * times.SECOND
    issue["claim"] = {**claim, **_lease_fields(act.now, lease)}


def guard(before: Issue, after: Issue, act: Act) -> None:
    """Refuse a change to someone else's claim, or put on record that it was forced."""
    held = before.get("claim")
    if held is None or held == after.get("claim") or may_act(before, act.who):
        return
    if gained(before, after) and takeover_time(held) <= act.now:
        return
    if not act.force:
        raise _held_error(before, act, "change")
    add_event(after, act, "forced", note=f"overrode the claim of {holder_name(held)}")


def check_not_superseded(issue: Issue, act: Act) -> None:
    """Refuse a former holder who reports on work that someone else has since finished."""
    if _was_displaced(issue, act.who) and issue.get("assignee") != act.who.actor and not act.force:
        raise ClaimLost(
            f"Your claim on {issue['id']} was taken over, and the issue is {issue['status']}",
            _FIND_WORK,
        )


def gained(before: Issue | None, after: Issue) -> bool:
    return "claim" in after and after["claim"]["id"] != claim_id(before)


def claim_id(issue: Issue | None) -> str | None:
    claim = issue.get("claim") if issue else None
    return claim["id"] if claim else None


def lost_in_merge(issue: Issue, claim: str) -> bool:
    return any(event.get("claim") == claim for event in events_of(issue, "claim_lost"))


def handoff(issue: Issue) -> Record | None:
    """The comment that the last holder left on releasing the issue."""
    releases = events_of(issue, "release")
    wanted = releases[-1].get("comment") if releases else None
    return next((comment for comment in issue.get("comments", ()) if comment["id"] == wanted), None)


def _lease_fields(now: int, lease: int) -> Record:
    seconds = max(1, round(lease / times.SECOND))
    return {
        "expires_at": times.to_stamp(min(now + lease, times.LAST_INSTANT)),
        "lease_seconds": seconds,
    }


def _check_claimable(issue: Issue, act: Act) -> None:
    held = issue.get("claim")
    if held:
        if act.now < takeover_time(held):
            raise _held_error(issue, act, "claim")
        return
    lapsed = (
        issue["status"] == "deferred"
        and "defer_until" in issue
        and times.to_instant(issue["defer_until"]) <= act.now
    )
    # An imported in_progress issue holds no lease, so its assignee may claim it properly.
    if issue["status"] not in ("open", "in_progress") and not lapsed:
        raise _not_open(issue)
    if issue.get("assignee", act.who.actor) != act.who.actor:
        raise ClaimHeld(
            f"Cannot claim {issue['id']}: it is assigned to {one_line(issue['assignee'])}",
            f"{_FIND_WORK} To take this anyway, add --force.",
            code="assigned_to_other",
        )


def _not_open(issue: Issue) -> Refused:
    command = "undefer" if issue["status"] == "deferred" else "reopen"
    return Refused(
        f"Cannot claim {issue['id']}: it is {issue['status']}, not open",
        f"Run `bd {command} {issue['id']}` first, or `bd next` to take other work.",
        code="not_open",
    )


def _held_error(issue: Issue, act: Act, verb: str) -> BdError:
    message = f"Cannot {verb} {issue['id']}: {held_in_words(issue['claim'], act.now)}"
    if _was_displaced(issue, act.who):
        return ClaimLost(f"{message}, and your own claim has ended", f"Stop there. {_FIND_WORK}")
    if verb == "claim":
        return ClaimHeld(message, _FIND_WORK)
    return ClaimHeld(message, "Leave a comment for the holder, or add --force, which is recorded.")


def _was_displaced(issue: Issue, who: Identity) -> bool:
    return any(
        (event.get("from_actor"), event.get("from_worker")) == (who.actor, who.worker)
        for event in events_of(issue, "takeover", "claim_lost")
    )
