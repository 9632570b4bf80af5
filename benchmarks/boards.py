"""Seeded boards: the oldest issues closed, up to three earlier blockers each, 600 characters."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

RARE_WORD = "quokka"  # in one issue of a hundred
CREATED = "2026-03-01T12:00:00Z"
_VOCABULARY = (
    "account basket coupon invoice refund shipping checkout catalog price stock search review "
    "login session upload report webhook payment address receipt "
    "must never always because until unless shows drops breaks needs a is not too old new twice"
)


class Task(NamedTuple):
    number: int
    title: str
    text: str
    priority: int
    is_closed: bool
    blockers: list[int]


def issue_id(number: int) -> str:
    return f"bd-n{number:06}"


def tasks(size: int, closed_share: float = 0.7) -> Iterator[Task]:
    chance, words = random.Random(size), _VOCABULARY.split()
    for number in range(size):
        sentence = [RARE_WORD] * (number % 100 == 50) + chance.choices(words, k=130)
        yield Task(
            number,
            f"{' '.join(chance.sample(words, 4))} {number}",
            " ".join(sentence)[:599].ljust(600, "."),
            chance.randint(0, 4),
            number < size * closed_share,
            sorted(chance.sample(range(number), min(number, chance.randint(0, 3)))),
        )


def ready_numbers(board: list[Task]) -> list[int]:
    """What every tracker must find, worked out without any of them."""
    return [
        task.number
        for task in board
        if not task.is_closed and all(board[other].is_closed for other in task.blockers)
    ]


def write_jsonl(board: list[Task], path: Path) -> Path:
    path.write_text("".join(json.dumps(_beads_row(task)) + "\n" for task in board))
    return path


def _beads_row(task: Task) -> dict[str, object]:
    name = issue_id(task.number)
    closing = {"status": "closed", "closed_at": CREATED, "close_reason": "Done"}
    return {
        "id": name,
        "title": task.title,
        "description": task.text,
        "priority": task.priority,
        "issue_type": "task",
        "created_at": CREATED,
        "updated_at": CREATED,
        "dependencies": [
            {"issue_id": name, "depends_on_id": issue_id(other), "type": "blocks"}
            for other in task.blockers
        ],
        **(closing if task.is_closed else {"status": "open"}),
    }
