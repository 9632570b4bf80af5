"""Taking a secret out of text, and telling from two versions of a text what was taken out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

from bd.model.memory import slug
from bd.model.text import one_line

REDACTED = "[redacted]"
SHORTEST_SECRET = 6
_MOST_WORDS_COMPARED = 5000
_WORDS = r"[^\s\"'`,;()<>]+"


class Scrubber:
    """Replaces each secret, also where bd has rewrapped it, cut it short or made a key of it."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._rules: list[tuple[re.Pattern[str], str]] = []
        self._signs: list[bytes] = []
        for secret in sorted(replacements, key=len, reverse=True):
            whole = r"\s+".join(map(re.escape, secret.split()))
            line = one_line(secret, 200)
            starts = [re.escape(line[:end]) for end in range(len(line), SHORTEST_SECRET - 1, -1)]
            cut = f"|(?:{'|'.join(starts)})(?=…)" if starts else ""
            self._rules.append((re.compile(whole + cut), replacements[secret]))
            start = re.search("[a-z0-9]{1,6}", secret.lower())  # a memory's key has this too
            self._signs.append(start[0].encode() if start else b"")
        self._slugs = [it for it in map(slug, replacements) if len(it) >= SHORTEST_SECRET]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def may_be_in(self, data: bytes) -> bool:
        """A quick test of a stored file, in which YAML may have escaped or indented the secret."""
        lowered = data.lower()
        is_disguised = b"\\u" in data or b"\0" in data  # by an escape, or as UTF-16
        return is_disguised or any(sign in lowered for sign in self._signs)

    def text(self, text: str) -> str:
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement.replace("\\", r"\\"), text)
        return text

    def key(self, key: str) -> str:
        """A memory's key is made from its first words, in lower case and cut to a length."""
        for whole in self._slugs:
            words = slug(key)
            if key.startswith(words) and slug(f"{key} x") == words:  # no more would have fitted
                starts = "|".join(whole[:end] for end in range(SHORTEST_SECRET, len(whole)))
                key = re.sub(f"({starts or whole})$", "redacted", words) + key[len(words) :]
            key = key.replace(whole, "redacted")
        return self.text(key)

    def subject(self, subject: str) -> str:
        """A commit's subject may name a memory by its key."""
        return re.sub("[a-z0-9-]+", lambda word: self.key(word[0]), self.text(subject))

    def data(self, value: object) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.data(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.data(inner) for inner in value]
        clean = self.text(str(value))
        return value if clean == str(value) else clean


def replacements(old: object, new: object) -> dict[str, str]:
    """What looks like a secret that a rewrite took out of a document, with what it put there."""
    pairs: Iterable[tuple[object, object]] = ()
    if isinstance(old, str) and isinstance(new, str):
        return (_redacted_parts(old, new) or _replaced_words(old, new)) if old != new else {}
    if isinstance(old, dict) and isinstance(new, dict) and old.get("id") == new.get("id"):
        pairs = ((old[key], new.get(key)) for key in old if not re.search("(^|_)at$", key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        # Labels are sorted, so a changed one may have moved.
        gone, added = [it for it in old if it not in new], [it for it in new if it not in old]
        pairs = zip(gone, added, strict=False)
    return {word: put for pair in pairs for word, put in replacements(*pair).items()}


def edited_by_hand(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None) -> dict[str, str]:
    """Like `replacements`, for versions between which bd may have made ordinary changes too.

    Each of those sets `updated_at`, and none alters a comment.
    """
    if not (old and new):
        return {}
    found = replacements(old, new) if old.get("updated_at") == new.get("updated_at") else {}
    comments = {comment["id"]: comment for comment in new.get("comments", ())}
    for comment in old.get("comments", ()):
        found |= replacements(comment, comments.get(comment["id"]))
    return found


def _redacted_parts(old: str, new: str) -> dict[str, str]:
    """What each mark in `new` stands for, if the texts differ in nothing else."""
    head, *kept = new.split(REDACTED)
    parts, start = set(), len(head)
    for number, text in enumerate(kept, 1):
        is_last = number == len(kept)
        end = len(old) - len(text) if is_last else old.find(text, start + SHORTEST_SECRET)
        if end < start or not (old.startswith(head) and old.startswith(text, end)):
            return {}
        parts.add(old[start:end].strip())
        start = end + len(text)
    return {part: REDACTED for part in parts - {REDACTED} if len(part) >= SHORTEST_SECRET}


def _replaced_words(old: str, new: str) -> dict[str, str]:
    before, after = (re.findall(_WORDS, text)[:_MOST_WORDS_COMPARED] for text in (old, new))
    return {
        before[start]: after[first]
        for _, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes()
        if end - start == last - first == 1 and before[start] != after[first]
        # Ordinary words that a rewrite has changed must not be changed in other text.
        if len(before[start]) >= SHORTEST_SECRET and re.search(r"\d", before[start])
    }
