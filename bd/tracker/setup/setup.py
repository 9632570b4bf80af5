"""What `bd setup` writes for each tool, and where."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypedDict

from bd.errors import InvalidDocument, InvalidInput, Refused, locating
from bd.formats import config_files, decoding
from bd.git.files import save_users_file
from bd.model.text import quoted
from bd.store.ledger import Ledger
from bd.tracker.base import TrackerBase
from bd.tracker.setup import agent_files

# Takes a file's text and returns its new text. None stands for a missing file.
FileEdit = Callable[[str | None], str | None]

SETUP_TARGETS = ("agents", "claude", "codex", "cursor", "gemini", "beads")

INSTRUCTIONS = """\
<!-- bd:begin -->
## Issue tracking

This project tracks its work with `bd`, not in TODO files. Run `bd prime` before you start: it
prints the workflow, what you hold, what is ready and the team's notes.

- Take work with `bd next` or `bd claim ID`, and leave alone what others hold.
- File what you discover with `bd create "Title" --description "Why"`.
- Finish with `bd close ID --reason "What was done"` or `bd release ID --note "State"`.
- `bd sync` shares the issues. It never touches code.
- If `bd work` started you, it claims and closes for you. Follow the steps in your prompt.
<!-- bd:end -->"""
_FIRST_MARK, *_, _LAST_MARK = INSTRUCTIONS.encode().split(b"\n")
_CURSOR_HEADER = "---\ndescription: Issue tracking with bd\nalwaysApply: true\n---\n"
_CLAUDE_KEYS = ("hooks", "SessionStart")
_CLAUDE_HOOK = {"hooks": [{"type": "command", "command": "bd prime"}]}
_BEADS_MARKER = '{"backend": "bd-ledger"}\n'
_BEADS_EXCLUDES = "# bd:begin\n/.beads/last-write\n/.beads/metadata.json\n# bd:end"

# The marks around what beads writes there, and commands that only its instructions give.
_BEADS_INSTRUCTIONS = re.compile(
    rb"(?i)<!-- *(BEGIN )?BEADS|\bbd \(beads\)|\bbd (onboard|dolt|daemon)\b|\.beads/issues\.jsonl"
)


class SetupReport(TypedDict):
    target: str
    changed: bool
    paths: list[str]


class Setup(TrackerBase):
    def setup(self, target: str, *, remove: bool = False) -> SetupReport:
        """Point a tool at bd, or take that out again: `{target, changed, paths}`."""

        with self._using_ledger() as ledger:
            return set_up(ledger, target, remove)


def set_up(ledger: Ledger, target: str, remove: bool) -> SetupReport:
    if target not in SETUP_TARGETS:
        raise InvalidInput(f"bd cannot set up {quoted(target)}", f"Use {', '.join(SETUP_TARGETS)}.")
    ledger.session.check_writable()
    repository = ledger.repository
    root = repository.main_work_tree if target == "beads" else repository.work_tree
    if root is None:
        raise Refused(
            f"Setting up {target} needs a {'main ' if target == 'beads' else ''}working tree",
            "Run it in an ordinary clone.",
        )
    edits: dict[str, FileEdit]
    name = None
    if target == "beads":
        edits = _beads_marker(root, repository.common_dir, remove)
    elif target == "claude":
        edits = {_inside(root, ".claude", "settings.json"): partial(_claude_hook, remove=remove)}
    elif target == "cursor":
        edits = {_inside(root, ".cursor", "rules", "bd.mdc"): partial(_cursor_rule, remove=remove)}
    else:
        name = _instructions_file(root, target, remove)
        edit = _block(INSTRUCTIONS, remove)
        if target != "gemini" and not remove:
            edit = partial(_block_within, limit=agent_files.codex_limit(root))
        edits = {_inside(root, name): edit}
    # Every file is read and checked before the first is written.
    changes = [change for path, edit in edits.items() if (change := _planned(path, edit))]
    for path, text in changes:
        _save(path, text, os.path.realpath(root))
    if name and not remove:
        for note in _notes(root, target, name):
            ledger.session.warn_once(note)
    return {"target": target, "changed": bool(changes), "paths": [path for path, _ in changes]}


def _instructions_file(root: str, target: str, remove: bool) -> str:
    """The name of the file that gets bd's instructions, or that has them."""
    if target == "agents":
        return "AGENTS.md"
    is_codex = target == "codex"
    names = agent_files.codex_names(root) if is_codex else agent_files.gemini_names(root)
    default = "AGENTS.md" if is_codex else names[0]
    if remove and not is_codex:
        names.append("GEMINI.md")  # the setting may be newer than the block
    existing = [name for name in names if os.path.isfile(os.path.join(root, name))]
    if remove or not is_codex:
        existing.sort(key=lambda name: _FIRST_MARK not in _content(root, name))
    return existing[0] if existing else default


def _notes(root: str, target: str, name: str) -> Iterator[str]:
    """What the user should know about the file that now has bd's instructions."""
    data = _content(root, name)
    if found := _BEADS_INSTRUCTIONS.search(data):
        line = data.count(b"\n", 0, found.start()) + 1
        yield (
            f"{name}:{line}: beads' instructions are in the file too, and differ from bd's on "
            "claiming and syncing. Remove them by hand, so that agents follow one set."
        )
    if target == "gemini":
        return
    if len(data) > (limit := agent_files.codex_limit(root)):
        yield (
            f"Codex reads only the first {limit:,} bytes of {name}, which has {len(data):,}. "
            "Shorten the file, or raise project_doc_max_bytes in Codex's config.toml."
        )
    read = _instructions_file(root, "codex", remove=False)
    if _FIRST_MARK not in _content(root, read):
        yield f"Codex reads {read} instead of {name}. For Codex, run `bd setup codex`."


def _content(root: str, name: str) -> bytes:
    with open(os.path.join(root, name), "rb") as file:
        return file.read()


def _block_within(text: str | None, limit: int) -> str:
    """The text with bd's instructions, which go first if they would end after `limit` bytes."""
    edited = config_files.with_block(text, INSTRUCTIONS)
    end = edited.encode("utf-8", "surrogateescape").index(_LAST_MARK) + len(_LAST_MARK)
    return edited if end <= limit else config_files.with_block_first(text, INSTRUCTIONS)


def _block(block: str, remove: bool) -> FileEdit:
    return partial(config_files.without_block if remove else config_files.with_block, block=block)


def _cursor_rule(text: str | None, remove: bool) -> str | None:
    edited = _block(INSTRUCTIONS, remove)(_CURSOR_HEADER if text is None else text)
    return None if edited and decoding.unix_lines(edited) == _CURSOR_HEADER else edited


def _claude_hook(text: str | None, remove: bool) -> str | None:
    if text is not None and not text.strip():
        return text if remove else config_files.with_item(None, _CLAUDE_KEYS, _CLAUDE_HOOK)
    if remove:
        return config_files.without_item(text, _CLAUDE_KEYS, _CLAUDE_HOOK)
    # Beads' own entry runs the same command, so a second one is not needed.
    is_there = text is not None and "'bd prime" in str(config_files.items_at(text, _CLAUDE_KEYS))
    return text if is_there else config_files.with_item(text, _CLAUDE_KEYS, _CLAUDE_HOOK)


def _beads_marker(root: str, git_folder: str, remove: bool) -> dict[str, FileEdit]:
    def metadata(text: str | None) -> str | None:
        if text not in (None, _BEADS_MARKER):
            return text  # clients accept beads' own file
        return None if remove else _BEADS_MARKER

    return {
        os.path.realpath(os.path.join(git_folder, "info", "exclude")): _block(
            _BEADS_EXCLUDES, remove
        ),
        _inside(root, ".beads", "metadata.json"): metadata,
        _inside(root, ".beads", "last-write"): lambda text: None if remove else text or "",
    }


def _inside(root: str, *names: str) -> str:
    """Where the file really is. AGENTS.md is often a link, but none may lead out of the tree."""
    path = os.path.realpath(os.path.join(root, *names))
    inner = os.path.relpath(path, os.path.realpath(root)).split(os.sep)
    if inner[0] in (os.pardir, ".git"):
        raise Refused(
            f"{os.path.join(*names)} leads out of the working tree, to {path}",
            "bd changes no file there. Replace the link with a file, or edit that one by hand.",
        )
    return path


def _planned(path: str, edit: FileEdit) -> tuple[str, str | None] | None:
    old = None
    with locating(path):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            data = file.read()
            if not decoding.is_utf8(data):
                raise InvalidDocument("it is not saved as UTF-8", "Save it as UTF-8.")
            old = data.decode("utf-8", "surrogateescape")
        new = edit(old)
    return None if new == old else (path, new)


def _save(path: str, text: str | None, root: str) -> None:
    folder = os.path.dirname(path)
    if text is None:
        os.unlink(path)
        while folder.startswith(root + os.sep) and not os.listdir(folder):
            os.rmdir(folder)
            folder = os.path.dirname(folder)
        return
    os.makedirs(folder, exist_ok=True)
    save_users_file(path, text.encode("utf-8", "surrogateescape"))
