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
            start = re.match(r"(?a)\W*(\w{0,6})", secret)
            self._signs.append(start[1].lower().encode() if start else b"")
        self._slugs = [it for it in map(slug, replacements) if len(it) >= SHORTEST_SECRET]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def may_be_in(self, data: bytes) -> bool:
        """A quick test of a stored file, in which YAML may have escaped or indented the secret."""
        lowered = data.lower()
        return b"\\u" in data or any(sign in lowered for sign in self._signs)

    def text(self, text: str) -> str:
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement.replace("\\", r"\\"), text)
        return text

    def key(self, key: str) -> str:
        """A memory's key is made from its first words, in lower case and cut to a length."""
        for whole in self._slugs:
            ends = range(len(whole), SHORTEST_SECRET - 1, -1)
            starts = "|".join(re.escape(whole[:end]) for end in ends)
            key = re.sub(f"{re.escape(whole)}|(?:{starts})$", "redacted", key)
        return self.text(key)

    def data(self, value: object) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.data(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.data(inner) for inner in value]
        return self.text(value) if isinstance(value, str) else value


def replacements(old: object, new: object) -> dict[str, str]:
    """What looks like a secret that a rewrite took out of a document, with what it put there."""
    pairs: Iterable[tuple[object, object]] = ()
    if isinstance(old, str) and isinstance(new, str):
        return _replaced_words(old, new) if old != new else {}
    if isinstance(old, dict) and isinstance(new, dict) and old.get("id") == new.get("id"):
        pairs = ((old[key], new.get(key)) for key in old if not re.search("(^|_)at$", key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = zip(old, new, strict=True)
    return {word: put for pair in pairs for word, put in replacements(*pair).items()}


def _replaced_words(old: str, new: str) -> dict[str, str]:
    before, after = (re.findall(_WORDS, text)[:_MOST_WORDS_COMPARED] for text in (old, new))
    found: dict[str, str] = {}
    for tag, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "replace" and last - first == 1:
            found.update([_differing_part(" ".join(before[start:end]), after[first])])
    # Ordinary words that a rewrite has changed must not be changed in other text.
    return {
        word: put
        for word, put in found.items()
        if len(word) >= SHORTEST_SECRET and (put == REDACTED or re.fullmatch(r"\S*\d\S*", word))
    }


def _differing_part(old: str, new: str) -> tuple[str, str]:
    """Of `KEY=secret.` and `KEY=[redacted].`, the secret and its replacement."""
    head, mark, tail = new.partition(REDACTED)
    if mark and old.startswith(head) and old.endswith(tail):
        return old[len(head) : len(old) - len(tail)], REDACTED
    return old, new
