"""What a commit message says about issues."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, NotRequired, TypedDict

from bd.model.issue import Stamp

# The ways to name an issue, from the weakest to the strongest.
MENTION, SUBJECT, REFS, CLOSES = KINDS = ("mention", "subject", "refs", "closes")
TRAILERS = (REFS, CLOSES)

_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
# A squash indents the messages that it joins, so a trailer may be indented and need not come last.
_TRAILER = r"(?im)^[ \t]*(refs|closes|fixes)[ \t]*:(.*)$"
_SUBJECT_LIST = r"\(([^()]*)\)|\[([^\[\]]*)\]|^([^:()\[\]]*):"
# Forges close an issue on these verbs. `Fix` is left out: many subjects that begin with it are not
# meant to close anything.
_CLOSING_VERBS = ("close", "closes", "closed", "fixes", "fixed", "resolve", "resolves", "resolved")
# GitHub's `Closes #12`. It counts only for an issue that was imported from GitHub.
_NUMBERS = (
    r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs)(?::|:? +)(#[0-9]{1,9})(?![\w-]|\.\w)"
)
_QUOTING_LINE = r'(?m)^\W*((Revert|Reapply) "|(fixup|squash|amend)! ).*'
REVERT_WORDS = "This reverts commit "
_REVERT = rf"(?m)^[ \t]*{REVERT_WORDS}([0-9a-f]{{7,64}})\b"

# Words on which bd, git or a forge would act.
_ACTING_LINE = rf"(?i)^\s*((refs|closes|fixes|skip-checks|[\w-]+-by)\s*:|{REVERT_WORDS}|---+\s*$)"
_ACTING_TITLE = r"(?i)^(?:(refs|closes|fixes)\s*:|(fixup|squash|amend)!)"
_SKIPPING_CI = r"(?i)\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]"
_CLOSING_ON_FORGES = (
    r"(?i)\b((?:clos|fix|resolv|implement)(?:e|e?s|ed|ing)?|refs):?\s*(?:issues?\s+)?"
    r"(?=[\w./-]*#\d|GH-\d|https?://)"
)

_SCISSORS = " ------------------------ >8 ------------------------"
_AUTOMATIC_MARKS = "#;@!$%^&|:"


class Commit(NamedTuple):
    sha: str
    parents: list[str]
    author: str
    seconds: int  # when it was committed
    message: str

    @property
    def subject(self) -> str:
        return subject_of(self.message)


class CommitRow(TypedDict):
    commit: str
    subject: str
    author: str
    at: Stamp
    link: str
    tag: NotRequired[str]  # the first tag that holds the commit
    branch: NotRequired[str]  # a branch that holds the commit, if no tag does


def subject_of(message: str) -> str:
    """The first paragraph on one line, as git gives it."""
    return " ".join(re.split(r"\n\s*\n", message.strip(), maxsplit=1)[0].split())


def citations(message: str) -> dict[str, str]:
    """Each word that may be an id or a `#12`, as written, with the strongest way it is named."""
    hyphenated = " ".join([word for word in message.split() if "-" in word])
    found = dict.fromkeys((w for w in re.findall(_WORD, hyphenated) if "-" in w), MENTION)
    for groups in re.findall(_SUBJECT_LIST, subject_of(message)):
        found |= dict.fromkeys(_leading_names("".join(groups)), SUBJECT)
    for key, value in re.findall(_TRAILER, message):
        for word in _leading_names(value):
            is_closing = key.lower() != REFS or found.get(word) == CLOSES
            found[word] = CLOSES if is_closing else REFS
    own_words = re.sub(_QUOTING_LINE, "", message) if "#" in message else ""
    for verb, number in re.findall(_NUMBERS, own_words) if own_words else ():
        found[number] = REFS if verb.lower() == REFS and found.get(number) != CLOSES else CLOSES
    return found


def kinds_by_key(message: str) -> dict[str, str]:
    """`citations`, with each id in lower case."""
    weakest_first = sorted(citations(message).items(), key=lambda item: KINDS.index(item[1]))
    return {word.lower(): kind for word, kind in weakest_first}


def is_link(key: str, kind: str, subject: str) -> bool:
    """Whether a commit is work on the issue. A mention in the body may be an aside."""
    return kind != MENTION or key in kinds_by_key(subject)


def closing_phrases(message: str) -> dict[str, str]:
    """Each word that follows `Closes`, `Resolves:` or the like, and the phrase that they make."""
    return {
        name.strip("\"'`<>()[].!,;:#"): f"{verb} {name}"
        for verb, name in pairwise(message.split())
        if verb.lstrip("([").rstrip(":").lower() in _CLOSING_VERBS
    }


def for_job(title: str, summary: str, issue_id: str) -> str:
    """The message with which bd commits an agent's work. It closes no issue, anywhere."""
    lines = (line for line in summary.splitlines() if not re.search(_ACTING_LINE, line))
    subject = re.sub(_ACTING_TITLE, r"\1\2", title)
    text = "\n\n".join(filter(None, [subject, "\n".join(lines).strip()]))
    inert = re.sub(_CLOSING_ON_FORGES, r"\1 what is in ", re.sub(_SKIPPING_CI, r"(\1)", text))
    return f"{inert}\n\nRefs: {issue_id}\n"


def reverted_shas(message: str) -> list[str]:
    return re.findall(_REVERT, message) if REVERT_WORDS in message else []


def is_automatic(message: str) -> bool:
    """Whether git wrote the subject, for a revert or an autosquash. Merges are told by parents."""
    subject = subject_of(message)
    return subject.startswith(("fixup! ", "squash! ", "amend! ")) or bool(reverted_shas(message))


def is_ledger_change(message: str) -> bool:
    """Whether bd made the commit, as on a copy of the ledger branch under another name."""
    return "\n[skip ci]\n\nActor: " in message and "\nOperation: " in message


def _leading_names(text: str) -> Iterator[str]:
    """The ids in a list such as `bd-a, #12 and bd-b`, up to where prose begins."""
    words = [word.strip("\"'`<>()[].!") for word in re.split(r"[\s,;]+", text) if word]
    for word in words:
        if len(words) > 1 and word.isalpha():
            if word.lower() != "and":
                return
        elif re.fullmatch(_WORD, word):
            yield word


def kept_text(draft: str, *, mark: str, cleanup: str, is_edited: bool) -> str:
    """`draft` without the diff of `commit -v`, and without comments if git strips them.

    `mark` and `cleanup` are core.commentChar and commit.cleanup.
    """
    lines = draft.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    cut = next((at for at, line in enumerate(lines) if line.endswith(_SCISSORS)), None)
    if mark.lower() == "auto":
        last = next(filter(None, reversed(lines)), "#") if cut is None else lines[cut]
        mark = last[0] if last[0] in _AUTOMATIC_MARKS else "#"
    if mark + _SCISSORS in lines:
        lines = lines[: lines.index(mark + _SCISSORS)]
    # A mark alone on its line is git's own template, whatever the editor is said to be.
    if cleanup == "strip" or (cleanup == "default" and (is_edited or mark in lines)):
        lines = [line for line in lines if not line.startswith(mark)]
    return "\n".join(lines)
