"""What a check finds. An error stops the commit, push or landing, and a warning does not."""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict


class CheckResult(TypedDict):
    level: Literal["error", "warning"]
    code: str
    message: str
    hint: str
    commit: NotRequired[str]
    subject: NotRequired[str]
    issue_id: NotRequired[str]


def check_error(code: str, message: str, hint: str) -> CheckResult:
    return {"level": "error", "code": code, "message": message, "hint": hint}


def check_warning(code: str, message: str, hint: str) -> CheckResult:
    return {**check_error(code, message, hint), "level": "warning"}


def errors(faults: Iterable[CheckResult]) -> list[CheckResult]:
    return [found for found in faults if found["level"] == "error"]
