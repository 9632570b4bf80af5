"""Saying in words why an issue is or is not ready, or why none is."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from bd.model import claims, graph, lifecycle, questions, times
from bd.model.edges import EXTERNAL
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue, is_live, key_of
from bd.model.needs import ways_on
from bd.model.proposals import proposal_of
from bd.model.reviews import is_dropped
from bd.model.states import Situation, state_of
from bd.model.text import counted, listed, one_line
from bd.model.values import Record
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.tracker.graph.claimable import count_passed_over

if TYPE_CHECKING:
    from bd.tracker.rows import PassedOver


_MOST_ROOTS_NAMED = 10

_MOST_CYCLES_NAMED = 3
_NOT_WORK = {"ephemeral": "ephemeral", "pinned": "pinned", "is_template": "a template"}


_CAUSES = {
    "blocked": "blocked",
    "claimed": "claimed",
    "deferred": "deferred",
    "in_cycle": "in a cycle",
    "in_review": "in review",
    "needs_human": "waiting for a person",
    "retry": "pausing after a failure",
    "scope": "overlapping work under way",
    "other": "set aside or assigned to others",
}


def explain(
    view: View, issue: Issue, passed_over: PassedOver | None
) -> tuple[bool, list[str], list[str]]:
    """Whether it is ready, sentences that say why, and the keys of the root causes."""
    name, key = issue["id"], key_of(issue)
    if state_of(view.situation(key)) == "ready":
        return True, [f"{name} is ready: it waits for nothing{_caveat(issue, passed_over)}."], []
    if not is_live(issue):
        return False, [f"{name} is {'dropped' if is_dropped(issue) else issue['status']}."], []

    nodes = view.nodes()
    blocked = set(Selection(view, Filter(blocked=True)).keys(ORDERS["id"]))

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
    ends = sorted(it for it in upstream if not causes(it))
    roots = Selection(view, EVERYTHING).among(ends).keys(ORDERS["ready"])
    for root in roots[:_MOST_ROOTS_NAMED]:
        found = view.find(root)
        state = (_own_obstacle(view, found, nodes) or "is ready") if found else "cannot be read"
        reasons.append(f"Root cause: {view.id_of(root)} {state}.")
    if len(roots) > _MOST_ROOTS_NAMED:
        reasons.append(f"There are {len(roots) - _MOST_ROOTS_NAMED:,} more root causes.")
    for cycle in view.all_cycles():
        if any(member.lower() in upstream for member in cycle):
            reasons.append(f"Root cause: {listed(cycle, 12)} wait for each other in a cycle.")
    return False, reasons, roots


def _caveat(issue: Issue, passed_over: PassedOver | None) -> str:
    if passed_over:
        return f", but `next` passes over it because {passed_over['message']}"
    return f", and it is assigned to {one_line(issue['assignee'])}" if "assignee" in issue else ""


def _own_obstacle(view: View, issue: Issue, nodes: dict[str, graph.Node]) -> str | None:
    """What keeps the issue from being ready, apart from blockers."""
    if issue["id"].startswith(EXTERNAL):
        return f"({one_line(issue['title'], 80)}) is {issue['peer']['news']}"
    if strandings := view.strandings(issue["id"]):
        return f"is stranded: {ways_on(strandings[0])}"
    if "claim" in issue:
        return f"is claimed: {claims.held_in_words(issue['claim'], view.now)}"
    if issue["status"] not in ("open", "deferred"):
        return f"has the status {issue['status']}"
    key = key_of(issue)
    for above in [key, *sorted(graph.reachable(nodes[key].parents, lambda k: nodes[k].parents))]:
        until = nodes[above].deferred_until
        if until > view.now:
            stamp = None if until == times.FOREVER else view.issues([above])[0]["defer_until"]
            date = f" until {times.shown(stamp)}" if stamp else ""
            through = "" if above == key else f", along with its ancestor {view.id_of(above)}"
            return f"is deferred{date}{through}"
    if issue["issue_type"] == "epic":
        return "is an epic, whose work is in its children"
    if lifecycle.is_workable(issue):
        if questions.is_escalated(issue):
            return f"waits for a person to answer (`bd show {issue['id']}`)"
        return f"waits for `bd approve {issue['id']}`" if proposal_of(issue) else None
    marks = [word for field, word in _NOT_WORK.items() if issue.get(field)]
    marks = marks or [f"of the type {one_line(issue['issue_type'])}"]
    return f"is {' and '.join(marks)}, and such issues are never offered as work"


def why_nothing_ready(view: View, where: Filter) -> Record:
    def unclosed() -> Selection:
        return Selection(view, where._replace(statuses=())).listed(include_closed=False)

    totals: Counter[str] = Counter()
    all_blocked = 0  # as `stats` counts them
    for situation, count in unclosed().situations().items():
        totals[_cause(situation, counts_epics=bool(where.types))] += count
        all_blocked += count * (_cause(situation, counts_epics=True) == "blocked")
    passed_over = Counter(count_passed_over(view, where))
    totals = totals + passed_over - Counter(other=passed_over.total())
    stranded = unclosed().needing("stranded").count()
    epics, not_work = totals.pop("epic", 0), totals.pop("not_work", 0)
    expired, finished = unclosed().open_to_takeover().count(), unclosed().finished_epics().count()
    scope = "" if where == EVERYTHING else " that match"
    if totals:
        parts = {key: f"{totals[key]:,} {word}" for key, word in _CAUSES.items() if key in totals}
        if 0 < totals["blocked"] < all_blocked:
            parts["blocked"] += f" ({all_blocked:,} with epics)"
        whole = counted(sum(totals.values()), "unclosed issue")
        message = f"Nothing is ready. Of {whole}{scope}: {', '.join(parts.values())}."
    else:
        rest = [counted(epics, "epic")] if epics else []
        if not_work:
            rest.append(f"{not_work:,} that `ready` never lists, such as ephemeral ones")
        apart = f", apart from {' and '.join(rest)}" if rest else ""
        message = f"Nothing is ready: there are no unclosed issues{scope}{apart}."
    return {
        **dict.fromkeys(_CAUSES, 0),
        **totals,
        "expired": expired,
        "message": message,
        "hint": _next_step(totals, expired, finished, stranded, is_filtered=bool(scope)),
    }


def _cause(situation: Situation, *, counts_epics: bool) -> str:
    if not situation.is_workable:
        return "not_work"
    if situation.is_epic and not counts_epics:
        return "epic"
    state = "in_cycle" if situation.is_in_cycle else state_of(situation)
    return state if state in _CAUSES else "other"


def _next_step(
    totals: dict[str, int], expired: int, finished: int, stranded: int, *, is_filtered: bool
) -> str:
    steps = []
    if expired:
        steps.append(
            f"{counted(expired, 'lease has', 'leases have')} run out: "
            "take over with `bd reclaim` or `bd next --include-expired`."
        )
    if finished:
        steps.append(
            f"{counted(finished, 'epic has', 'epics have')} only closed children: "
            "run `bd epic close-eligible`."
        )
    if "needs_human" in totals or stranded:
        steps.append("Run `bd list --needs-you` to see what waits for a person.")
    if steps:
        return " ".join(steps)
    if "blocked" in totals or "in_cycle" in totals:
        return "Run `bd blocked` to see what holds work up, or `bd next --wait` to wait for it."
    if totals:
        return "Run `bd list` to see them, or `bd next --wait` to wait for work."
    first = "Use fewer filters" if is_filtered else "Add work with `bd create`"
    return f"{first}, or run `bd next --wait` to wait for some."


def describe_cycles(cycles: list[list[str]]) -> list[str]:
    messages = [
        f"These issues wait for each other in a cycle: {_cycle_in_words(cycle)}. "
        "Break it with `bd dep remove A B`."
        for cycle in cycles[:_MOST_CYCLES_NAMED]
    ]
    if len(cycles) > _MOST_CYCLES_NAMED:
        messages.append(f"`bd dep cycles` lists all {len(cycles)} cycles.")
    return messages


def _cycle_in_words(cycle: list[str]) -> str:
    return " → ".join([*cycle, cycle[0]]) if len(cycle) <= 12 else listed(cycle, 12)
