"""Every way in which bd says no. Each error names its cause and, in `hint`, the next step."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class BdError(Exception):
    """A refusal or failure that the user can act on."""

    code = "failed"
    exit_code = 1

    def __init__(self, message: str, hint: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        if code is not None:
            self.code = code

    def __str__(self) -> str:
        return self.message  # which callers may add to

    def as_json(self) -> dict[str, str]:
        return {"error": self.message, "code": self.code, "hint": self.hint}


class InvalidInput(BdError):
    code = "invalid_input"


class InvalidDocument(InvalidInput):
    """A fault in a file. `field` and `line` say where, when that is known."""

    def __init__(
        self, message: str, hint: str = "", *, field: str | None = None, line: int | None = None
    ) -> None:
        super().__init__(message, hint)
        self.field = field
        self.line = line

    def located(self, source: str) -> InvalidInput:
        """The same fault, with `source:line` in front."""
        place = f"{source}:{self.line}" if self.line else source
        return InvalidInput(f"{place}: {self.message}", self.hint or "Mend the file and try again.")


@contextmanager
def locating(source: str) -> Iterator[None]:
    """Put the file's name and line in front of any fault in it that the block finds."""
    try:
        yield
    except InvalidDocument as error:
        raise error.located(source) from None


class NotFound(BdError):
    code = "not_found"


class AmbiguousId(BdError):
    code = "ambiguous_id"


class Refused(BdError):
    """The input is well formed, but a rule of the ledger forbids the change."""

    code = "refused"


class NoLedger(BdError):
    """There is no repository here, or it has no ledger."""

    code = "no_ledger"


class StorageError(BdError):
    code = "storage"


class UsageError(BdError):
    code = "usage"
    exit_code = 2


class Contention(BdError):
    """Someone else came first."""

    code = "contention"
    exit_code = 3


class ClaimHeld(Contention):
    code = "claim_held"


class ClaimLost(Contention):
    code = "claim_lost"


class RevisionChanged(Contention):
    code = "revision_changed"


class NothingReady(BdError):
    code = "nothing_ready"
    exit_code = 4


class RemoteError(BdError):
    """The remote could not be reached, refused the push, or stayed too busy."""

    code = "remote_unreachable"
    exit_code = 5

    @property
    def may_pass(self) -> bool:
        """Whether trying again later can help, with nothing changed here."""
        return self.code in ("remote_unreachable", "remote_busy", "outcome_unknown")


class OutcomeUnknown(RemoteError):
    """A push was sent, and bd could not learn whether it arrived."""

    code = "outcome_unknown"
