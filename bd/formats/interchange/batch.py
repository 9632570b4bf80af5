"""The rows of a foreign file, with their gaps filled, checked, and each id kept once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypedDict

from bd.errors import InvalidDocument, InvalidInput
from bd.model import ids, times, values
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS, SET_FIELDS, normalize, with_defaults
from bd.model.issue import Issue, by_name, same_birth
from bd.model.memory import normalize_memory
from bd.model.readers import as_stamp
from bd.model.text import counted, listed, one_line, quoted
from bd.model.values import Document, Record, canonical

# Called with how much of a file has been read, and how much there is in all.
OnProgress = Callable[[int, int], None]


PAST_TIMES = ("created_at", "started_at", "closed_at", "deleted_at", "updated_at")
_STATUS_UNIT = ("status", "assignee", "close_reason", "closed_at")
_NEVER_IN_CONFLICT = ("id", "created_at", "updated_at", "conflicts")
_UNORDERED = (*SET_FIELDS, "dependencies")


class MappedColumn(TypedDict):
    """What a column of a CSV file became."""

    heading: str
    field: str


@dataclass
class Batch:
    """Issues and memories in stored form, each id and key once, and what happened on the way."""

    format: str
    issues: list[Issue] = field(default_factory=list)
    memories: list[Record] = field(default_factory=list)
    # One sentence for each piece of damage, beginning with its line: "line 7: ...".
    repairs: list[str] = field(default_factory=list)
    # The ids, in lower case, of the issues whose `created_at` is a guess.
    undated: set[str] = field(default_factory=set)
    # Those whose row gives its `updated_at`.
    timed: set[str] = field(default_factory=set)
    # Whether each row gives all of its issue. Otherwise it changes only the fields that it has.
    is_complete: bool = False
    # Only for CSV:
    tool: str | None = None
    code_page: str | None = None
    columns: list[MappedColumn] = field(default_factory=list)
    # The fields and kinds of edge that have a column, so that an empty cell means "none".
    whole: set[str] = field(default_factory=set)
    cells: dict[str, dict[str, str]] = field(default_factory=dict)  # that became fields, by key


def id_seed(title: object, created_at: str, occurrence: int) -> str:
    """What the id of a row without one is derived from. Released ledgers depend on it."""
    return f"{title}\n{created_at}\n{occurrence}"


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Give `line` to any error about an invalid value that has none."""
    try:
        yield
    except (InvalidInput, RecursionError) as caught:
        fault = caught if isinstance(caught, InvalidInput) else values.too_deep()
        field = getattr(fault, "field", None)
        line = getattr(fault, "line", None) or line
        raise InvalidDocument(fault.message, fault.hint, field=field, line=line) from None


class Collector:
    """Gathers the rows of one file into a Batch."""

    def __init__(self, format: str, prefix: str) -> None:
        self.prefix = prefix
        self.batch = Batch(format)
        self._versions: dict[str, list[tuple[int, Issue]]] = {}
        self._memories: dict[str, Record] = {}
        self._seed_of_id: dict[str, str] = {}
        self._namesakes: Counter[tuple[str, str]] = Counter()
        self._notes: list[tuple[int, str]] = []
        self._tallies: dict[str, list[int]] = {}

    def note(self, line: int, text: str) -> None:
        self._notes.append((line, text))

    def tally(self, line: int, text: str) -> None:
        """Note something that may happen on many lines. They share one sentence."""
        self._tallies.setdefault(text, []).append(line)

    def derive_id(self, seed: str) -> str:
        """The id for `seed`. Among 100,000 seeds a few collide, and those are derived again."""
        issue_id = ids.derived_id(self.prefix, seed)
        while self._seed_of_id.setdefault(issue_id, seed) != seed:
            issue_id = ids.derived_id(self.prefix, f"{seed} {issue_id}")
        return issue_id

    def give_id(self, fields: Record) -> None:
        """Derive an id for a row that has none."""
        if fields.get("id") in (None, ""):
            name = str(fields.get("title")), str(_times(fields)["created_at"])
            self._namesakes[name] += 1
            fields["id"] = self.derive_id(id_seed(*name, self._namesakes[name]))

    def add_issue(self, line: int, fields: Record) -> Issue:
        """Check a row, whose keys are ours and which may be changed. Raises InvalidInput."""
        is_dated, is_timed = bool(fields.get("created_at")), bool(fields.get("updated_at"))
        fields |= _times(fields)
        self.give_id(fields)
        if isinstance(fields.get("comments"), list):
            self._fill_comment_ids(line, fields)
        issue = normalize(with_defaults(fields, times.UNKNOWN_STAMP) | _unknown_nulls(fields))
        if not is_dated:
            self.batch.undated.add(issue["id"].lower())
        if is_timed:
            self.batch.timed.add(issue["id"].lower())
        self._versions.setdefault(issue["id"].lower(), []).append((line, issue))
        return issue

    def add_memory(self, line: int, fields: Record) -> None:
        memory = normalize_memory(fields)
        earlier = self._memories.get(memory["key"])
        if earlier is not None:
            kept = [*earlier.get("conflicts", ()), *memory.get("conflicts", ())]
            if earlier["value"] == memory["value"]:
                self.tally(line, "skipped a repeated memory")
            else:
                kept.append({"field": "value", "value": earlier["value"]})
                key = quoted(memory["key"])
                self.note(line, f"the memory {key} is repeated; its earlier text is a conflict")
            memory = normalize_memory({**memory, "conflicts": _distinct(kept)})
        self._memories[memory["key"]] = memory

    def finish(self) -> Batch:
        batch = self.batch
        batch.issues = [self._settle(versions) for versions in self._versions.values()]
        batch.memories = list(self._memories.values())
        for text, lines in self._tallies.items():
            first, *others = sorted(set(lines))
            times_over = f", {counted(len(lines), 'time')}" if len(lines) > 1 else ""
            also = f" (also line {listed([str(line) for line in others])})" if others else ""
            self.note(first, text + times_over + also)
        if not batch.issues and not batch.memories:
            self.note(1, "the file holds no issues")
        notes = sorted(self._notes, key=lambda note: note[0])
        batch.repairs = [f"line {line}: {text}" for line, text in notes]
        return batch

    def _fill_comment_ids(self, line: int, fields: Record) -> None:
        # Merges unite comments by id, so one that shared an id would vanish later.
        taken: set[str] = set()
        for place, comment in enumerate(fields["comments"]):
            if not isinstance(comment, dict):
                continue
            given = "" if comment.get("id") is None else str(comment["id"])
            if given in taken:
                self.tally(line, "gave a new id to a comment that shared one")
            if not given or given in taken:
                seed = ascii([fields["id"], comment.get("created_at"), comment.get("text")])
                comment["id"] = values.content_hash(seed)[:16]
                if comment["id"] in taken:
                    comment["id"] += f"-{place}"
            taken.add(str(comment["id"]))

    def _settle(self, versions: list[tuple[int, Issue]]) -> Issue:
        if len(versions) == 1:
            return versions[0][1]
        *losers, (winning_line, winner) = latest_last(versions)
        kept: list[Record] = list(by_name(winner).get("conflicts", ()))
        for line, loser in losers:
            found = conflicts(winner, loser)
            if not found:
                self.tally(line, "skipped a duplicate row that adds nothing")
                continue
            kept += found
            fields = listed([one_line(entry["field"], 40) for entry in found], 8)
            born = "" if same_birth(winner, loser) else f" (created {loser['created_at']})"
            self.note(
                line,
                f"{winner['id']} is also on line {winning_line}, which stands; "
                f"kept from this row{born} as conflicts: {fields}",
            )
        with at_line(winning_line):
            return normalize({**winner, "conflicts": _distinct(kept)})


def _distinct(entries: list[Record]) -> list[Record]:
    return list({values.canonical(entry): entry for entry in entries}.values())


def _unknown_nulls(fields: Record) -> Record:
    """The unknown fields that are null. They are kept, so that an export has them again."""
    return {key: None for key, value in fields.items() if value is None and key not in FIELDS}


def _times(fields: Record) -> Record:
    """The row's `created_at` and `updated_at`. A missing one comes from its other times."""
    if fields.get("created_at") and fields.get("updated_at"):
        return {"created_at": fields["created_at"], "updated_at": fields["updated_at"]}
    known = []
    for name in PAST_TIMES:
        try:
            known += [as_stamp(fields[name])] if fields.get(name) else []
        except InvalidInput as error:
            raise InvalidDocument(f"{name}: {error.message}", error.hint, field=name) from None
    known = sorted(known, key=times.to_instant) or [times.UNKNOWN_STAMP]
    return {
        "created_at": fields.get("created_at") or known[0],
        "updated_at": fields.get("updated_at") or known[-1],
    }


def latest_last(versions: list[tuple[int, Issue]]) -> list[tuple[int, Issue]]:
    """Rows by time of update. Of two equally recent ones, the one further down is the later."""
    return sorted(versions, key=lambda version: times.to_instant(version[1]["updated_at"]))


def conflicts(winner: Document, loser: Document) -> list[Record]:
    """What `loser` says that `winner` does not, as entries for the winner's `conflicts`."""
    found: list[Record] = []
    if any(winner.get(name) != loser.get(name) for name in _STATUS_UNIT):
        unit = {name: loser[name] for name in _STATUS_UNIT if name in loser}
        found.append({"field": "status", "value": unit})
    for name in {**winner, **loser}:
        if name in _STATUS_UNIT or name in _NEVER_IN_CONFLICT or _agree(name, winner, loser):
            continue
        found.append({"field": name} | ({"value": loser[name]} if name in loser else {}))
    return found + [
        entry for entry in loser.get("conflicts", ()) if entry not in winner.get("conflicts", ())
    ]


def _agree(name: str, winner: Document, loser: Document) -> bool:
    if name not in _UNORDERED and name not in APPEND_ONLY_FIELDS:
        return canonical(winner.get(name)) == canonical(loser.get(name))
    kept, other = _members(winner, name), _members(loser, name)
    return other <= kept if name in APPEND_ONLY_FIELDS else other == kept


def _members(issue: Document, name: str) -> set[str]:
    items = issue.get(name, ())
    if name == "dependencies":
        # Each clone of old beads stamped the same edge anew when it imported it.
        items = [edge | {"created_at": None} for edge in items]
    return {canonical(item) for item in items}
