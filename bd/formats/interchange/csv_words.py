"""A row's status, priority and type, from the words of its tool. No unknown word is an error."""

from __future__ import annotations

from collections.abc import Mapping

from bd.errors import InvalidInput
from bd.formats.interchange import vocabulary
from bd.formats.interchange.batch import Collector
from bd.formats.interchange.csv_columns import Meanings
from bd.formats.interchange.tools import Tool
from bd.model.issue import STATUSES
from bd.model.readers import as_status
from bd.model.text import quoted
from bd.model.values import Record


class Words:
    def __init__(self, tool: Tool, meanings: Meanings, collector: Collector) -> None:
        self._tool = tool
        self._meanings = meanings
        self._collector = collector
        self._statuses = vocabulary.table(**tool.statuses)
        self._types = vocabulary.table(**tool.types)

    def translate(self, line: int, row: Record, *, are_ours: bool) -> None:
        """Replace the words in `row`, and take out `status_category`, `is_done` and `archived`."""
        category = vocabulary.status(row.pop("status_category", ""))
        is_ticked = row.pop("is_done", False)
        self._priority(line, row)
        if not are_ours:
            self._type(row)
        if not are_ours or "status" not in row:
            self._status(line, row, category, is_ticked or "closed_at" in row)
        if (archived := row.pop("archived", None)) and row.get("status") != "closed":
            row["status"] = "closed"
            row.setdefault("close_reason", archived)
        if is_ticked and row["status"] != "closed":
            self._collector.tally(line, "went by the status of a row that is ticked as done")

    def _known(self, field: str, word: str, of_tool: Mapping[str, str]) -> str | None:
        return self._meanings.word(field, word) or of_tool.get(vocabulary.squeezed(word))

    def _priority(self, line: int, row: Record) -> None:
        if "priority" not in row:
            if self._tool.ranks_by_label:
                row["priority"] = vocabulary.priority_in_labels(row["labels"])
            return
        word = row["priority"]
        row["priority"] = vocabulary.priority(self._meanings.word("priority", word) or word)
        if row["priority"] is not None:
            return
        if vocabulary.is_rank(word):
            raise InvalidInput(
                f"{quoted(word)} is not a priority from 0 (most urgent) to 4",
                f"Say what each number means, as in --map {quoted(f'{word}=priority:4')}.",
            )
        row["metadata"]["original_priority"] = word
        self._collector.tally(
            line,
            f"read the unknown priority {quoted(word)} as 2; {_advice(word, 'priority:1')}",
        )

    def _type(self, row: Record) -> None:
        if word := row.get("issue_type"):
            known = self._known("issue_type", word, self._types) or vocabulary.issue_type(word)
            row["issue_type"] = known or "-".join(word.split())
        if self._tool.ranks_by_label and row.get("issue_type", "task") == "task":
            row["issue_type"] = vocabulary.type_in_labels(row["labels"])

    def _status(self, line: int, row: Record, category: str | None, is_done: bool) -> None:
        word = row.pop("status", "")
        custom = word and as_status("_".join(word.split()))
        known = self._known("status", word, self._statuses) or vocabulary.status(word)
        known = known or (custom if custom in STATUSES else None)
        if category and (not known or (category == "closed") != (known == "closed")):
            row["status"] = category
        elif is_done and (not known or self._tool.completes_in_place):
            row["status"] = "closed"
        elif known or not word:
            row["status"] = known
        elif self._tool.has_free_statuses:
            row["status"] = "in_progress" if "started_at" in row else "open"
        else:
            row["status"] = custom
            advice = _advice(word, "status:open")
            self._collector.tally(
                line, f"kept the unknown status {quoted(custom)} (not ready); {advice}"
            )
            return
        if word and not known:
            row["metadata"]["original_status"] = word
            self._collector.tally(line, f"read the status {quoted(word)} as {row['status']}")


def _advice(word: str, meaning: str) -> str:
    return f"to change that, add --map {quoted(f'{word}={meaning}')} or the like"
