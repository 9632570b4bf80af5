"""A change in the making. Whatever command or edit it comes from, the same rules apply here."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NamedTuple, cast

from bd.errors import InvalidDocument, NotFound, Refused
from bd.formats import documents, layout
from bd.formats.trailers import commit_message
from bd.model import (
    claims,
    config,
    credentials,
    edges,
    holds,
    ids,
    lifecycle,
    proposals,
    reviews,
    times,
)
from bd.model.events import Act, Identity, added
from bd.model.fields import check_added_fields, normalize
from bd.model.issue import (
    BLOCKING_EDGES,
    Edge,
    Issue,
    as_issue,
    differences,
    edge_key,
    is_live,
    key_of,
    targets,
)
from bd.model.text import listed, one_line
from bd.model.values import Document, Record
from bd.store.cycle_check import check_cycles
from bd.store.index.view import View
from bd.store.remote.pending_claims import PendingClaims


class Need(IntEnum):
    """How much of the remote a change needs. It follows from the change's effect."""

    LOCAL = 0  # stays here until a sync
    ANNOUNCE = 1  # checked against and pushed to the remote, if that can be done
    CONFIRM = 2  # confirmed by the remote, or not made
    PUBLISH = 3  # the same, and it makes the branch on the remote if there is none


OnNeed = Callable[[Need], None]


class DocumentEdit(NamedTuple):
    before: Document | None
    after: Document | None


class Transaction:
    """Reads one snapshot and edits in memory. It may be thrown away and run again."""

    def __init__(
        self, view: View, act: Act, pending: PendingClaims, on_need: OnNeed | None = None
    ) -> None:
        """`on_need` hears each rise of the need, and may raise to stop the transaction."""
        self._on_need = on_need
        self.view = view
        # A job's variables also reach the tests that it runs, which may use ledgers of their own.
        self.act = act if not act.job or view.exists(act.job.lower()) else act._replace(job=None)
        self.pending = pending
        self.edits: dict[str, DocumentEdit] = {}
        self.blobs: dict[str, Document] = {}  # the edited documents, once they are committed
        self.need = Need.LOCAL
        self.subject = "update"
        self.trailers: dict[str, str] = {}
        self.warnings: list[str] = []
        self.adopted: set[str] = set()  # abandoned operations whose claims this one hands over
        self.claims_in_force: set[str] = set()  # abandoned operations that hold something
        self.is_free_of_credentials = False  # already checked, or the user vouches for it
        # Keys of issues whose children and blockers this transaction has moved to a successor.
        # The view still shows those edges, but they no longer stand in the way of a close.
        self.handed_over: set[str] = set()
        # Keys of blocked issues that may be claimed, since a side branch has their blockers' code.
        self.unblocked: set[str] = set()
        self._checked: set[str] = set()
        self._created = 0

    def require(self, need: Need) -> None:
        """Raise the need. If it is raised before a refusal, that too rests on a fresh fetch."""
        if need > self.need:
            self.need = need
            if self._on_need:
                self._on_need(need)

    @contextmanager
    def acting_as(self, who: Identity) -> Iterator[None]:
        """Make the changes in this block in someone else's name."""
        own, self.act = self.act, self.act._replace(who=who)
        try:
            yield
        finally:
            self.act = own

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If this block raises, drop the edits and warnings that it made, and keep earlier ones."""
        before = dict(self.edits), set(self._checked), list(self.warnings)
        try:
            yield
        except Exception:
            self.edits, self._checked, self.warnings = before
            raise

    def warn(self, message: str) -> None:
        """Say this once the change is made."""
        self.warnings.append(message)

    def describe(self, verb: str, *issues: Document) -> None:
        """Name the commit, as in `close bd-k7m2xq: Fix login`."""
        if len(issues) == 1:
            self.subject = f"{verb} {issues[0]['id']}: {one_line(issues[0]['title'], 60)}"
        else:
            names = ", ".join(issue["id"] for issue in issues)
            self.subject = f"{verb} {names if len(issues) < 5 else f'{len(issues)} issues'}"

    @property
    def config(self) -> Record:
        edit = self.edits.get(layout.CONFIG)
        return dict(edit.after) if edit and edit.after else self.view.config

    def setting(self, key: str) -> Any:
        return config.setting(self.config, key)

    def document(self, path: str) -> Record | None:
        """A copy that the caller may change and then `put` or `save`."""
        if path in self.edits:
            after = self.edits[path].after
            return None if after is None else copy.deepcopy(dict(after))
        return self.view.document(path)

    def find(self, issue_id: str) -> Issue | None:
        found = self.document(layout.issue_path(issue_id)) if ids.is_file_name(issue_id) else None
        return cast(Issue | None, found)

    def issue(self, reference: str, *, even_deleted: bool = False) -> Issue:
        """The issue that a typed id means."""
        issue = self.find(reference)
        if issue is None:
            stored = self.view.issue(reference)
            issue = self.find(stored["id"]) or stored
        self.pending.tell_losses([issue], self.act.who)
        if issue["status"] == "deleted" and not even_deleted:
            raise NotFound(
                f"{issue['id']} is deleted",
                f"Run `bd reopen {issue['id']}` to bring it back.",
                code="deleted",
            )
        return issue

    def new_issue(self, issue_id: str | None = None) -> Record:
        """The beginnings of an issue. Those made together keep their order by creation time."""
        if issue_id is not None and self._is_taken(ids.check_id(issue_id)):
            raise Refused(f"The id {issue_id} is taken", "Leave out --id to get a new one.")
        while issue_id is None or self._is_taken(issue_id):
            issue_id = ids.random_id(self.setting("prefix"))
        stamp = times.to_stamp(self.act.now + self._created)
        self._created += 1
        return {
            "id": issue_id,
            "created_at": stamp,
            "created_by": self.act.who.actor,
            "updated_at": stamp,
        }

    def save(self, issue: Document) -> Issue:
        """Keep a new or changed issue, with all that follows from the change. Returns it."""
        before, fields = self.find(issue["id"]), dict(issue)
        check_added_fields(before or {}, fields)
        after = normalize(fields)
        if before is not None and not differences(before, after):
            return before
        self._check_words(before or {}, after)
        _resolve_new_edges(self, before, after)
        lifecycle.settle(before, after, self.act, self.config)
        self.warnings += lifecycle.warnings_about(before, after)
        path = layout.issue_path(after["id"])
        stored = self.edits[path].before if path in self.edits else before
        if stored is not None:
            # Clients notice a change by this time, so it must move even if the clock went back.
            later = max(self.act.now, times.to_instant(stored["updated_at"]) + 1)
            after["updated_at"] = times.to_stamp(min(later, times.LAST_INSTANT))
        self.require(_need_of(before or {}, after))
        self._checked.add(path)
        return cast(Issue, self.put(path, after))

    def put(self, path: str, document: Document) -> Record:
        """Keep a document with its form checked, but none of the rules. For imports and config."""
        checked = documents.check(path, document)
        self.put_checked(path, checked)
        return copy.deepcopy(checked)

    def put_checked(self, path: str, document: Document | None) -> None:
        """Keep a document that is already in stored form, or with None remove it."""
        before = self.edits[path].before if path in self.edits else self.view.document(path)
        is_same = before == document and not differences(before or {}, document or {})
        if is_same:
            self.edits.pop(path, None)
        else:
            self.edits[path] = DocumentEdit(before, document)

    def finish(self) -> None:
        """Apply the rules that span issues, now that every edit is known."""
        if not self.is_free_of_credentials:
            self.refuse_credentials()
        if source := self.act.job and self.find(self.act.job):
            self._mark_filed(source)
        held = {it for path in self.edits for it in self._held_back_by(path)}
        if self.need is Need.LOCAL and held and self.view.is_any_published(held):
            self.require(Need.ANNOUNCE)
        paths, self._checked = [path for path in self.edits if path in self._checked], set()
        changes = self._issue_edits(paths)
        check_cycles(self.view, changes)
        for before, after in changes:
            if after["status"] == "closed" and before and before["status"] != "closed":
                _check_close(self, after)
            if claims.gained(before, after) and not self.act.force:
                _check_unblocked(self, after)

    def gained_claims(self) -> list[Issue]:
        changes = self._issue_edits(self.edits)
        return [after for before, after in changes if claims.gained(before, after)]

    def refuse_credentials(self, way_out: str = credentials.MARK_THE_LINE) -> None:
        by_name = {layout.stem(path): edit for path, edit in self.edits.items()}
        names = {"actor": self.act.who.actor, "worker": self.act.who.worker}  # in the message
        credentials.refuse_new({**by_name, "this change": (None, names)}, way_out)

    def ends_claim(self) -> bool:
        changes = self._issue_edits(self.edits)
        return any(claims.claim_id(before) and "claim" not in after for before, after in changes)

    def revived_claims(self) -> list[Issue]:
        """Issues whose expired lease is renewed here. Someone may have taken them over since."""
        return [
            after
            for before, after in self._issue_edits(self.edits)
            if before
            and "claim" in before
            and "claim" in after
            and claims.lease_end(before["claim"]) <= self.act.now < claims.lease_end(after["claim"])
        ]

    def adoptable(self) -> list[Issue]:
        """Issues that this worker claimed in a command that died before it could report them."""
        operations = self.pending.abandoned(self.act.who)
        issues = self.view.claimed_in(operations)
        self.claims_in_force = {issue["claim"]["id"] for issue in issues}
        return [issue for issue in issues if claims.lease_end(issue["claim"]) > self.act.now]

    def adopt(self, issue: Issue) -> None:
        operation = issue["claim"]["id"]
        if operation not in self.adopted:
            self.adopted.add(operation)
            won = [each["id"] for each in self.view.claimed_in([operation])]
            self.warn(f"An earlier command of yours had already won {listed(won, 20)}")

    def message(self) -> str:
        who = self.act.who
        trailers = {"Actor": who.actor, "Worker": who.worker, "Operation": self.act.operation}
        return commit_message(self.subject, {**trailers, **self.trailers})

    def _issue_edits(self, paths: Iterable[str]) -> list[tuple[Issue | None, Issue]]:
        edits = (self.edits[path] for path in paths if path.startswith(layout.ISSUES))
        return [
            (cast(Issue | None, before), cast(Issue, after)) for before, after in edits if after
        ]

    def _mark_filed(self, source: Issue) -> None:
        """Mark the work that the job on `source` has made or reopened."""
        for before, after in self._issue_edits(self.edits):
            if before and after["id"] == source["id"]:
                proposals.refuse_own_raise(before, after)
            elif is_live(after):
                is_new_work = before is None or not is_live(before)
                is_marked = any(
                    it["type"] == "filed" for it in added(before or {}, after, "events")
                )
                if is_new_work and not is_marked:
                    proposals.file(after, self.act, source, self.config)
                proposals.limit_urgency(after, source)
                self.put(layout.issue_path(after["id"]), after)

    def _held_back_by(self, path: str) -> list[str]:
        """The files of the issues that this file's edit holds back. The config stands for all."""
        old, new = self.edits[path]
        if path == layout.CONFIG:
            return [path] if holds.gates_all(dict(old or {}), dict(new or {})) else []
        if new is None or not path.startswith(layout.ISSUES):
            return []
        held = holds.keys_held_back(as_issue(old) if old else None, as_issue(new), self.view)
        return list(map(layout.issue_path, held))

    def _is_taken(self, issue_id: str) -> bool:
        return self.view.exists(issue_id.lower()) or layout.issue_path(issue_id) in self.edits

    def _check_words(self, before: Document, after: Document) -> None:
        for field, column, known in (
            ("status", "status", config.known_statuses),
            ("issue_type", "type", config.known_types),
        ):
            word = after[field]
            is_known = word == before.get(field) or word in known(self.config)
            if not is_known and not self.view.is_in_use(column, word):
                fault = config.unknown_word(field, word)
                raise InvalidDocument(fault.message, fault.hint, field=field)


def _need_of(before: Document, after: Document) -> Need:
    for field in ("claim", "approval"):
        if field in after and after[field] != before.get(field):
            return Need.CONFIRM
    return Need.ANNOUNCE if "claim" in before and "claim" not in after else Need.LOCAL


def _resolve_new_edges(tx: Transaction, before: Issue | None, after: Issue) -> None:
    """Check that each new edge leads to an issue, and spell out that issue's id."""
    for edge in _new_edges(before, after):
        edges.check_spelling(edge["type"])
        target = edge["depends_on_id"]
        if not target.startswith(edges.EXTERNAL) and target.lower() != key_of(after):
            edge["depends_on_id"] = tx.issue(target)["id"]
        if edge["depends_on_id"].lower() == key_of(after):
            raise Refused(f"{after['id']} cannot depend on itself", "Name another.", code="cycle")
        key, kind = edge_key(edge)
        if kind in BLOCKING_EDGES and (heirs := list(map(tx.view.id_of, tx.view.successors(key)))):
            tx.warn(
                f"{edge['depends_on_id']} is closed in favour of {listed(heirs)}, "
                f"so {after['id']} waits for that."
            )


def _new_edges(before: Issue | None, after: Issue) -> list[Edge]:
    old = set(map(edge_key, before.get("dependencies", ()) if before else ()))
    return [edge for edge in after.get("dependencies", ()) if edge_key(edge) not in old]


def _check_close(tx: Transaction, issue: Issue) -> None:
    key = key_of(issue)
    if key in tx.handed_over or reviews.is_dropped(issue):
        return
    node = tx.view.node(key)
    direct = {target.lower() for target in targets(issue, *BLOCKING_EDGES)}
    stored = tx.view.find(key)
    dropped = {it.lower() for it in (targets(stored, *BLOCKING_EDGES) if stored else ())} - direct
    blockers = _unclosed(tx, sorted((direct | set(node.blockers if node else ())) - dropped))
    if blockers:
        obstacle = f"it waits for {listed(blockers)}"
        lifecycle.refuse_unless_forced(issue, tx.act, obstacle, "Close what it waits for")
    if issue["issue_type"] == "epic" and (children := _unclosed(tx, tx.view.children(key))):
        obstacle = f"it has unclosed children: {listed(children)}"
        lifecycle.refuse_unless_forced(issue, tx.act, obstacle, "Close them first")
    tx.put(layout.issue_path(key), issue)


def _unclosed(tx: Transaction, keys: list[str]) -> list[str]:
    found = ((key, tx.find(key)) for key in keys)
    return [
        issue["id"] if issue else key
        for key, issue in found
        if (is_live(issue) if issue else tx.view.exists(key))  # an unreadable issue blocks
    ]


def _check_unblocked(tx: Transaction, issue: Issue) -> None:
    if key_of(issue) not in tx.unblocked and (blockers := tx.view.blocked_by(issue["id"])):
        raise Refused(
            f"Cannot claim {issue['id']}: it is blocked by {listed(blockers)}",
            f"Run `bd deps {issue['id']}` to see why, or `bd next` to take other work.",
            code="blocked",
        )
