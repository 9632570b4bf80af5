"""What the pools of this clone are doing at this moment. The ledger hears of that only later."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bd.model.pools import PoolRecord

_SUFFIX = ".now"


class LocalPool(NamedTuple):
    is_alive: bool
    steps: Mapping[str, str]  # by the key of each job's issue


def write(folder: Path, record: PoolRecord, steps: Mapping[str, str]) -> None:
    own = psutil.Process()
    facts = {"run": record["run"], "process": [own.pid, own.create_time()], "steps": steps}
    with suppress(OSError):  # only the board reads it
        draft = folder / f"{record['name']}{_SUFFIX}.new"
        draft.write_text(json.dumps(facts))
        draft.replace(draft.with_suffix(""))


def read(folder: Path, record: PoolRecord) -> LocalPool | None:
    """None if the pool runs in another clone."""
    if record["machine"] != os.uname().nodename or "/" in record["name"]:
        return None
    with suppress(OSError, ValueError):
        facts = json.loads((folder / f"{record['name']}{_SUFFIX}").read_bytes())
        if facts["run"] == record["run"]:
            return LocalPool(_is_alive(*facts["process"]), facts["steps"])
    return None


def _is_alive(pid: int, created: float) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        # The system works that time out from its clock, which may since have been corrected.
        return abs(process.create_time() - created) < 60 and process.status() != "zombie"
    return False
