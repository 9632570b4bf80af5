"""Who holds an issue, until when, and what others may do about it.

Names match whatever their case. Worker ids, which tell the holder from its namesakes, are exact.
"""

from __future__ import annotations

from typing import Literal

from bd.errors import BdError, ClaimHeld, ClaimLost, Refused
from bd.model import times
from bd.model.checks import CheckResult, check_error
from bd.model.events import Act, Identity, add_comment, add_event, added, events_of
from bd.model.issue import Claim, Comment, Event, EventDetails, Issue, Landing, OwnFields
from bd.model.text import one_line, same_name
from bd.model.values import Document

# Leases need wall time, so a takeover waits a tenth of the lease, up to this, for slow clocks.
MOST_SKEW = times.MINUTE

_FIND_WORK = "Run `bd next` to take other work."


def lease_end(claim: Claim) -> int:
    return times.to_instant(claim["expires_at"])


def takeover_time(claim: Claim) -> int:
    allowance = min(MOST_SKEW, claim["lease_seconds"] * times.SECOND // 10)
    return lease_end(claim) + allowance


def is_holder(claim: Claim, who: Identity) -> bool:
    return same_name(claim["actor"], who.actor) and _is_worker_of(claim, who)


def may_act(issue: OwnFields, act: Act) -> bool:
    """Whether the actor may close, release, reassign, renew or land the issue without force.

    One person's agents share a git name, so the name alone is enough only in another worktree of
    the holder's clone, or once the lease has run out.
    """
    claim, who = issue.get("claim"), act.who
    if claim is None or is_holder(claim, who):
        return True
    is_open_to_name = not claim.get("explicit_worker") and (
        takeover_time(claim) <= act.now or who.shares_clone_with(claim["worker"])
    )
    return is_open_to_name and _has_holders_name(issue, who)


def is_held_here(issue: Issue, who: Identity) -> bool:
    """Whether this worktree made the claim. A hook may run without the claimant's name."""
    claim = issue.get("claim")
    if claim is None or not _is_worker_of(claim, who):
        return False
    return same_name(claim["actor"], who.actor) or not who.explicit_worker


def may_commit(issue: Issue, who: Identity) -> bool:
    """The holder may, and so may anyone, such as a reviewer, while the work is in review."""
    if claim := issue.get("claim"):
        # A person may commit for an agent that has their name, but another named agent may not.
        is_other_agent = who.explicit_worker and claim.get("explicit_worker")
        return is_held_here(issue, who) or (_has_holders_name(issue, who) and not is_other_agent)
    return issue["status"] == "in_review"


def is_bound_by_plan(issue: Issue, who: Identity) -> bool:
    """A gate binds every commit under the holder's name, from any worktree."""
    has_name = "claim" in issue and same_name(issue["claim"]["actor"], who.actor)
    return has_name or is_held_here(issue, who)


def own_landing(issue: Issue, who: Identity) -> Landing | None:
    """Whoever landed the work may answer its review, and land again."""
    landing = issue.get("landing", {})
    is_own = issue["status"] == "in_review" and same_name(landing.get("actor"), who.actor)
    return landing if is_own else None


def not_holder(issue: Issue, act: Act) -> CheckResult | None:
    """Why a step of the work (a plan, stage, checkpoint or landing) is not this worker's."""
    name = issue["id"]
    if own_landing(issue, act.who):
        return None
    if "claim" not in issue:
        check_not_superseded(issue, act)
        reopen = "" if issue["status"] in ("open", "in_progress") else f"`bd reopen {name}` and "
        message = f"nobody holds it, and it is {issue['status']}"
        return check_error("not_claimed", message, f"Run {reopen}`bd take {name}`.")
    if not may_act(issue, act):
        message = held_in_words(issue["claim"], act.now)
        return check_error(
            "claim_held", message, f'Tell the holder with `bd comment {name} "TEXT"`.'
        )
    return None


def check_holder(issue: Issue, act: Act, verb: str) -> None:
    if found := not_holder(issue, act):
        error = ClaimHeld if found["code"] == "claim_held" else Refused
        message = f"Cannot {verb} {issue['id']}: {found['message']}"
        raise error(message, found["hint"], code=found["code"])


def holder_of(claim: Claim) -> Identity:
    """The holder, for a change that is made on their behalf."""
    return Identity(claim["actor"], claim["worker"], bool(claim.get("explicit_worker")))


def holder_name(claim: Claim) -> str:
    name = one_line(claim["actor"])
    return f"{name} (worker {one_line(claim['worker'])})" if claim.get("explicit_worker") else name


def lease_in_words(claim: Claim, now: int) -> str:
    left = lease_end(claim) - now
    return f"{times.spoken(left)} left" if left > 0 else "the lease has run out"


def held_in_words(claim: Claim, now: int) -> str:
    left = lease_end(claim) - now
    if left > 0:
        return f"{holder_name(claim)} holds it for another {times.spoken(left)}"
    return f"{holder_name(claim)} holds it, on a lease that ran out {times.spoken(left)} ago"


def take(
    issue: Issue, act: Act, lease: int, base_commit: str | None, branch: str | None = None
) -> None:
    """Claim the issue, renew one's own expired claim, or take over someone else's."""
    held = issue.get("claim")
    # An inherited claim does not count: two copies of a clone may both have inherited it.
    if held and same_name(held["actor"], act.who.actor) and held["worker"] == act.who.worker:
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
    add_event(
        issue,
        act,
        "takeover" if held else "claim",
        claim=act.operation,
        token=token,
        base_commit=base_commit,
        branch=branch,
        from_actor=held["actor"] if held else None,
        from_worker=held["worker"] if held else None,
    )
    issue.setdefault("started_at", act.stamp)
    issue.update({"status": "in_progress", "assignee": act.who.actor, "claim_token": token})
    claim: Claim = {
        "id": act.operation,
        "actor": act.who.actor,
        "worker": act.who.worker,
        "explicit_worker": act.who.explicit_worker,
        "token": token,
        "claimed_at": act.stamp,
        "base_commit": base_commit or "",
        "expires_at": act.stamp,
        "lease_seconds": 0,
    }
    if branch:
        claim["branch"] = branch
    issue["claim"] = _leased(claim, act.now, lease)


def renew(issue: Issue, act: Act, lease: int | None = None) -> None:
    """Start the lease again, with its old length unless one is given."""
    claim = issue.get("claim")
    if claim is None:
        error = ClaimLost if _was_displaced(issue, act.who) else Refused
        raise error(
            f"Cannot renew {issue['id']}: nobody holds it, and it is {issue['status']}",
            f"To work on it, run `bd claim {issue['id']}`.",
        )
    if is_holder(claim, act.who):
        claim = {**claim, "worker": act.who.worker}  # which differs if the claim was inherited
    lease = lease or claim["lease_seconds"] * times.SECOND
    issue["claim"] = _leased(claim, act.now, lease)


def release(issue: Issue, act: Act, note: str | None, cause: str | None = None) -> Event:
    """Only a release without a `cause` counts towards an issue that keeps coming back."""
    if "claim" not in issue:
        check_not_superseded(issue, act)
        assignee = issue.get("assignee", act.who.actor)
        if issue["status"] not in ("open", "in_progress") or (
            issue["status"] == "open" and "assignee" not in issue
        ):
            raise Refused(
                f"Cannot release {issue['id']}: nobody holds it, and it is {issue['status']}",
                "Run `bd status` to see what you hold.",
                code="not_claimed",
            )
        if not same_name(assignee, act.who.actor) and not act.force:
            raise ClaimHeld(
                f"Cannot release {issue['id']}: it is assigned to {one_line(assignee)}",
                "Add --force to release it all the same.",
            )
    issue["status"] = "open"
    issue.pop("assignee", None)
    if isinstance(lender := _claim_event(issue).get("assignee"), str):
        issue["assignee"] = lender
    comment = None if note is None else add_comment(issue, act, note)["id"]
    return add_event(issue, act, "release", comment=comment, cause=cause)


def hand_over(issue: Issue, act: Act, note: str | None, to: str) -> None:
    """Release the issue to one person. That is no sign of trouble with the work."""
    if issue["status"] == "open" and "assignee" not in issue:
        check_not_superseded(issue, act)
        raise Refused(
            f"Cannot hand over {issue['id']}: nobody holds it, and it is not assigned",
            f"Run `bd update {issue['id']} --assignee NAME`.",
            code="not_claimed",
        )
    release(issue, act, note, "handed_over")["to"] = to
    issue["assignee"] = to


def hand_back(issue: Issue, act: Act, cause: Literal["answered", "expired", "neutral"]) -> None:
    """End the claim on its holder's behalf, which anyone may do for these causes."""
    claim = issue["claim"]
    event = release(issue, act, None, cause)
    event.update({"from_actor": claim["actor"], "from_worker": claim["worker"]})


def check_open_to_release(issue: Issue, act: Act) -> None:
    """Another's claim can be released a little after its lease, in case their clock is behind."""
    left = takeover_time(issue["claim"]) - act.now
    if left > 0 and not may_act(issue, act):
        held = held_in_words(issue["claim"], act.now)
        raise ClaimHeld(
            f"Cannot release {issue['id']} for others yet: {held}",
            f"Unless it is renewed, that can be done in {times.spoken(max(left, times.SECOND))}.",
        )


def guard(before: Issue, after: Issue, act: Act) -> None:
    """Refuse a change to someone else's claim, or put on record that it was forced."""
    held = before.get("claim")
    if held is None or held == after.get("claim") or may_act(before, act):
        return
    if gained(before, after) and takeover_time(held) <= act.now:
        return
    new = added(before, after, "events")
    if any(event["type"] == "release" and "from_worker" in event for event in new):
        return  # it was handed back
    if not act.force:
        raise _held_error(before, act, "change")
    add_event(after, act, "forced", note=f"overrode the claim of {holder_name(held)}")


def check_not_superseded(issue: Issue, act: Act) -> None:
    """Refuse a former holder who reports on work that someone else has since finished."""
    is_assigned = same_name(issue.get("assignee"), act.who.actor)
    if _was_displaced(issue, act.who) and not is_assigned and not act.force:
        raise ClaimLost(
            f"Your claim on {issue['id']} was taken from you, and the issue is {issue['status']}",
            _FIND_WORK,
        )


def gained(before: Issue | None, after: Issue) -> bool:
    return "claim" in after and after["claim"]["id"] != claim_id(before)


def claim_id(issue: Document | None) -> str | None:
    claim = issue.get("claim") if issue else None
    return claim["id"] if claim else None


def pool_of(issue: OwnFields) -> str | None:
    """The name of the pool that holds the issue, if one does."""
    event = _claim_event(issue)
    return str(event["pool"]) if "pool" in event else None


def _claim_event(issue: OwnFields) -> EventDetails:
    """The event by which the issue's present claim was made. It is empty if there is none."""
    made = events_of(issue, "claim", "takeover") if "claim" in issue else ()
    return next((it for it in made if it.get("claim") == issue["claim"]["id"]), EventDetails())


def lost_in_merge(issue: Issue, claim: str) -> bool:
    return any(event.get("claim") == claim for event in events_of(issue, "claim_lost"))


def handoff(issue: Issue) -> Comment | None:
    """The comment that the last holder left on releasing the issue."""
    releases = events_of(issue, "release")
    wanted = releases[-1].get("comment") if releases else None
    return next((comment for comment in issue.get("comments", ()) if comment["id"] == wanted), None)


def stage_of(issue: OwnFields) -> str | None:
    """The stage that the present holder has reached."""
    steps = events_of(issue, "claim", "takeover", "stage") if "claim" in issue else []
    return str(steps[-1].get("stage")) if steps and steps[-1]["type"] == "stage" else None


def last_branch(issue: OwnFields) -> str | None:
    """The branch of the latest claim that named one and has ended."""
    for event in reversed(events_of(issue, "claim", "takeover")):
        if isinstance(branch := event.get("branch"), str) and event.get("claim") != claim_id(issue):
            return branch
    return None


def _leased(claim: Claim, now: int, length: int) -> Claim:
    end = times.to_stamp(min(now + length, times.LAST_INSTANT))
    return {**claim, "expires_at": end, "lease_seconds": max(1, round(length / times.SECOND))}


def _check_claimable(issue: Issue, act: Act) -> None:
    held = issue.get("claim")
    if held:
        if act.now < takeover_time(held):
            raise _held_error(issue, act, "claim")
        return
    lapsed = (
        issue["status"] == "deferred"
        and "defer_until" in issue
        and times.begins(issue["defer_until"]) <= act.now
    )
    # An imported in_progress issue holds no lease, so its assignee may claim it properly.
    if issue["status"] not in ("open", "in_progress") and not lapsed:
        raise _not_open(issue)
    if "assignee" in issue and not same_name(issue["assignee"], act.who.actor):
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
    claim = issue["claim"]
    if same_name(claim["actor"], act.who.actor) and not claim.get("explicit_worker"):
        hint = "Run this where the claim was made, or add --force, which is recorded."
        return ClaimHeld(f"{message}, in another clone", hint)
    return ClaimHeld(message, "Leave a comment for the holder, or add --force, which is recorded.")


def _has_holders_name(issue: OwnFields, who: Identity) -> bool:
    return same_name(issue["claim"]["actor"], who.actor) and not _was_displaced(issue, who)


def _is_worker_of(claim: Claim, who: Identity) -> bool:
    return claim["worker"] in (who.worker, who.inherited.get(claim["id"]))


def _was_displaced(issue: OwnFields, who: Identity) -> bool:
    workers = (who.worker, *who.inherited.values())
    return any(
        same_name(event.get("from_actor"), who.actor) and event.get("from_worker") in workers
        for event in events_of(issue, "takeover", "claim_lost", "release")
    )
