"""Hooks that are someone else's to edit, and the lines that make them run bd."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from bd.hooks.running import BEADS_SIGN

_LEFTHOOK_FILES = [
    f"{start}lefthook.{kind}"
    for start in ("", ".", ".config/")
    for kind in ("yml", "yaml", "toml", "json", "jsonc")
]
_LEFTHOOK_ARGUMENTS = {"commit-msg": " {1}", "prepare-commit-msg": " {0}"}
_OWN_FOLDER = rb"""dirname[ (-]*["']?(\$\{?0|\$\{?BASH_SOURCE|__file__)|\$\{0%"""
_OWN_NAME = rb"\$\{?0|BASH_SOURCE|argv\[0\]|__file__|__FILE__|PROGRAM_NAME|husky\.sh|\0"


class Advice(NamedTuple):
    reason: str
    path: Path
    lines: list[str]


def advice_for(name: str, folder: Path, work_tree: Path | None, git_dir: Path) -> Advice | None:
    """What to add by hand, if a hook manager or other repositories use the hooks folder."""
    if folder.name == "_" and (folder / "husky.sh").exists():
        return by_hand("husky runs the hooks", folder.parent / name)
    if not folder.resolve().is_relative_to(git_dir.resolve()):
        return by_hand(f"the hooks are shared, in {folder.resolve()}", folder / name)
    if work_tree is None or name == "pre-receive":
        return None
    if (work_tree / ".husky").is_dir():  # it takes over at the next `npm install`
        return by_hand("husky runs the hooks", work_tree / ".husky" / name)
    for path in (work_tree / file for file in _LEFTHOOK_FILES):
        if path.is_file():
            return Advice("lefthook runs the hooks", path, _lefthook_lines(name, path.suffix))
    return None


def by_hand(reason: str, script: Path) -> Advice:
    call = f'bd hooks run {script.stem} "$@"'
    if script.is_file() and BEADS_SIGN.encode() in script.read_bytes():
        call = f"{BEADS_SIGN}= {call}"
    return Advice(reason, script, [f"if command -v bd >/dev/null; then {call} || exit 1; fi"])


def calls_bd(text: bytes, name: str) -> bool:
    """Whether a script or a manager's file runs bd's hook. Beads' own calls check nothing."""
    start = f"{BEADS_SIGN}= " if BEADS_SIGN.encode() in text else ""
    return bool(re.search(rf"(?m)^[^#\n]*{start}bd hooks run {name}".encode(), text))


def may_go_by_its_name(script: bytes) -> bool:
    """Whether a hook could stop working if it were renamed, as one script for many hooks would."""
    code = re.sub(rb"(?m)^\s*#.*", b"", script)
    return bool(re.search(_OWN_NAME, re.sub(_OWN_FOLDER, b"", code)))


def _lefthook_lines(name: str, suffix: str) -> list[str]:
    call = f"bd hooks run {name}{_LEFTHOOK_ARGUMENTS.get(name, '')}"
    run, reads = f"if command -v bd >/dev/null; then {call}; fi", name == "pre-push"
    if suffix == ".toml":
        return [f"[{name}.commands.bd]", f'run = "{run}"', *["use_stdin = true"] * reads]
    if suffix.startswith(".json"):
        more = ', "use_stdin": true' * reads
        return [f'"{name}": {{"commands": {{"bd": {{"run": "{run}"{more}}}}}}}']
    job = [f"      run: {run}", *["      use_stdin: true"] * reads]
    return [f"{name}:", "  commands:", "    bd:", *job]
