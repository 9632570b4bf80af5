"""Fetching the ledgers of other repositories, each into a bare repository of its own.

bd never pushes to one, and none of their objects enters the user's repository.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from bd.errors import BdError, InvalidDocument, RemoteError
from bd.formats import layout
from bd.git.network import Limits, Unreachable
from bd.git.remote import Remote
from bd.git.repository import Repository
from bd.model import addresses, peers, times
from bd.model.addresses import Address
from bd.model.issue import Issue, as_issue
from bd.model.peers import Peer
from bd.store.branch import Branch
from bd.store.history.past import check_is_ledger, read_document
from bd.store.index.peers import FETCHED, Peers
from bd.store.index.view import View
from bd.store.ledger import Ledger

T = TypeVar("T")

TRUSTED = "bd.trustedpeer"
_REMOTE = "peer"
# Settings that name the URLs they are for, or that send no secret.
_FOR_ANY_SERVER = r"(http|credential|url)\..+\.\w+|core\.sshcommand|ssh\.variant|protocol\..*"
_FOR_OUR_SERVER = r"(http|credential)\.\w+"


def is_trusted(home: Branch, peer: Peer) -> bool:
    """One beside the remote is. Any other address needs the word of this clone's user."""
    if peer.address is None:
        return False
    is_beside = addresses.is_relative(peer.written) and home.remote_name is not None
    return is_beside or peer.written in home.repository.config_values(TRUSTED)


def fetch_all(ledger: Ledger, names: Collection[str] | None = None) -> None:
    """Fetch the named peers, or all. For one that fails, the last news stands."""
    known, declared = _ask(ledger, lambda view: (view.peers, view.peers.declared))
    home = ledger.branch
    for peer in (it for it in declared.values() if names is None or it.name in names):
        folder = known.folder_of(peer)
        try:
            _check_may_contact(home, peer)
            if folder and folder != home.repository.common_dir:
                _fetch(home, peer, folder)
        except BdError as error:
            news = "Its last known state stands" if known.fetched_at(peer) else "Its issues block"
            ledger.session.warn_once(f"{error.message}\n{news}. {error.hint}")
    kept = set(map(known.folder_of, declared.values()))
    for name in home.state.names("peers"):
        if (folder := home.state.path(f"peers/{name}")) not in kept:
            shutil.rmtree(folder, ignore_errors=True)
    if declared:
        with ledger.turn:
            ledger.index.follow_peers()


def poll_awaited(ledger: Ledger) -> bool:
    """Fetch the peers that unclosed issues wait for. Returns whether that freed or blocked any."""
    before = _ask(ledger, View.stand_ins)
    if before:
        fetch_all(ledger, {peers.split_external(key)[0] for key in before})
    return bool(before) and _ask(ledger, View.stand_ins) != before


@contextmanager
def opened(ledger: Ledger, known: Peers, peer: Peer) -> Iterator[Ledger | None]:
    """A peer's ledger, for reading. None if this clone has never fetched it."""
    folder = known.folder_of(peer)
    if not folder or folder == ledger.repository.common_dir or not known.fetched_at(peer):
        yield None
        return
    repository, session = Repository(folder, is_bare=True), ledger.session.for_peer()
    with closing(Ledger(repository, session, (ledger.branch, peer))) as there:
        there.refresh()
        there.index.follow_peers()  # its issues may wait for ours
        yield there


def _ask(ledger: Ledger, question: Callable[[View], T]) -> T:
    with ledger.turn, ledger.checkout.trusted():
        return ledger.read(question)


def _fetch_into(home: Branch, folder: str, address: Address, branch: str) -> tuple[Repository, str]:
    """Bring a ledger's branch into the bare repository, which is made if it is missing."""
    repository = home.repository.bare_beside(folder)
    repository.lend([(f"remote.{_REMOTE}.url", address.url), *_settings(home, repository, address)])
    with closing(Branch(repository, home.session.for_peer())) as there:
        limits = Limits(home.network_timeout, home.session.interactive)
        remote, old = Remote(there.git, _REMOTE, f"refs/heads/{branch}", limits), there.tip()
        try:
            tip = old if old and remote.is_at(old) else remote.fetch([old] if old else [])
        except Unreachable as error:
            raise RemoteError(str(error), "Check that `git ls-remote` works there.") from None
        if tip is None:
            raise RemoteError(f"it has no branch {branch}", "Run `bd sync` in a clone of it.")
        if tip != old:
            check_is_ledger(there.git, tip, f"its branch {branch}")
        return repository, tip


def issues_that_differ(home: Branch, source: str) -> list[Issue]:
    """The issues of another ledger that ours lacks or has otherwise. Nothing of it is kept."""
    if home.session.offline:
        raise RemoteError("Cannot read a fork offline", "Leave out --offline.", code="offline")
    url = home.repository.url_of(source) if source in home.repository.remotes else source
    address = addresses.parse(os.path.abspath(url) if os.path.exists(url) else url)
    found = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            repository, tip = _fetch_into(home, folder, address, home.name)
        except BdError as error:
            error.message = f"Cannot fetch that fork: {error.message}"
            raise
        with closing(Branch(repository, home.session)) as there:
            for path, _, entry in there.git.changes(None, tip):
                if (
                    entry
                    and layout.kind_of(path) == "issue"
                    and entry != home.git.entry(home.tip(), path)
                ):
                    try:
                        found.append(as_issue(read_document(there.git, path, entry)))
                    except InvalidDocument as error:
                        home.session.warn_once(f"Left out: {error.located(path).message}")
    return found


def _fetch(home: Branch, peer: Peer, folder: str) -> None:
    assert peer.address
    try:
        repository, tip = _fetch_into(home, folder, peer.address, peer.branch)
        with closing(Ledger(repository, home.session.for_peer(), (home, peer))) as ledger:
            branch = ledger.branch
            with branch.lock:
                old = branch.tip()
                if old != tip:
                    branch.move({branch.ref: (old, tip)}, "fetch")
                ledger.index.mending(ledger.index.catch_up)
                stamp = times.to_stamp(home.session.now())
                branch.state.write(FETCHED.removeprefix("bd/"), stamp.encode())
            is_rewritten = old and old != tip and not repository.is_ancestor(old, tip)
            if old != tip:
                ledger.git.objects.tidy()
    except BdError as error:
        error.message = f"Cannot fetch the peer {peer.name}: {error.message}"
        raise
    if is_rewritten:  # perhaps to remove a secret, so no copy of the old history may stay
        shutil.rmtree(folder)
        _fetch(home, peer, folder)


def _check_may_contact(home: Branch, peer: Peer) -> None:
    if peer.address is None:
        fault = peers.fault_of(peer.written) or peers.LEAVES_HOST
        raise RemoteError(
            f"bd does not use the address of the peer {peer.name}: {fault}",
            f"Replace it with `bd peer add {peer.name} URL`.",
        )
    if not is_trusted(home, peer):
        raise RemoteError(
            f"The peer {peer.name} is at {peer.written}, which this clone does not contact yet",
            f"If you know that address, run `bd peer trust {peer.name}`.",
        )


def _settings(home: Branch, repository: Repository, address: Address) -> list[tuple[str, str]]:
    """Those of the clone's own settings that are meant for this address too."""
    is_our_server = home.address().server == address.server
    pattern = f"{_FOR_ANY_SERVER}|{_FOR_OUR_SERVER}" if is_our_server else _FOR_ANY_SERVER
    lent = [
        (key, value)
        for key in home.repository.config_keys()
        if re.fullmatch(pattern, key)
        for value in home.repository.config_values(key)
        if value not in repository.config_values(key)
    ]
    # A header that names no URL is usually the remote's token. An empty one withdraws it.
    is_withdrawn = not is_our_server and repository.config("http.extraheader")
    return [("http.extraheader", ""), *lent] if is_withdrawn else lent
