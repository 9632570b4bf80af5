"""Whether an issue's plan stands approved."""

from __future__ import annotations

from bd.model.issue import Issue, is_live
from bd.model.values import Record


def plan_verdict(issue: Issue) -> str | None:
    """`approved` or `rejected`, if someone has decided on the plan as it now reads."""
    plan, approval = issue.get("plan"), issue.get("approval")
    if plan and approval and approval.get("plan_hash") == plan.get("hash"):
        verdict: str | None = approval.get("verdict")
        return verdict
    return None


def awaits_approval(issue: Issue) -> bool:
    return is_live(issue) and "plan" in issue and plan_verdict(issue) is None


def is_landed(issue: Issue) -> bool:
    return issue["status"] == "in_review" and "landing" in issue


def texts_of(record: Record, field: str) -> list[str]:
    """A list in a plan or a landing. Those are stored free-form, so it may be anything."""
    value = record.get(field)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
