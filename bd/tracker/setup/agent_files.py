"""Which file of instructions Codex and Gemini CLI read at the top of a repository."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from bd.errors import locating
from bd.formats import config_files

_CODEX_BYTES = 32 * 1024


def codex_names(root: str) -> list[str]:
    """Codex reads only the first of these that exists, even if that one is empty."""
    fallbacks = _names(_codex_setting(root, "project_doc_fallback_filenames"))
    return ["AGENTS.override.md", "AGENTS.md", *fallbacks]


def codex_limit(root: str) -> int:
    """How many bytes of that file Codex reads."""
    limit = _codex_setting(root, "project_doc_max_bytes")
    return limit if isinstance(limit, int) else _CODEX_BYTES


def gemini_names(root: str) -> list[str]:
    """Gemini CLI reads all of these."""
    home = os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")
    paths = [os.path.join(folder, ".gemini", "settings.json") for folder in (root, home)]
    return _names(_setting(paths, config_files.json_value, "context", "fileName")) or ["GEMINI.md"]


def _codex_setting(root: str, key: str) -> object:
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    paths = [os.path.join(root, ".codex", "config.toml"), os.path.join(home, "config.toml")]
    return _setting(paths, config_files.toml_value, key)


def _setting(
    paths: Sequence[str], value_in: Callable[[str, Sequence[str]], object], *keys: str
) -> object:
    """The value in the first of these files that sets it."""
    for path in filter(os.path.isfile, paths):
        with open(path, encoding="utf-8-sig", errors="replace") as file, locating(path):
            if (value := value_in(file.read(), keys)) is not None:
                return value
    return None


def _names(value: object) -> list[str]:
    names = value if isinstance(value, list) else [value]
    return [it.strip() for it in names if isinstance(it, str) and it.strip() and it.isprintable()]
