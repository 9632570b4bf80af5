"""Gates and plans: submitting a plan, deciding on it, and what its scope allows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import cast

from bd.errors import InvalidInput, Refused, RevisionChanged
from bd.model.checks import CheckResult, check_error
from bd.model.config import setting
from bd.model.events import Act, add_comment, add_event, events_of
from bd.model.issue import Approval, EventDetails, EventType, Issue, OwnFields, Plan, is_live
from bd.model.reviews import state_of_review
from bd.model.scopes import as_glob, in_scope
from bd.model.text import listed, one_line, quoted, same_name
from bd.model.values import Document, Record, as_text, content_hash, without_none

_SHORTEST_HASH = 7


def draft(text: str, scope: Sequence[str], verdicts: Sequence[str], tradeoffs: str | None) -> Plan:
    """A checked plan with its hash. Line ends and the order of lists do not change the hash."""
    content: Plan = {
        "text": _prose(text),
        "scope": sorted(set(map(as_glob, _words(scope)))),
        "verdicts": sorted({word.lower() for word in _words(verdicts)}),
        "tradeoffs": _prose(tradeoffs or ""),
    }
    if not content["text"]:
        raise InvalidInput("A plan cannot be empty", "Say what you will change, and how.")
    return {**content, "hash": content_hash(content)}


def submit(issue: Issue, act: Act, plan: Plan) -> None:
    if issue.get("plan", {}).get("hash") != plan["hash"]:
        issue["plan"] = {**plan, "submitted_by": act.who.actor, "submitted_at": act.stamp}
        scope = plan["scope"] or None
        gist = one_line(plan["text"], 200)
        add_event(issue, act, "plan", plan_hash=plan["hash"], scope=scope, note=gist)


def check_decidable(issue: OwnFields, plan_hash: str | None) -> None:
    """Refuse unless there is a plan, and it is the one that the reviewer read."""
    name = issue["id"]
    if "plan" not in issue or not is_live(issue):
        obstacle = "has no plan" if is_live(issue) else f"is {issue['status']}"
        raise Refused(
            f"{name} {obstacle}, so there is nothing to decide",
            "Run `bd list --awaiting-approval`. A new plan arrives with `bd sync`.",
            code="no_plan",
        )
    current = str(issue["plan"].get("hash"))
    given = current if plan_hash is None else plan_hash.strip().lower()
    if len(given) < _SHORTEST_HASH or not current.startswith(given):
        raise RevisionChanged(
            f"The plan of {name} has changed: expected {quoted(given[:12])}, "
            f"found {quoted(current[:12])}",
            f"Read it with `bd plan {name}`, then decide again.",
            code="plan_changed",
        )


def approve(
    issue: Issue, act: Act, config: Record, note: str | None, *, self_approve: bool
) -> None:
    authors = (issue["plan"].get("submitted_by"), issue.get("claim", {}).get("actor"))
    is_own = any(same_name(act.who.actor, str(it)) for it in authors if it)
    is_forbidden = setting(config, "gates.forbid_self")
    if is_own and (is_forbidden or not self_approve):
        raise Refused(
            f"Cannot approve {issue['id']}: the plan is {one_line(act.who.actor)}'s own",
            "Ask someone else: this ledger sets gates.forbid_self."
            if is_forbidden
            else "Ask someone else. If your agent wrote it under your name, add --self.",
            code="self_approval",
        )
    if plan_verdict(issue) != "approved":
        _decide(issue, act, "approve", "approved", note, {"self": True} if is_own else {})


def reject(issue: Issue, act: Act, reason: str) -> None:
    """Landed work goes back to its author, open, with the reason as the handoff."""
    landing = issue.get("landing") if is_landed(issue) else None
    work: EventDetails = {"commit": landing.get("commit")} if landing else {}
    if "plan" in issue:
        _decide(issue, act, "reject", "rejected", reason, work)
    else:
        add_event(issue, act, "reject", note=reason, commit=work.get("commit"))
    if landing:
        send_back(issue, act, reason)


def send_back(issue: Issue, act: Act, handoff: str) -> None:
    """Open an issue again whose change is in review."""
    landing, issue["status"] = issue["landing"], "open"
    comment, base = add_comment(issue, act, handoff)["id"], landing.get("base_commit")
    event = add_event(issue, act, "release", comment=comment, base_commit=base, cause="rejected")
    if claim := issue.get("claim"):  # a pool is merging it
        event.update({"from_actor": claim["actor"], "from_worker": claim["worker"]})
        issue["assignee"] = landing.get("actor", claim["actor"])


def rework_base(issue: Issue) -> str | None:
    """Where the work that was sent back began. The next landing answers for all of it."""
    for event in reversed(events_of(issue, "land", "release")):
        if event["type"] == "land" or "base_commit" in event:
            return event.get("base_commit")
    return None


def check_approved(issue: OwnFields) -> None:
    if fault := approval_fault(issue):
        if plan_verdict(issue) is None:
            check_decidable(issue, None)
        raise Refused(fault["message"], fault["hint"], code=fault["code"])


def approval_fault(issue: OwnFields) -> CheckResult | None:
    """Why the issue has no approved plan, if it has none."""
    name, verdict = issue["id"], plan_verdict(issue)
    submit_one = f'Run `bd plan {name} "TEXT" --scope GLOB`, and have it approved.'
    if verdict == "approved":
        return None
    if "plan" not in issue:
        return check_error("no_plan", f"{name} is gated and has no plan", submit_one)
    if verdict == "rejected":
        reason = one_line(str(issue["approval"].get("note", "")), 200)
        return check_error(
            "plan_rejected", f"The plan of {name} was rejected: {reason}", submit_one
        )
    was_approved = issue.get("approval", {}).get("verdict") == "approved"
    standing = "has changed since it was approved" if was_approved else "is not approved yet"
    return check_error(
        "plan_not_approved",
        f"The plan of {name} {standing}",
        f"Have someone else run `bd approve {name}`, and run `bd plan {name} --wait`.",
    )


def verdicts_of(issue: OwnFields) -> list[str]:
    return texts_of(issue.get("plan", {}), "verdicts")


def verdict_fault(issue: OwnFields, verdict: str | None) -> CheckResult | None:
    """Why the work may not end with this verdict, if the plan lists the ones that it may have."""
    allowed = verdicts_of(issue)
    if not allowed or verdict in allowed:
        return None
    given = f"not {quoted(verdict)}" if verdict else "and none is given"
    message = f"The plan allows the verdicts {one_line(listed(allowed, 10))}, {given}"
    return check_error("verdict", message, f"Run `bd land {issue['id']} --verdict WORD`.")


def scope_of(issue: Issue) -> list[str]:
    return texts_of(issue.get("plan", {}), "scope")


def scope_fault(
    issue: Issue, paths: Iterable[str], subject: str, remedy: str
) -> CheckResult | None:
    """The paths that the plan's scope does not cover. A plan without a scope covers all."""
    scope = scope_of(issue)
    outside = [one_line(path) for path in paths if scope and not in_scope(path, scope)]
    if not outside:
        return None
    return check_error(
        "out_of_scope",
        f"{subject} changes {listed(outside)}, outside the scope of {issue['id']} "
        f"({one_line(listed(scope))})",
        f'{remedy}, or widen the plan with `bd plan {issue["id"]} "TEXT" --scope GLOB`.',
    )


def _decide(
    issue: Issue, act: Act, kind: EventType, verdict: str, note: str | None, more: EventDetails
) -> None:
    details: EventDetails = {"plan_hash": issue["plan"].get("hash"), **more, "note": note or None}
    approval = {"verdict": verdict, "actor": act.who.actor, "at": act.stamp, **details}
    issue["approval"] = cast(Approval, without_none(approval))
    add_event(issue, act, kind, **details)


def _prose(text: str) -> str:
    return as_text(text).removeprefix("\ufeff").replace("\r\n", "\n").strip()


def _words(given: Sequence[str]) -> list[str]:
    words = (as_text(word).strip() for word in ([given] if isinstance(given, str) else given))
    return [word for word in words if word]


def plan_verdict(issue: OwnFields) -> str | None:
    """`approved` or `rejected`, if someone has decided on the plan as it now reads."""
    plan, approval = issue.get("plan"), issue.get("approval")
    if plan and approval and approval.get("plan_hash") == plan.get("hash"):
        verdict: str | None = approval.get("verdict")
        return verdict
    return None


def awaits_approval(issue: OwnFields) -> bool:
    return is_live(issue) and "plan" in issue and plan_verdict(issue) is None


def is_landed(issue: OwnFields) -> bool:
    return "landing" in issue and state_of_review(issue) is not None


def texts_of(record: Document, field: str) -> list[str]:
    """A list in a plan or a landing. Those are stored free-form, so it may be anything."""
    value = record.get(field)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def is_gated(issue: OwnFields, config: Record) -> bool:
    return bool(
        issue.get("gated") or (setting(config, "gates.all") and issue["issue_type"] != "epic")
    )
