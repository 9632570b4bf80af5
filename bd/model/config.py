"""The settings that a ledger shares among its clones."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bd.errors import InvalidInput, StorageError
from bd.model import ids, times, values
from bd.model.issue import BEADS_STATUSES, PLUMBING_TYPES, STATUSES, TYPES
from bd.model.readers import as_conflicts, as_names, read_fields
from bd.model.text import quoted
from bd.model.values import Record, as_flag

# All formats have the same files. A higher number keeps out releases that would do harm there.
FORMAT = 3
# `bd redact` has rewritten the history. A bd that cannot follow that would restore the secret.
REDACTED_FORMAT = 2

_READABLE = tuple(map(str, range(FORMAT + 1)))
NO_PAUSE = "0s"
VIEWS = "views"  # the section in which each key is the name of a view
PEERS = "peers"  # and of a peer


class Setting(NamedTuple):
    default: Any
    read: Callable[[Any], Any]
    meaning: str


def _as_duration(value: object) -> str:
    text = values.as_text(value).strip()
    times.parse_duration(text)
    return text


def _as_duration_or_never(value: object) -> str:
    return "never" if str(value).strip().lower() == "never" else _as_duration(value)


def _as_pause(value: object) -> str:
    return NO_PAUSE if str(value).strip() in ("0", NO_PAUSE) else _as_duration(value)


SETTINGS = {
    "prefix": Setting("bd", lambda v: ids.check_prefix(values.as_text(v)), "Prefix of new ids"),
    "other_prefixes": Setting([], as_names, "More prefixes that belong to this ledger"),
    "claims.lease": Setting("24h", _as_duration, "How long a claim lasts unless renewed"),
    "claims.max_attempts": Setting(
        3, values.as_count, "Failed attempts after which an issue is escalated, or 0 for no limit"
    ),
    "claims.retry_after": Setting(
        "30s", _as_pause, "How long `next` leaves an issue after its first failure; it then doubles"
    ),
    "next.lift_after": Setting(
        "7d",
        _as_duration_or_never,
        "How long an issue waits before `next` ranks it one priority higher, or never",
    ),
    "jobs.follow_ups": Setting(
        0, values.as_count, "Generations of issues filed by jobs that may start without approval"
    ),
    "close.require_reason": Setting(False, as_flag, "Refuse a close without a reason"),
    "status.custom": Setting([], as_names, "More statuses"),
    "types.custom": Setting([], as_names, "More issue types"),
    "links.require": Setting(False, as_flag, "Every code commit must link an issue"),
    "links.require_claim": Setting(False, as_flag, "The committer must hold the linked issue"),
    "gates.all": Setting(False, as_flag, "Every issue needs an approved plan"),
    "gates.forbid_self": Setting(False, as_flag, "Refuse `approve --self`"),
}
_READERS = {
    "format": values.as_count,
    **{key: setting.read for key, setting in SETTINGS.items()},
    "conflicts": as_conflicts,
}


def normalize_config(raw: object) -> Record:
    """A checked copy of config.yaml, with nested sections folded into dotted keys."""
    mapping = dict(values.as_mapping(raw))
    _check_format(mapping.get("format"))
    for section in {VIEWS, PEERS, *(key.partition(".")[0] for key in SETTINGS if "." in key)}:
        if isinstance(mapping.get(section), dict):
            mapping |= {f"{section}.{key}": value for key, value in mapping.pop(section).items()}
    return read_fields(mapping, _READERS, ("format", "prefix"), 1)


def setting(config: Record, key: str) -> Any:
    """The value in force: the ledger's, or else the default."""
    return config.get(key, SETTINGS[key].default if key in SETTINGS else None)


def prefixes(config: Record) -> list[str]:
    return [setting(config, "prefix"), *setting(config, "other_prefixes")]


def _check_format(version: object) -> None:
    if version is not None and str(version).isdecimal() and str(version) not in _READABLE:
        raise StorageError(
            f"This ledger has format {version}, and this bd reads up to format {FORMAT}",
            "Upgrade the bd-ledger package.",
            code="format_too_new",
        )


def known_statuses(config: Record) -> list[str]:
    return [*STATUSES, *BEADS_STATUSES, *map(str.lower, setting(config, "status.custom"))]


def known_types(config: Record) -> list[str]:
    return [*TYPES, *PLUMBING_TYPES, *map(str.lower, setting(config, "types.custom"))]


def unknown_word(field: str, word: str) -> InvalidInput:
    noun, choices, key = (
        ("a status", STATUSES, "status.custom")
        if field == "status"
        else ("an issue type", TYPES, "types.custom")
    )
    return InvalidInput(
        f"{quoted(word)} is not {noun} of this ledger",
        f"Use one of {', '.join(choices)}, or add yours with `bd config set {key} NAME`.",
    )
