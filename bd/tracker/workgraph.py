"""The unclosed issues of a view as a schedule, and the picture of a part of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from statistics import median_low

from bd.model import graph
from bd.model.filters import EVERYTHING
from bd.model.issue import PARENT, SHAPING_EDGES, Issue, edge_key, is_live
from bd.model.schedule import Schedule
from bd.model.values import Record
from bd.store import readiness
from bd.store.selection import ORDERS, Selection
from bd.store.view import View


class WorkGraph:
    """It leaves out what is never work, such as ephemeral issues, unless real work waits on it.

    With `whole`, for a question about one issue that may be any, it leaves out nothing.
    """

    def __init__(self, view: View, *, whole: bool = False) -> None:
        self._view = view
        self._nodes = readiness.load_nodes(view.index)
        facts = view.index.rows(
            "SELECT key, type = 'epic', estimate, workable FROM issues WHERE live"
        )
        self.work = [key for key, _, _, is_workable in facts if is_workable or whole]
        if len(self.work) < len(self._nodes):
            self._keep_what_work_needs()
        facts = [fact for fact in facts if fact[0] in self._nodes]
        self._epics = {key for key, is_epic, _, _ in facts if is_epic}
        self._estimates = {key: estimate for key, _, estimate, _ in facts if estimate is not None}
        self.schedule = Schedule(self._nodes, self._epics)

    def cycles(self) -> list[list[str]]:
        return [[self._view.id_of(key) for key in cycle] for cycle in self.schedule.cycles]

    def critical_path(self, ends: Collection[str] | None = None) -> list[str]:
        usual = max(median_low(self._estimates.values()), 1) if self._estimates else 1
        # An epic's time is that of its children.
        containers = self._epics & {
            parent for node in self._nodes.values() for parent in node.parents
        }
        durations = {
            key: self._estimates.get(key, usual) for key in self._nodes.keys() - containers
        }
        path = self.schedule.critical_path(durations, self.work if ends is None else ends)
        return [key for key in path if key not in containers] or path

    def sole_blocker_counts(self) -> Counter[str]:
        blockers = (set(node.blockers) for node in self._nodes.values())
        return Counter(min(keys) for keys in blockers if len(keys) == 1)

    def picture(self, focus: Issue | None, limit: int) -> Record:
        view = self._view
        waves = self.schedule.waves()
        keys = self.work if focus is None else list(self._around(focus))
        ranked = (
            Selection(view, EVERYTHING)
            .listed(include_closed=True)
            .among(keys)
            .keys(ORDERS["ready"])
        )
        last_wave = max(waves.values(), default=0) + 1
        ranked.sort(key=lambda key: waves.get(key, last_wave if key in self._nodes else 0))
        shown = ranked[:limit] if limit else ranked
        if focus and focus["id"].lower() in ranked[len(shown) :]:
            shown[-1] = focus["id"].lower()
        critical = set(self.critical_path(keys))
        ready = set(Selection(view, EVERYTHING).ready().keys(["key"]))
        issues = {issue["id"].lower(): issue for issue in view.issues(shown)}
        return {
            "nodes": [
                {
                    **{
                        field: issue[field]
                        for field in ("id", "title", "status", "priority", "issue_type")
                    },
                    **({"assignee": issue["assignee"]} if "assignee" in issue else {}),
                    "state": "ready" if key in ready else self._state(issue),
                    "critical": key in critical and len(critical) > 1,
                    **({"wave": waves[key]} if key in waves else {}),
                }
                for key, issue in issues.items()
            ],
            "edges": [
                {"issue_id": issue["id"], "depends_on_id": issues[target]["id"], "type": kind}
                for issue in issues.values()
                for target, kind in map(edge_key, issue.get("dependencies", ()))
                if kind in SHAPING_EDGES and target in issues
            ],
            "total": len(ranked),
        }

    def _keep_what_work_needs(self) -> None:
        nodes = self._nodes
        needed = graph.reachable(self.work, lambda key: nodes[key].blockers + nodes[key].parents)
        self._nodes = {key: node for key, node in nodes.items() if key in needed}
        self.work = sorted({*self.work, *(b for key in needed for b in nodes[key].blockers)})

    def _around(self, focus: Issue) -> set[str]:
        """The issue, its descendants, and what unclosed work leads to or from them."""
        view, nodes = self._view, self._nodes
        waiters: dict[str, list[str]] = defaultdict(list)
        for key, node in nodes.items():
            for blocker in node.blockers:
                waiters[blocker].append(key)
        key = focus["id"].lower()
        family = graph.reachable([key], view.children)
        upstream = graph.reachable(
            family & nodes.keys(), lambda k: nodes[k].blockers + nodes[k].parents
        )
        neighbours = [*view.outgoing(key), *view.incoming(key)]
        direct = {other for other, kind in neighbours if kind in SHAPING_EDGES and kind != PARENT}
        return family | upstream | direct | graph.reachable([key], waiters.__getitem__)

    def _state(self, issue: Issue) -> str:
        standing = self._view.standing(issue["id"])
        if not is_live(issue) or standing is None:
            return "closed"
        if issue["status"] in ("in_progress", "in_review"):
            return "claimed" if issue["status"] == "in_progress" else "in_review"
        if standing.blocked or issue["status"] == "blocked":
            return "blocked"
        return "deferred" if standing.hidden_until > self._view.now else "open"
