"""Peers: other repositories' ledgers, for whose issues ours may wait.

The list is in the ledger, where anyone who can push may change it. So every address is checked
when it is used, and not only when it is added.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from bd.errors import AmbiguousId, InvalidInput
from bd.model import addresses, claims, times
from bd.model.addresses import Address
from bd.model.config import PEERS
from bd.model.edges import EXTERNAL
from bd.model.issue import DEFAULT_PRIORITY, Issue, OwnFields, PeerNews, as_issue
from bd.model.text import listed, one_line, quoted
from bd.model.values import Record

MOST_PEERS = 50
UNKNOWN = "unknown"  # the status of a peer's issue of which this clone has no news
LEAVES_HOST = "it leads out of the remote's host"

_NAME = r"[a-z0-9][a-z0-9._-]{0,59}"
_ADDRESS = r"[\w./~][\w./~:@+ -]{0,499}(#\w[\w./-]{0,99})?"
_SCHEMES = ("", "file", "git", "http", "https", "ssh")


class Peer(NamedTuple):
    name: str
    written: str  # its address, as the ledger has it
    address: Address | None  # None if bd must not use it
    branch: str


def declared(config: Record) -> dict[str, str]:
    """Each peer's address, by its name."""
    start = f"{PEERS}."
    names = sorted(key.removeprefix(start) for key in config if key.startswith(start))
    return {name: str(config[start + name]) for name in names if re.fullmatch(_NAME, name)}


def located(name: str, written: str, base: Address) -> Peer:
    url, _, branch = written.partition("#")
    address = addresses.resolve(url, base) if fault_of(written) is None else None
    return Peer(name, written, address, branch or "ledger")


def check(name: str, written: str, base: Address, others: Collection[str]) -> None:
    if not re.fullmatch(_NAME, name):
        raise InvalidInput(
            f"{quoted(name)} cannot name a peer", "Use small letters, digits and hyphens: api."
        )
    if name not in others and len(others) >= MOST_PEERS:
        raise InvalidInput(f"A ledger can have {MOST_PEERS} peers", "Remove one first.")
    if located(name, written, base).address is None:
        raise InvalidInput(
            f"That address cannot be a peer's: {fault_of(written) or LEAVES_HOST}",
            "Give one as for `git clone`, or relative to the remote's, as in ../api.git. "
            "Git's credential helper supplies any password.",
        )


def fault_of(written: str) -> str | None:
    address = addresses.parse(written.partition("#")[0])
    if ":" in address.user or (address.user and address.scheme != "ssh") or "?" in written:
        return "it may hold a credential, and the ledger is shared"
    is_plain = re.fullmatch(_ADDRESS, written) and "::" not in written
    is_option = any(part.startswith("-") for part in (address.user, address.host, address.path))
    if not is_plain or is_option or address.scheme not in _SCHEMES:
        return "it is no path, and no plain SSH, HTTP or git URL"
    if not (address.start or address.path.startswith("/") or addresses.is_relative(written)):
        return "a relative one begins with ../"
    return None


def external(name: str, issue_id: str) -> str:
    """How an edge names a peer's issue."""
    return f"{EXTERNAL}{name}:{issue_id}"


def split_external(target: str) -> tuple[str, str]:
    """The peer's name and the issue's id."""
    name, _, issue_id = target[len(EXTERNAL) :].partition(":")
    return name.lower(), issue_id


def only_target(reference: str, found: list[str]) -> str | None:
    """The target that a typed id means, given those that peers have for it."""
    if reference.startswith(EXTERNAL):
        return reference
    if len(found) > 1:
        raise AmbiguousId(f"Several peers have {quoted(reference)}", f"Name one: {listed(found)}.")
    return found[0] if found else None


def stand_in(
    name: str, issue_id: str, found: Issue | None, fetched_at: str | None, now: int
) -> Issue:
    """A peer's issue as it appears among ours: enough to say why something waits."""
    unknown = {
        "title": issue_id,
        "status": UNKNOWN,
        "priority": DEFAULT_PRIORITY,
        "issue_type": "task",
        **dict.fromkeys(("created_at", "updated_at"), times.UNKNOWN_STAMP),
    }
    known = {key: it for key, it in (found or {}).items() if key in (*unknown, "assignee", "claim")}
    news = news_of(name, found["id"] if found else issue_id, found, fetched_at, now)
    return as_issue({"id": external(name, news["id"]), **unknown, **known, "peer": news})


def news_of(
    name: str, issue_id: str, found: OwnFields | None, fetched_at: str | None, now: int
) -> PeerNews:
    if fetched_at is None:
        words = f"in an unknown state, since this clone has not fetched {name}"
    else:
        state = one_line(found["status"]) if found else "not found"
        holder = (
            f", held by {claims.holder_name(found['claim'])}" if found and "claim" in found else ""
        )
        age = times.spoken(max(now - times.to_instant(fetched_at), 0))
        words = f"{state} in {name}{holder}, as of {age} ago"
    return {"name": name, "id": issue_id, "fetched_at": fetched_at, "news": words}
