"""Finding the ledger in a fresh clone, and starting one where there is none."""

from __future__ import annotations

from contextlib import suppress

from bd.errors import InvalidDocument, NoLedger, Refused
from bd.formats import documents, layout
from bd.model import config, times
from bd.store.ledger import Ledger

README = b"""\
# Issue ledger

This branch holds the issues of this repository, one YAML file each, under `.ledger/`.
The `bd` command (package `bd-ledger`) reads and writes it.

Do not check it out, merge it into a code branch, or rewrite its history.
"""


def existing_tip(ledger: Ledger) -> str:
    """The branch's tip. A fresh clone gets its branch from the remote's."""
    if tip := ledger.tip() or _adopt_fetched(ledger):
        return tip
    if ledger.remote_name and not ledger.session.offline and ledger.is_writable:
        from bd.store.exchange import Exchange

        Exchange(ledger).fetch()
        if tip := ledger.tip():
            return tip
    elif ledger.remote_name:
        raise NoLedger(
            f"This clone has no ledger, and bd could not look for one on {ledger.remote_name}",
            "Run `bd sync` in a writable clone, without --offline; or `bd init` to start one.",
        )
    raise NoLedger("This repository has no ledger", "Run `bd init` to start one.")


def initialize(ledger: Ledger, prefix: str) -> bool:
    """Start a ledger, unless this clone has or has fetched one. Returns whether it did."""
    from bd.git.objects import BLOB
    from bd.git.trees import FILE_MODE, Entry
    from bd.store import branch
    from bd.store.transaction import commit_message

    if ledger.tip() or _adopt_fetched(ledger):
        return False
    ledger.check_writable()
    git, act = ledger.git, ledger.session.act()
    files = {
        "README.md": README,
        layout.CONFIG: documents.dump({"format": config.FORMAT, "prefix": prefix}),
    }
    entries = {path: Entry(FILE_MODE, git.objects.add(BLOB, data)) for path, data in files.items()}
    subject = "init: start the ledger"
    message = commit_message(subject, {"Actor": act.who.actor, "Operation": act.operation})
    commit = git.commits.create(
        git.trees.rewrite(None, entries), [], message, act.now // times.SECOND
    )
    with ledger.lock:
        return branch.move_refs(ledger, {ledger.ref: (None, commit)}, subject)


def check_is_ledger(ledger: Ledger, commit: str, where: str) -> None:
    """Refuse a branch that is something else, or a ledger of a later format."""
    entry = ledger.git.entry(commit, layout.CONFIG)
    if entry is None and not _has_lost_its_config(ledger, commit):
        raise Refused(
            f"{where} is not a bd ledger, so bd leaves it alone",
            "Choose another name with `git config bd.branch NAME` in every clone, then `bd init`.",
            code="not_a_ledger",
        )
    if entry and entry.is_file and entry.sha != ledger.indexed_config_blob():
        with suppress(InvalidDocument):  # the index names a broken config and sets it aside
            documents.load(layout.CONFIG, ledger.git.objects.read(entry.sha))


def complete_partial_clone(ledger: Ledger, tip: str) -> None:
    """Fetch the ledger's files, which a partial clone leaves out."""
    if ledger.repository.is_partial_clone and ledger.remote_name and not ledger.session.offline:
        from bd.store.exchange import Exchange

        Exchange(ledger).fill_in(tip)


def _has_lost_its_config(ledger: Ledger, commit: str) -> bool:
    git = ledger.git
    return bool(git.entry(commit, layout.ISSUES) and any(git.versions(commit, layout.CONFIG)))


def _adopt_fetched(ledger: Ledger) -> str | None:
    seen = ledger.seen()
    tip = seen or ledger.tracked()
    if tip is None:
        return None
    complete_partial_clone(ledger, tip)
    check_is_ledger(ledger, tip, f"The branch {ledger.branch} of {ledger.remote_name}")
    if ledger.is_writable:
        moves = {ledger.ref: (None, tip), ledger.seen_ref: (seen, tip)}
        with ledger.lock:
            ledger.repository.move_refs(moves, "bd: start from the remote's ledger")
    return ledger.tip() or tip
