"""Saying in words why an issue is or is not ready."""

from __future__ import annotations

from bd.model import claims, graph, lifecycle, times
from bd.model.filters import EVERYTHING
from bd.model.issue import NEEDS_HUMAN, Issue, is_live
from bd.model.text import listed, one_line
from bd.store import readiness
from bd.store.selection import ORDERS, Selection
from bd.store.view import View

_MOST_ROOTS_NAMED = 10
_NOT_WORK = {"ephemeral": "ephemeral", "pinned": "pinned", "is_template": "a template"}


def explain(view: View, issue: Issue) -> tuple[bool, list[str], list[str]]:
    """Whether it is ready, sentences that say why, and the keys of the root causes."""
    name, key = issue["id"], issue["id"].lower()
    if _is_ready(view, key):
        return True, [f"{name} is ready: it waits for nothing{_caveat(issue)}."], []
    if not is_live(issue):
        return False, [f"{name} is {issue['status']}."], []

    nodes = readiness.load_nodes(view.index)
    blocked = set(view.index.column("SELECT key FROM issues WHERE live AND blocked"))

    def causes(of: str) -> list[str]:
        return nodes[of].blockers + [parent for parent in nodes[of].parents if parent in blocked]

    reasons = []
    if nodes[key].blockers:
        reasons.append(f"{name} waits for {listed([view.id_of(k) for k in nodes[key].blockers])}.")
    for parent in nodes[key].parents:
        if parent in blocked:
            reasons.append(f"{name} is a child of {view.id_of(parent)}, which is blocked.")
    if own := _own_obstacle(view, issue, nodes):
        reasons.append(f"{name} {own}.")

    upstream = graph.reachable(causes(key), causes)
    roots = Selection(view, EVERYTHING).among(sorted(upstream - blocked)).keys(ORDERS["ready"])
    for root in roots[:_MOST_ROOTS_NAMED]:
        found = view.find(root)
        state = (_own_obstacle(view, found, nodes) or "is ready") if found else "cannot be read"
        reasons.append(f"Root cause: {view.id_of(root)} {state}.")
    if len(roots) > _MOST_ROOTS_NAMED:
        reasons.append(f"There are {len(roots) - _MOST_ROOTS_NAMED:,} more root causes.")
    for cycle in view.cycles():
        if cycle[0].lower() in upstream:
            reasons.append(f"Root cause: {listed(cycle, 12)} wait for each other in a cycle.")
    return False, reasons, roots


def _is_ready(view: View, key: str) -> bool:
    return Selection(view, EVERYTHING).ready().where("key = ?", key).count() > 0


def _caveat(issue: Issue) -> str:
    if NEEDS_HUMAN in issue.get("labels", ()):
        return f", but `next` passes over it because it is labelled {NEEDS_HUMAN}"
    return f", and it is assigned to {one_line(issue['assignee'])}" if "assignee" in issue else ""


def _own_obstacle(view: View, issue: Issue, nodes: dict[str, graph.Node]) -> str | None:
    """What keeps the issue from being ready, apart from blockers."""
    if "claim" in issue:
        return f"is claimed: {claims.held_in_words(issue['claim'], view.now)}"
    if issue["status"] not in ("open", "deferred"):
        return f"has the status {issue['status']}"
    key = issue["id"].lower()
    for above in [key, *sorted(graph.reachable(nodes[key].parents, lambda k: nodes[k].parents))]:
        until = nodes[above].deferred_until
        if until > view.now:
            date = (
                "" if until == times.FOREVER else f" until {times.to_local(until):%Y-%m-%d %H:%M}"
            )
            through = "" if above == key else f", along with its ancestor {view.id_of(above)}"
            return f"is deferred{date}{through}"
    if issue["issue_type"] == "epic":
        return "is an epic, whose work is in its children"
    if lifecycle.is_workable(issue):
        return None
    marks = [word for field, word in _NOT_WORK.items() if issue.get(field)]
    marks = marks or [f"of the type {one_line(issue['issue_type'])}"]
    return f"is {' and '.join(marks)}, and such issues are never offered as work"
