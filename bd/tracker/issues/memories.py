"""Standing notes that the whole team, and every agent it primes, should know."""

from __future__ import annotations

from bd.errors import InvalidInput, NotFound
from bd.formats.layout import memory_path
from bd.model.memory import slug
from bd.model.text import folded, quoted
from bd.model.values import Record, as_key, content_hash
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase


class Memories(TrackerBase):
    def remember(self, text: str, *, key: str | None = None) -> Record:
        """Keep a memory under `key`, or under its first words: `{key, value, action}`."""

        if not text.strip():
            raise InvalidInput("A memory cannot be empty", "Give its text.")
        if key == "schema_version":
            raise InvalidInput(
                "The key schema_version is taken by bd's JSON output",
                "Use another, such as schema-version.",
            )

        def operation(tx: Transaction) -> Record:
            name = as_key(key or slug(text))
            old = tx.document(memory_path(name))
            if old and not key and old["value"] != text:
                # Another note begins with the same words. Only its key may replace it.
                name = f"{name}-{content_hash(text)[:6]}"
                old = tx.document(memory_path(name))
            tx.put(memory_path(name), {**(old or {}), "key": name, "value": text})
            tx.subject = f"remember {name}"
            return {"key": name, "value": text, "action": "updated" if old else "remembered"}

        return self._write(operation).value

    def memories(self, query: str = "") -> dict[str, str]:
        """Each memory by its key, or only those whose key or text holds `query`."""
        return {
            memory["key"]: memory["value"]
            for memory in self._read(lambda view: list(view.documents("memory")))
            if folded(query) in folded(f"{memory['key']}\n{memory['value']}")
        }

    def recall(self, key: str) -> Record:
        """One memory: `{key, value, found}`."""
        value = self.memories().get(key)
        return {"key": key, "value": value or "", "found": value is not None}

    def forget(self, key: str) -> Record:
        """Remove a memory."""

        path = memory_path(as_key(key))

        def operation(tx: Transaction) -> None:
            if tx.document(path) is None:
                raise NotFound(f"No memory has the key {quoted(key)}", "Run `bd memories`.")
            tx.put_checked(path, None)
            tx.subject = f"forget {key}"

        self._write(operation)
        return {"key": key, "deleted": True}
