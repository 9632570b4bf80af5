"""What the columns and words of one CSV file mean, by its tool and by the user's `--map`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from bd.errors import InvalidDocument, InvalidInput, UsageError
from bd.formats.interchange import tools, vocabulary
from bd.model.fields import FIELD_SYNONYMS
from bd.model.readers import as_priority, as_status, as_type
from bd.model.text import listed, quoted

# Jira repeats a column for each value.
_REPEATABLE = ("labels", "blocked_by", "blocks", "comments", "archived", "outline")
# Roles that fill the same field as another. One column fills a field.
_FILLS = {
    "assignees": "assignee",
    "estimated_hours": "estimated_minutes",
    "estimated_seconds": "estimated_minutes",
}
_WORD_READERS = {"status": as_status, "priority": as_priority, "issue_type": as_type}


def _ranked(headings: Mapping[str, str], first: int = 0) -> dict[str, tuple[int, str]]:
    pairs = ((name, role) for role, names in headings.items() for name in names.split())
    return {name: (rank, role) for rank, (name, role) in enumerate(pairs, first)}


_COMMON = _ranked(tools.HEADINGS)
_BY_TOOL = {tool.name: _ranked(tool.headings, len(_COMMON)) for tool in tools.TOOLS}
_LAST_RANK = 2 * len(_COMMON)


def key_of(text: str) -> str:
    """A heading or a word as the tables spell it. Redmine's `#` has no letters."""
    return vocabulary.squeezed(text) or text.strip()


def tool_of(headings: Iterable[str]) -> tools.Tool:
    keys = set(map(key_of, headings))
    matching = (it for it in tools.TOOLS if any(set(sign.split()) <= keys for sign in it.signs))
    return next(matching, tools.ANY_TOOL)


class Meanings:
    """`given` maps a heading to a field, or a word to `status:NAME`, `priority:N`, `type:NAME`."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._headings: dict[str, str] = {}
        self._roles: dict[str, str | None] = {}
        self._words: dict[tuple[str, str], str] = {}
        for name, meaning in given.items():
            field, colon, word = meaning.partition(":")
            role = _role_named(field, tuple(_WORD_READERS if colon else tools.HEADINGS))
            if colon:
                self._words[role, key_of(name)] = _checked_word(role, word, name)
            else:
                self._headings[key_of(name)] = name
                self._roles[key_of(name)] = None if role == "metadata" else role

    def word(self, field: str, text: str) -> str | None:
        return self._words.get((field, key_of(text))) if self._words else None

    def roles(self, headings: list[str]) -> list[str | None]:
        """Each column's role. One without a role goes to metadata."""
        roles: list[str | None] = [None] * len(headings)
        filled = set()
        for _, place, role in self.choices(headings):
            field = _FILLS.get(role, role)
            if roles[place] is None and (role in _REPEATABLE or field not in filled):
                roles[place] = role
                filled.add(field)
        return roles

    def choices(self, headings: list[str]) -> list[tuple[int, int, str]]:
        """(rank, column, role) for every role that a column could have, the likeliest first."""
        of_tool = _BY_TOOL.get(tool_of(headings).name, {})
        found = []
        for place, key in enumerate(map(key_of, headings)):
            if key in self._roles:
                found += [(-1, place, role) for role in [self._roles[key]] if role]
                continue
            if key in of_tool:
                found.append((of_tool[key][0], place, of_tool[key][1]))
            if common := _COMMON.get(key.removesuffix("utc")):
                found.append((_LAST_RANK if key in of_tool else common[0], place, common[1]))
        return sorted(found)

    def check_present(self, headings: list[str], line: int) -> None:
        keys = set(map(key_of, headings))
        for key, name in self._headings.items():
            if key not in keys:
                raise InvalidDocument(
                    f"--map names {quoted(name)}, and there is no such column",
                    f"The headings are {listed([quoted(it) for it in headings], 20)}.",
                    line=line,
                )


def _role_named(name: str, roles: tuple[str, ...]) -> str:
    spelled = "_".join(name.lower().replace("-", " ").split())
    role = FIELD_SYNONYMS.get(spelled, spelled)
    if role not in roles:
        raise UsageError(f"--map cannot map to {quoted(name)}", f"Use one of: {', '.join(roles)}.")
    return role


def _checked_word(field: str, word: str, name: str) -> str:
    try:
        return str(_WORD_READERS[field](word))
    except InvalidInput as error:
        raise UsageError(f"--map of {quoted(name)}: {error.message}", error.hint) from None
