"""Well-known kinds of credential, which no write may bring into the ledger.

The ledger is pushed by every claim, and its history keeps whatever it has once held.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bd.errors import Refused
from bd.model.text import listed
from bd.model.values import Document

# On a credential's line, this word says that it is an example.
EXAMPLE_MARK = "not-a-secret"
MARK_THE_LINE = f"write {EXAMPLE_MARK} on its line"


class _Kind(NamedTuple):
    name: str
    starts: tuple[str, ...]  # plain text, so that most texts need no regular expression
    rest: str


_AWS_SECRET = r"[\"' :=]+[\w/+]{40}(?![\w/+])"
# The header alone is only a mention. A line of base64 must follow, which a path or a hash is not.
_KEY_LINE = r"(?=[a-z0-9/+]{0,48}[A-Z])[A-Za-z0-9/+]{48,}"
_UP_TO_END = r"(?:(?:[^-]|-(?!----))*+-----END)?"
_PRIVATE_KEY = r"[A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]{0,300}?" + _KEY_LINE + _UP_TO_END
_KINDS = (
    _Kind("a GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z0-9]{36,}"),
    _Kind("a GitHub token", ("github_pat_",), r"\w{50,}"),
    _Kind("a GitLab token", ("glpat-", "gldt-", "glrt-", "glptt-", "gloas-"), r"[\w-]{20,}"),
    _Kind("a Gitea token", ("gto_",), r"[a-z0-9]{50,}"),
    _Kind("an Atlassian or Bitbucket token", ("ATATT3", "ATCTT3", "ATBB"), r"[\w=-]{28,}"),
    _Kind("an Anthropic key", ("sk-ant-",), r"[\w-]{30,}"),
    _Kind("an OpenAI key", ("sk-proj-", "sk-svcacct-", "sk-admin-"), r"[\w-]{30,}"),
    _Kind("a model's key", ("sk-or-v1-", "sk-", "gsk_", "xai-", "pplx-"), r"[A-Za-z0-9]{32,}"),
    _Kind("a Hugging Face token", ("hf_",), r"[A-Za-z0-9]{34,}"),
    _Kind("a Google key", ("AIza",), r"[\w-]{35,}"),
    _Kind("a Google token", ("GOCSPX-", "ya29."), r"[\w-]{28,}"),
    _Kind("an AWS key", ("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"),
    _Kind("an AWS key", ("ACCESS_KEY", "access_key", "AccessKey"), _AWS_SECRET),
    _Kind("an Azure key", ("AccountKey=", "SharedAccessKey="), r"[\w/+]{43,}="),
    _Kind("a DigitalOcean token", ("dop_v1_", "doo_v1_"), r"[0-9a-f]{64}"),
    _Kind("a Slack token", ("xoxb-", "xoxp-", "xoxa-", "xapp-"), r"\d[\w-]{20,}"),
    _Kind("a Stripe key", ("sk_live_", "rk_live_"), r"[A-Za-z0-9]{20,}"),
    _Kind("an npm or PyPI token", ("npm_", "pypi-AgE"), r"[A-Za-z0-9]{36}[\w-]*"),
    _Kind("a private key", ("-----BEGIN ",), _PRIVATE_KEY),
)
# A credential begins a word. It may follow an escape such as \n, \u003d or %3D, or a log's colour.
_WORD_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=Secret)"
    r"|(?<=\\[nrt])|(?<=\\u00\w\w)|(?<=%[0-9A-Fa-f]{2})|(?<=[\d\[]m))"
)
_PLACEHOLDER = r"(?i)example|x{8,}|0{16,}"
# A short word in one case, as in a branch's name or in your-key-goes-here.
_WORD = r"[a-z\d]{0,15}|[A-Z\d]{0,15}"


class _Found(NamedTuple):
    kind: str
    text: str
    is_example: bool


def refuse_new(
    changes: Mapping[str, tuple[Document | None, Document | None]], way_out: str = MARK_THE_LINE
) -> None:
    """Refuse if any document, given by name as (before, after), gains a credential."""
    places = [
        f"{it.kind} in the {masked(field)} of {name if before else _unsaved_name(name, after)}"
        for name, (before, after) in changes.items()
        if after and any(_found_in(_text_of(after)))
        for field, value in after.items()
        for it in _found_in(_text_of({field: value}))
        if not (it.is_example or it.text in _text_of(before))
    ]
    if places:
        raise Refused(
            f"Nothing was saved, because this holds {listed(list(dict.fromkeys(places)))}",
            "Take it out: all who can read the repository can read the ledger. "
            f"If it is only an example, {way_out}.",
            code="credential",
        )


def holds_any(text: str) -> bool:
    return any(not found.is_example for found in _found_in(text))


def masked(text: str) -> str:
    """`text` without its credentials. For what bd records unasked, and so must not refuse."""
    for found in list(_found_in(text)):
        text = text.replace(found.text, f"[{found.kind}]")
    return text


def _unsaved_name(name: str, document: Document) -> str:
    """A new issue's id means nothing to its author yet, and a new memory's key repeats its text."""
    if "title" in document:
        return f'"{masked(document["title"])[:40]}"'
    return "the memory" if "key" in document else name


def _found_in(text: str) -> Iterator[_Found]:
    for name, starts, rest in _KINDS:
        for start in filter(text.__contains__, starts):
            pattern = re.compile(_WORD_START + re.escape(start) + rest)
            for match in pattern.finditer(text):
                end = text.find("\n", match.start())
                line = text[text.rfind("\n", 0, match.start()) + 1 : None if end < 0 else end]
                is_example = EXAMPLE_MARK in line or _is_made_up(match[0], pattern)
                yield _Found(name, match[0], is_example)


def _is_made_up(found: str, pattern: re.Pattern[str]) -> bool:
    """Whether it is only words, or is no whole credential without its placeholders."""
    is_words = all(re.fullmatch(_WORD, it) for it in re.split("[-_]", found))
    return is_words or not pattern.match(re.sub(_PLACEHOLDER, "*", found))


def _text_of(value: object) -> str:
    """All the text in a stored value, each piece on lines of its own."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return "\n".join([f"{key}: {_text_of(inner)}" for key, inner in value.items()])
    return "\n".join(map(_text_of, value)) if isinstance(value, list) else ""
