"""Where each document lives, on the ledger branch and in the checkout alike."""

from __future__ import annotations

import re
from functools import lru_cache

from bd.model.ids import is_file_name
from bd.model.memory import file_stem
from bd.model.values import sha256_of

ROOT = ".ledger"
CONFIG = f"{ROOT}/config.yaml"
ISSUES = f"{ROOT}/issues"
MEMORIES = f"{ROOT}/memory"
POOLS = f"{ROOT}/pools"
_KINDS = {MEMORIES: "memory", POOLS: "pool"}


def issue_path(issue_id: str) -> str:
    shard = sha256_of(issue_id.lower())[:2]
    return f"{ISSUES}/{shard}/{issue_id.lower()}.yaml"


def memory_path(key: str) -> str:
    return f"{MEMORIES}/{file_stem(key)}.yaml"


def pool_path(name: str) -> str:
    return f"{POOLS}/{file_stem(name)}.yaml"


def stem(path: str) -> str:
    """A file's name without its extension. For an issue, that is its id in lower case."""
    return path.rpartition("/")[2].rpartition(".")[0]


@lru_cache(maxsize=256)  # reading one file asks several times
def kind_of(path: str) -> str | None:
    """`issue`, `memory`, `pool` or `config`; None for a path that bd would never write."""
    if path == CONFIG:
        return "config"
    name = stem(path)
    if not is_file_name(name):
        return None
    if path == issue_path(name):
        return "issue"
    folder, _, file = path.rpartition("/")
    return _KINDS.get(folder) if file == f"{name.lower()}.yaml" else None


def is_folder(path: str) -> bool:
    """Whether bd keeps documents in or below this folder. It looks into no other."""
    return path in (ROOT, ISSUES, *_KINDS) or bool(
        re.fullmatch(r"\.ledger/issues/[0-9a-f]{2}", path)
    )
