"""Questions about the whole graph of unclosed work: its order, its longest chain, its picture."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection

from bd.model import graph
from bd.model.edges import EXTERNAL
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import PARENT, SHAPING_EDGES, Issue, edge_key, key_of
from bd.model.reviews import is_dropped
from bd.model.states import state_of
from bd.model.text import counted
from bd.model.values import Record
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.graph.readiness import describe_cycles
from bd.tracker.results import Ordering, Page
from bd.tracker.rows import Row


class Graph(TrackerBase):
    def order(self, where: Filter = EVERYTHING) -> Ordering:
        """Unclosed work in an order that can be executed. Issues of one `wave` can run at once."""

        def answer(view: View) -> Ordering:
            work = WorkGraph(view)
            waves = work.schedule.waves()
            selection = Selection(view, where).listed(include_closed=False)
            keys = selection.among(work.work).keys(ORDERS["ready"], grouped=False)
            if stranded := work.stranded().intersection(keys):
                self._session.warn_once(
                    f"Left out, as they wait on a dropped issue: "
                    f"{counted(len(stranded), 'issue')}. See `bd list --needs-you`."
                )
            doable = (key for key in keys if key in waves and key not in stranded)
            ordered = sorted(doable, key=waves.__getitem__)
            rows = shapes.rows(self._ledger, view, ordered)
            return Ordering(
                (row | {"wave": waves[key_of(row)]} for row in rows),
                view.cycles(),
                [view.id_of(key) for key in keys if key in work.schedule.stuck],
            )

        ordering = self._read(answer)
        self._warn_of(ordering.cycles, len(ordering.stuck))
        return ordering

    def critical_path(self, reference: str | None = None) -> list[Row]:
        """The longest chain of unclosed work, or the longest that ends at one issue or epic.

        It goes by estimates. An issue without one counts as the median of those that have one.
        """

        def answer(view: View) -> list[Row]:
            work = WorkGraph(view, whole=reference is not None)
            self._warn_of(view.cycles(), len(work.schedule.stuck))
            ends = None if reference is None else [view.resolve(reference)]
            return shapes.rows(self._ledger, view, work.critical_path(ends))

        return self._read(answer, [reference] if reference else [])

    def bottlenecks(self, where: Filter = EVERYTHING, *, limit: int = 10) -> Page:
        """The issues that most work waits on, with `frees`: how many wait for nothing else."""

        def answer(view: View) -> Page:
            work = WorkGraph(view)
            selection = Selection(view, where).listed(include_closed=False).holding_up_work()
            selection.among(work.work)
            rows = shapes.rows(self._ledger, view, selection.keys(ORDERS["score"], limit))
            critical, frees = set(work.critical_path()), work.sole_blocker_counts()
            for row in rows:
                key = key_of(row)
                row["frees"], row["on_critical_path"] = frees[key], key in critical
            return Page(rows, selection.totals())

        return self._read(answer)

    def graph(self, reference: str | None = None, *, limit: int = 0) -> Record:
        """`nodes` and `edges` to draw: all unclosed work, an epic's, or what surrounds one issue.

        Nodes come in an order that can be executed; `total` counts them before any `limit`.
        """

        def answer(view: View) -> Record:
            focus = None if reference is None else view.issue(reference)
            return WorkGraph(view, whole=focus is not None).picture(focus, limit)

        return self._read(answer, [reference] if reference else [])

    def _warn_of(self, cycles: list[list[str]], stuck: int) -> None:
        for message in describe_cycles(cycles):
            self._warn(message)
        if stuck:
            self._warn(f"Left out, as they are in a cycle or wait on one: {stuck:,} issues.")


class WorkGraph:
    """It leaves out what is never work, such as ephemeral issues, unless real work waits on it.

    With `whole`, for a question about one issue that may be any, it leaves out nothing.
    """

    def __init__(self, view: View, *, whole: bool = False) -> None:
        from bd.model.schedule import Schedule  # imports networkx

        self._view = view
        self._nodes = view.nodes()
        facts = view.work_facts()
        self.work = [key for key, _, _, is_workable in facts if is_workable or whole]
        if len(self.work) < len(self._nodes):
            self._keep_what_work_needs()
        facts = [fact for fact in facts if fact[0] in self._nodes]
        self._epics = {key for key, is_epic, _, _ in facts if is_epic}
        self._estimates = {key: estimate for key, _, estimate, _ in facts if estimate is not None}
        self.schedule = Schedule(self._nodes)

    def critical_path(self, ends: Collection[str] | None = None) -> list[str]:
        import statistics

        usual = max(statistics.median_low(self._estimates.values()), 1) if self._estimates else 1
        # An epic's time is that of its children.
        containers = self._epics & {
            parent for node in self._nodes.values() for parent in node.parents
        }
        durations = {
            key: self._estimates.get(key, usual) for key in self._nodes.keys() - containers
        }
        path = self.schedule.critical_path(durations, self.work if ends is None else ends)
        return [key for key in path if key not in containers] or path

    def stranded(self) -> set[str]:
        """The stranded issues, and all that they hold up."""
        starts = Selection(self._view, EVERYTHING).needing("stranded").keys(ORDERS["id"])
        held_up: dict[str, list[str]] = defaultdict(list)
        for key, node in self._nodes.items() if starts else ():
            for other in node.blockers + node.parents:
                held_up[other].append(key)
        return graph.reachable(starts, held_up.__getitem__)

    def sole_blocker_counts(self) -> Counter[str]:
        blockers = (set(node.blockers) for node in self._nodes.values())
        return Counter(min(keys) for keys in blockers if len(keys) == 1)

    def picture(self, focus: Issue | None, limit: int) -> Record:
        view = self._view
        waves = self.schedule.waves()
        keys = self.work if focus is None else list(self._around(focus))
        ranked = Selection(view, EVERYTHING).drawn().among(keys).keys(ORDERS["ready"])
        last_wave = max(waves.values(), default=0) + 1
        ranked.sort(key=lambda key: waves.get(key, last_wave if key in self._nodes else 0))
        shown = ranked[:limit] if limit else ranked
        if focus and key_of(focus) in ranked[len(shown) :]:
            shown[-1] = key_of(focus)
        critical = set(self.critical_path(keys))
        issues = {key_of(issue): issue for issue in view.issues(shown)}
        return {
            "nodes": [
                {
                    **{
                        field: issue[field]
                        for field in ("id", "title", "status", "priority", "issue_type")
                    },
                    **({"assignee": issue["assignee"]} if "assignee" in issue else {}),
                    **({"peer": issue["peer"]} if key.startswith(EXTERNAL) else {}),
                    "state": state_of(view.situation(key)),
                    **({"is_dropped": True} if is_dropped(issue) else {}),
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
        key = key_of(focus)
        family = graph.reachable([key], view.children)
        upstream = graph.reachable(
            family & nodes.keys(), lambda k: nodes[k].blockers + nodes[k].parents
        )
        neighbours = [*view.outgoing(key), *view.incoming(key)]
        direct = {other for other, kind in neighbours if kind in SHAPING_EDGES and kind != PARENT}
        return family | upstream | direct | graph.reachable([key], waiters.__getitem__)
