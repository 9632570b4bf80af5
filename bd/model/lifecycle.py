"""What follows from a change of status or assignee, whichever command or edit made it."""

from __future__ import annotations

from collections.abc import Callable

from bd.errors import InvalidInput, Refused
from bd.model import attempts, claims, notices, proposals, questions, reviews, times
from bd.model.config import setting
from bd.model.edges import SUCCESSOR_EDGES
from bd.model.events import Act, add_event, added, events_of
from bd.model.issue import (
    PLUMBING_TYPES,
    Issue,
    by_name,
    is_live,
    targets,
)
from bd.model.plans import is_gated
from bd.model.values import Record

DEFAULT_CLOSE_REASON = "Closed"


def settle(before: Issue | None, after: Issue, act: Act, config: Record) -> None:
    """Complete `after` with the consequences of what changed, or refuse the change."""
    if before is None:
        _enter_status(None, after, act, config)
        return
    if "forge_link" in before:
        from bd.model.forge_links import guard_owned_fields  # most ledgers have none

        guard_owned_fields(before, after)
    notices.record(before, after, act)
    reviews.return_to_review(before, after)
    reviews.keep_through_deferral(before, after)
    if after["status"] != before["status"]:
        _leave_status(before, after)
        _enter_status(before, after, act, config)
    _guard_gate(before, after, act, config)
    _end_outdated_claim(before, after, act)
    claims.guard(before, after, act)
    if claims.gained(before, after) and proposals.proposal_of(before):
        proposals.approve_by_claim(after, act)
    questions.settle(before, after, act)
    attempts.settle(before, after, act, config)


def warnings_about(before: Issue | None, after: Issue) -> list[str]:
    """What a change leaves for a person to do.

    No pass follows the pull request of an issue that has ended, so someone might still merge it.
    """
    has_ended = before and is_live(before) and not is_live(after)
    events = events_of(after, "pull_request", "merged") if has_ended else []
    if events and events[-1]["type"] == "pull_request":
        from bd.model.pull_request_rows import pull_request_of  # most issues have none

        if (pull := pull_request_of(after)) and pull["state"] == "open":
            return [f"Close the pull request of {after['id']} yourself: {pull['url']}"]
    return []


def deferred_until(issue: Issue) -> int:
    """When the issue's own deferral ends: 0 if it has none, FOREVER if it names no date."""
    if "defer_until" in issue:
        return times.begins(issue["defer_until"])
    return times.FOREVER if issue["status"] == "deferred" else 0


def is_workable(issue: Issue) -> bool:
    """Whether the issue is work at all, rather than beads' plumbing, a template or a notice."""
    kept_out = issue.get("ephemeral") or issue.get("pinned") or issue.get("is_template")
    return not kept_out and issue["issue_type"] not in PLUMBING_TYPES


def _leave_status(before: Issue, after: Issue) -> None:
    outdated = {
        "closed": ("closed_at", "close_reason"),
        "deleted": ("deleted_at", "deleted_by", "delete_reason", "closed_at", "close_reason"),
        "deferred": ("defer_until",),
    }
    if after["status"] != "deleted":
        _drop_unless_set(before, after, *outdated.get(before["status"], ()))


def _enter_status(before: Issue | None, after: Issue, act: Act, config: Record) -> None:
    status = after["status"]
    if status == "closed":
        _check_closable(before, after, act, config)
        after.setdefault("closed_at", act.stamp)
        after.setdefault("close_reason", DEFAULT_CLOSE_REASON)
    elif status == "deleted":
        after.update({"deleted_at": act.stamp, "deleted_by": act.who.actor})
    elif status == "in_progress" and "claim" not in after:
        raise Refused(
            f"Only a claim can put {after['id']} in progress",
            f"Run `bd claim {after['id']}`.",
            code="needs_claim",
        )
    elif status == "open" and before:
        _drop_unless_set(before, after, "landing", "defer_until")
        new = added(before, after, "events")
        is_passed_on = any(
            it["type"] == "reject" or (it["type"] == "release" and "to" in it) for it in new
        )
        if before["status"] not in ("deferred", "deleted") and not is_passed_on:
            _drop_unless_set(before, after, "assignee")


def _check_closable(before: Issue | None, after: Issue, act: Act, config: Record) -> None:
    if setting(config, "close.require_reason") and not after.get("close_reason", "").strip():
        raise InvalidInput(
            f"This ledger requires a reason to close {after['id']}", 'Add --reason "why".'
        )
    if before and before["status"] == "pinned":
        refuse_unless_forced(after, act, "it is pinned", "Set another status first")
    if reviews.is_dropped(after):
        return
    if before and reviews.unmerged_commit(before):
        _check_merged(before, after, act)
    if before and is_gated(before, config) and "landing" not in after:
        next_step = f"Run `bd land {after['id']}`"
        refuse_unless_forced(after, act, "it is gated and has not been in review", next_step)


def _check_merged(before: Issue, after: Issue, act: Act) -> None:
    """A close would leave the work on its branch, and start what waits for it without it."""
    is_merged = any(event["type"] == "merged" for event in added(before, after, "events"))
    if is_merged or targets(after, *SUCCESSOR_EDGES):
        return
    name, review = after["id"], reviews.state_of_review(before)
    merging = {
        "waiting": f"Accept it with `bd review {name}` and then `--accept --merge`",
        "accepted": f"Merge it with `bd review {name}` and then `--accept --merge`",
        "staged": "Merge its side branch",
    }.get(review["state"] if review else "", "Let `bd work` deliver it")
    if review and "is_stalled" in review:
        merging = "Reopen its pull request and merge that"
    if not review and "landing" in before:
        merging = f"Put it back in review with `bd update {name} -s in_review`"
    ways = (
        f"{merging}, or drop it with `bd close {name} --not-planned`. "
        "If it is merged already, run `git fetch` and `bd sync`"
    )
    refuse_unless_forced(after, act, "its change is not merged", ways)


def refuse_unless_forced(issue: Issue, act: Act, obstacle: str, next_step: str) -> None:
    """Stop a close, or put on record that it was forced."""
    if not act.force:
        raise Refused(
            f"Cannot close {issue['id']}: {obstacle}",
            f"{next_step}, or add --force.",
            code="cannot_close",
        )
    add_event(issue, act, "forced", note=f"closed although {obstacle}")


def guard_job(issue: Issue, act: Act, has_work: Callable[[str], bool]) -> None:
    """A job of `bd work` may close its issue only with a reason, and with no work on its branch.

    Otherwise it would free the dependents without its code.
    """
    branch = issue.get("claim", {}).get("branch")
    if issue["status"] != "closed" or not branch:
        return
    if has_work(branch):
        obstacle = "`bd work` has not merged its branch"
        refuse_unless_forced(issue, act, obstacle, "Commit your work and exit with status 0")
    elif not issue.get("close_reason", "").strip():
        obstacle = "the job has changed nothing, and gives no reason"
        refuse_unless_forced(issue, act, obstacle, "Say with --reason why nothing needs changing")


def _guard_gate(before: Issue, after: Issue, act: Act, config: Record) -> None:
    is_claimed = "claim" in before or "claim" in after
    is_lifted = is_gated(before, config) and not is_gated(after, config)
    if not (is_claimed and is_lifted) or "landing" in before:
        return
    if not act.force:
        raise Refused(
            f"Cannot remove the gate of {after['id']}: it is claimed and has not been in review",
            f"Run `bd land`, or `bd update {after['id']} --no-gate --force`, which is recorded.",
            code="gated",
        )
    add_event(after, act, "forced", note="removed the gate although it has not been in review")


def _end_outdated_claim(before: Issue, after: Issue, act: Act) -> None:
    claim = after.get("claim")
    if claim is None or (after["status"], after.get("assignee")) == ("in_progress", claim["actor"]):
        return
    del after["claim"]
    if after["status"] == "in_progress":
        after["status"] = "open"
    on_record = any(event["type"] == "release" for event in added(before, after, "events"))
    if after["status"] not in ("closed", "deleted", "in_review") and not on_record:
        add_event(after, act, "release")


def _drop_unless_set(before: Issue, after: Issue, *fields: str) -> None:
    for field in fields:
        if field in after and after.get(field) == before.get(field):
            del by_name(after)[field]
