"""Which links in a commit message are wrong, doubtful or missing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Protocol

from bd.model import claims, commit_messages, ids
from bd.model.checks import CheckResult, check_error, check_warning
from bd.model.config import prefixes, setting
from bd.model.events import Identity
from bd.model.issue import Issue, is_live
from bd.model.text import listed, quoted
from bd.model.values import Record


class Issues(Protocol):
    """What the rules need to know of a ledger."""

    config: Record

    def find(self, word: str) -> Issue | None: ...

    def is_unreadable(self, word: str) -> bool: ...

    def completion(self, word: str) -> str | None:
        """The id that a command would take `word` to be short for."""

    def has_ids_of(self, prefix: str, length: int) -> bool:
        """Whether some id has this prefix and then this many characters."""

    def is_folder(self, name: str) -> bool:
        """Whether the code has a folder of this name, at any depth."""


class Message:
    """A commit message, read against a ledger."""

    def __init__(self, text: str, issues: Issues, *, is_merge: bool = False) -> None:
        self._text = text
        self._issues = issues
        self._kinds = commit_messages.citations(text)
        self.is_automatic = is_merge or commit_messages.is_automatic(text)
        if self.is_automatic:  # its subject only quotes another commit's
            trailers = commit_messages.TRAILERS
            self._kinds = {word: kind for word, kind in self._kinds.items() if kind in trailers}
        self._found = {word: issues.find(word) for word in self._kinds}

    def linked(self, *, mentions: bool = True) -> list[Issue]:
        by_id = {
            issue["id"]: issue
            for word, issue in self._found.items()
            if issue and issue["status"] != "deleted"
            if mentions or self._kinds[word] != commit_messages.MENTION
        }
        return list(by_id.values())

    def faults_at_commit(self, who: Identity, now: int) -> list[CheckResult]:
        """For a commit that `who` is making now."""
        faults = self._lasting_faults(may_demand=True)
        if self.is_automatic:
            return faults
        linked = self.linked()
        faults += self._failed_closes()
        if self._demands_claim() and not any(claims.may_commit(issue, who) for issue in linked):
            held = linked[0].get("claim")
            standing = claims.held_in_words(held, now) if held else "nobody holds it"
            message = f"This ledger requires you to hold {_any_of(linked)}, and {standing}"
            return [*faults, check_error("not_held", message, f"Run `bd claim {linked[0]['id']}`.")]
        for issue in self.linked(mentions=False):
            name, hint = issue["id"], "Check that it is the issue you mean."
            if issue["status"] == "closed":
                faults.append(check_warning("closed_issue", f"{name} is already closed", hint))
            elif "claim" in issue and not claims.may_commit(issue, who):
                message = f"{name} is not yours: {claims.held_in_words(issue['claim'], now)}"
                faults.append(check_warning("held_by_other", message, hint))
        return faults

    def faults_afterwards(self, *, predates_ledger: bool) -> list[CheckResult]:
        """For a commit that exists. Its actor is not known, so any claim of the issue counts."""
        faults = self._lasting_faults(may_demand=not predates_ledger)
        linked = self.linked()
        is_exempt = predates_ledger or self.is_automatic or not self._demands_claim()
        if not is_exempt and not any(map(_was_worked_on, linked)):
            message = f"This ledger requires a claim, and nobody has claimed {_any_of(linked)}"
            faults.append(check_error("not_held", message, f"Run `bd claim {linked[0]['id']}`."))
        return faults

    def _failed_closes(self) -> Iterator[CheckResult]:
        closed = {
            word.lower() for word, kind in self._kinds.items() if kind == commit_messages.CLOSES
        }
        for word, phrase in commit_messages.closing_phrases(self._text).items():
            issue = self._found.get(word)
            if issue and is_live(issue) and word.lower() not in closed:
                hint = f"To close it, write `Closes: {issue['id']}` on a line of its own."
                yield check_warning("does_not_close", f"{quoted(phrase)} closes nothing", hint)

    def _demands_claim(self) -> bool:
        return bool(setting(self._issues.config, "links.require_claim") and self.linked())

    def _lasting_faults(self, *, may_demand: bool) -> list[CheckResult]:
        faults = list(self._wrong_links())
        is_demanded = may_demand and setting(self._issues.config, "links.require")
        is_excused = self.is_automatic or any(found["level"] == "error" for found in faults)
        is_linked = self.linked() or any(map(self._issues.is_unreadable, self._kinds))
        if is_demanded and not is_excused and not is_linked:
            message = "The message links no issue, and this ledger requires one"
            hint = "Add the line `Refs: ID`. `bd status` shows what you hold."
            faults.append(check_error("unlinked", message, hint))
        return faults

    def _wrong_links(self) -> Iterator[CheckResult]:
        for word, issue in self._found.items():
            if self._kinds[word] == commit_messages.MENTION or self._issues.is_unreadable(word):
                continue
            if issue and issue["status"] == "deleted":
                hint = f"Link another issue, or run `bd reopen {issue['id']}`."
                yield check_error("deleted_issue", f"{issue['id']} is deleted", hint)
            elif issue is None and self._looks_like_id(word):
                whole = self._issues.completion(word)
                hint = "Check it with `bd search WORDS`, or run `bd sync` if it is new."
                hint = f"Write the whole id, {whole}" if whole else hint
                yield check_error("unknown_issue", f"No issue has the id {word}", hint)
            elif (
                issue is None
                and self._kinds[word] != commit_messages.SUBJECT
                and not word.isdecimal()
            ):
                whole = self._issues.completion(word)
                if whole and ids.tail(whole).lower() == word.lower():
                    yield check_warning(
                        "short_id", f"{word} is no link", f"Write the whole id, {whole}"
                    )

    def _looks_like_id(self, word: str) -> bool:
        prefix, _, tail = word.lower().rpartition("-")
        match = re.fullmatch(r"([a-z0-9]+)(\.\d+)*", tail)
        if not match or prefix not in map(str.lower, prefixes(self._issues.config)):
            return False
        has_digit, length = not match[1].isalpha(), len(match[1])
        if self._kinds[word] != commit_messages.SUBJECT:
            # `Fixes: web-server hangs` is prose, even where the prefix is `web`.
            return has_digit or bool(re.search(rf"(?m){re.escape(word)}\s*(,|$)", self._text))
        # `web-ui:` and `(web-v2)` in a subject are prose too, and `fix(web-e2e):` names a package.
        return (
            has_digit
            and (length == ids.RANDOM_LENGTH or self._issues.has_ids_of(prefix, length))
            and not any(map(self._issues.is_folder, (word, tail)))
        )


def _was_worked_on(issue: Issue) -> bool:
    return "claim_token" in issue or "started_at" in issue or issue["status"] == "in_review"


def _any_of(issues: list[Issue]) -> str:
    return ("one of " if len(issues) > 1 else "") + listed([issue["id"] for issue in issues])
