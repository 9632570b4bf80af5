"""The issues that beads left in a repository."""

from __future__ import annotations

import os
import re
from collections import Counter

from bd.git.repository import Repository

_NAMES = ("issues.jsonl", "beads.jsonl")
_SAMPLE_BYTES = 2**22
_PREFIX = rb'(?m)^(?!.*"status": ?"tombstone").*?"id": ?"([A-Za-z0-9][\w-]{0,39})-[\w.]+"'


def find_export(repository: Repository) -> str | None:
    roots = filter(None, (repository.work_tree, repository.main_work_tree))
    paths = (os.path.join(root, ".beads", name) for root in roots for name in _NAMES)
    return next((path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None)


def usual_prefix(path: str) -> str | None:
    """The prefix that most ids in the file have, leaving out deleted issues."""
    with open(path, "rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    found = re.findall(_PREFIX, sample)
    return Counter(found).most_common(1)[0][0].decode() if found else None
