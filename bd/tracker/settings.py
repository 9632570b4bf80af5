"""Starting a ledger, its settings, and where its parts are."""

from __future__ import annotations

import os
import re
from collections.abc import Container
from contextlib import suppress
from typing import Any

from bd.errors import BdError, InvalidInput, NoLedger, NotFound
from bd.formats.layout import CONFIG
from bd.git.repository import is_ref_name
from bd.model import config, ids, pools
from bd.model.filters import EVERYTHING, Filter
from bd.model.text import quoted
from bd.model.values import Record, as_key, as_text
from bd.store.branch import DEFAULT_BRANCH, DEFAULT_TIMEOUT, read_interval, read_network_timeout
from bd.store.index.selection import Selection
from bd.store.index.view import View
from bd.store.sharing import DEFAULT_REMOTE
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase
from bd.tracker.forge import labels
from bd.tracker.transfer.transfer import usual_prefix

# These belong to one clone, so they live in its git config.
CLONE_SETTINGS = {
    "bd.remote": DEFAULT_REMOTE,
    "bd.branch": DEFAULT_BRANCH,
    "bd.timeout": f"{DEFAULT_TIMEOUT:g}",
    "bd.pushInterval": "off",
    "bd.defaultBranch": None,
    "bd.forge": None,
    "bd.forgeUrl": None,
    "bd.github.appId": None,
    "bd.github.appKey": None,
    labels.KEY: None,
}
_ADDED_REMOTE = "ledger"
_DOLT_URL = r"(dolthub|aws|gs|s3|az)://|https://doltremoteapi\."
_EXPORTS = ("issues.jsonl", "beads.jsonl")
_FIXED = ("format", "conflicts")


class Settings(TrackerBase):
    def init(self, prefix: str | None = None) -> Record:
        """Start a ledger, or join the one that this clone has fetched: `where` plus `created`.

        The prefix defaults to that of beads' issues here, or else to the folder's name.
        """

        with self._using_ledger() as ledger:
            folder = ledger.repository.main_work_tree or ledger.repository.common_dir
            export = self.beads_export()
            chosen = export and usual_prefix(export)
            chosen = chosen or ids.prefix_from_name(os.path.basename(folder))
            created = ledger.start(chosen if prefix is None else ids.check_prefix(prefix))
        place = self.where()
        if prefix is not None and place["prefix"] != ids.check_prefix(prefix):
            self._warn(
                f"The ledger keeps its prefix, {place['prefix']}. "
                "Change it with `bd config set prefix NAME`."
            )
        return {**place, "created": created}

    def join(self, remote: str) -> None:
        """Share the ledger through a git remote, by its name or URL, and fetch any that is there.

        A URL that no remote has becomes the remote `ledger`. If the fetch fails, nothing changes.
        """
        self.check_writable()
        repository = self._ledger.repository
        names = [name for name, url in repository.remotes.items() if remote in (name, url)]
        if not names and (_ADDED_REMOTE in repository.remotes or re.match(_DOLT_URL, remote)):
            raise InvalidInput(
                f"{quoted(remote)} is not a git remote of this repository",
                "Name one of `git remote`, after `git remote add NAME URL` if need be.",
            )
        changes = {"bd.remote": next(iter(names), _ADDED_REMOTE)}
        changes |= {} if names else {f"remote.{_ADDED_REMOTE}.url": remote}
        before = {key: repository.config(key) for key in changes}
        for key, value in changes.items():
            repository.set_config(key, value)
        try:
            with suppress(NoLedger):
                self.where()
        except BdError:
            for key, old in before.items():
                repository.set_config(key, old)
            raise

    def beads_export(self) -> str | None:
        """The path of the issues.jsonl that beads left in this repository, if there is one."""

        repository = self._ledger.repository
        roots = filter(None, (repository.work_tree, repository.main_work_tree))
        paths = (os.path.join(root, ".beads", name) for root in roots for name in _EXPORTS)
        return next(
            (path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None
        )

    def folders(self) -> Record:
        """The repository's `work_tree` and `git_common_dir`. This needs no ledger."""
        repository = self._ledger.repository
        return {"work_tree": repository.work_tree, "git_common_dir": repository.common_dir}

    def where(self) -> Record:
        """The checkout's `path`, the `prefix`, the index's `database_path`, branch and remote."""
        return self._read(self._place)

    def info(self) -> Record:
        """`where`, with the number of issues, who you are, and the settings."""
        return self._read(
            lambda view: {
                **self._place(view),
                "mode": "git",
                "format": view.config["format"],
                "issue_count": sum(
                    count
                    for status, count in Selection(view, EVERYTHING).own().totals().items()
                    if status != "deleted"
                ),
                "actor": self.identity.actor,
                "worker": self.identity.worker,
                "config": self._settings(view),
            }
        )

    def settings(self) -> Record:
        """Every setting and the value in force."""
        return self._read(self._settings)

    def setting(self, key: str) -> Any:
        """The value in force of one setting."""
        if key == "bd.remote" and not self._ledger.repository.config(key):
            return self._ledger.branch.remote_name or DEFAULT_REMOTE
        if _is_clone_setting(key):
            return self._ledger.repository.config(key.lower()) or CLONE_SETTINGS.get(key)
        settings = self.settings()
        if key not in settings:
            raise NotFound(f"No setting is named {quoted(key)}", "Run `bd config list`.")
        return settings[key]

    def configure(self, key: str, value: Any) -> Record:
        """Set a setting, or with None go back to its default. Returns `{key, value}`."""

        key = next((it for it in CLONE_SETTINGS if it.lower() == key.lower()), key)  # as in git
        if _is_clone_setting(key):
            return self._configure_clone(key, value)
        if key.startswith("bd.") and value is not None:  # a slip must not reach every clone
            raise InvalidInput(f"No setting is named {quoted(key)}", "Run `bd config list`.")
        if key.startswith(f"{config.PEERS}."):
            raise InvalidInput("Peers have commands of their own", "See `bd peer --help`.")
        if key in _FIXED or not as_key(key).strip() or (key == "prefix" and value is None):
            raise InvalidInput(
                f"{quoted(key)} cannot be changed like that", "Run `bd config list`."
            )

        def operation(tx: Transaction) -> Any:
            settings = {name: old for name, old in tx.config.items() if name != key}
            if key == "prefix":
                new = ids.check_prefix(str(value))
                settings["other_prefixes"] = [p for p in config.prefixes(tx.config) if p != new]
            if value is not None:
                settings[key] = value
            if key.startswith(f"{config.VIEWS}.") and value is not None:
                _check_view(tx.view, key.partition(".")[2], as_text(value))
            elif key not in config.SETTINGS and value is not None:
                tx.warn(
                    f"bd itself does not use {quoted(key)}; `bd config list` shows what it does."
                )
            tx.subject = f"config {key}"
            return config.setting(tx.put(CONFIG, settings), key)

        return {"key": key, "value": self._write(operation).value}

    def views(self) -> dict[str, str]:
        """The filters of each view as they are written, by name. `Filter(view=NAME)` uses one."""
        from bd.model import views

        return self._read(lambda view: views.texts(view.config))

    def view_filter(self, name: str) -> Filter:
        """The filters of the view `name`, as a Filter."""
        from bd.model import views

        return self._read(lambda view: views.named(view.config, name))

    def _configure_clone(self, key: str, value: Any) -> Record:
        text = None if value is None else str(value)
        with self._using_ledger() as ledger:
            self._session.check_writable()
            if text is not None:
                _check_clone_setting(key, text, ledger.repository.remotes)
            ledger.repository.set_config(key.lower(), text)
        return {"key": key, "value": self.setting(key)}

    def _settings(self, view: View) -> Record:
        defaults = {key: setting.default for key, setting in config.SETTINGS.items()}
        stored = {key: value for key, value in view.config.items() if key not in _FIXED}
        own = [*CLONE_SETTINGS, *filter(_is_clone_setting, self._ledger.repository.config_keys())]
        return {**defaults, **stored, **{key: self.setting(key) for key in own}}

    def _place(self, view: View) -> Record:
        ledger = self._ledger
        return {
            "path": ledger.checkout.path,
            "prefix": config.setting(view.config, "prefix"),
            "database_path": ledger.index.path,
            "branch": ledger.branch.name,
            "remote": ledger.branch.remote_name,
        }


def _is_clone_setting(key: str) -> bool:
    return key in CLONE_SETTINGS or key.startswith(pools.CHOICES)


def _check_clone_setting(key: str, text: str, remotes: Container[str]) -> None:
    if key == "bd.timeout":
        read_network_timeout(text)
    elif key == "bd.pushInterval":
        read_interval(text)
    elif key in ("bd.branch", "bd.defaultBranch") and not is_ref_name(text):
        raise InvalidInput(f"{quoted(text)} cannot name a branch", "Try `issues`.")
    elif key == "bd.forge" and text not in ("github", "gitea", "forgejo"):
        raise InvalidInput(f"{quoted(text)} is no forge that bd knows", "Use github or gitea.")
    elif key == labels.KEY:
        labels.checked(text)
    elif key == "bd.remote" and text != "none" and text not in remotes:
        raise NotFound(f"There is no remote {quoted(text)}", "See `git remote`, or use none.")


def _check_view(view: View, name: str, text: str) -> None:
    from bd.model import views

    views.check_name(name)
    Selection(view, views.read(text)).listed(include_closed=False)  # it checks words, ids and dates
