"""Removing a secret from every version of every file, and from every commit message."""

from __future__ import annotations

from bd.errors import Contention, RemoteError
from bd.formats import layout
from bd.git import log
from bd.git.network import Declined, Unconfirmed
from bd.model.config import REDACTED_FORMAT
from bd.model.secrets import REDACTED, Scrubber
from bd.store.branch import Branch
from bd.store.history.merge import store_document
from bd.store.history.past import last_readable
from bd.store.history.rewrite.copying import Rewriter
from bd.store.history.rewrite.old_history import REDACTION, OldHistory
from bd.store.remote.exchange import Exchange


class Redaction:
    """The history of the branch's tip without the secret. Nothing is changed before `apply`."""

    def __init__(self, branch: Branch, secret: str) -> None:
        self._branch = branch
        self._seen = branch.seen()
        self.tip = branch.tip() or ""
        self._rewriter = rewriter = Rewriter(branch.git, Scrubber({secret: REDACTED}))
        commits = list(log.operations(branch.repository, self.tip))
        for done, sha in enumerate(commits):
            if done % 100 == 0:
                branch.session.observer.progress("Reading history", done, len(commits))
            rewriter.copy(sha)
        branch.session.observer.progress("Reading history", len(commits), len(commits))
        self.paths = sorted(rewriter.scrubbed_paths)
        self.commits = len(rewriter.scrubbed_commits)
        self.is_published = rewriter.copies.get(self._seen or "", self._seen) != self._seen

    def apply(self) -> str:
        """Replace the history, on the remote first, and only if neither side has moved."""
        branch = self._branch
        new = copy = self._rewriter.copies[self.tip]
        if self.is_published:
            new = self._marked(new)
            self._replace_on_remote(new)
        with branch.lock:
            if branch.seen() != self._seen:
                if self.is_published:
                    return new  # another process of this clone has fetched and followed it
                raise has_moved()  # another may have pushed the secret
            tip = branch.tip() or self.tip
            moves: dict[str, tuple[str | None, str]] = {
                branch.ref: (tip, self._rewriter.copy_later(self.tip, new, tip))
            }
            if self.is_published:
                moves[branch.seen_ref] = (branch.repository.read_ref(branch.seen_ref), new)
            old = OldHistory(branch)
            old.note_successors(self._rewriter.copies | {self.tip: copy})
            old.plan_removal(tip)
            if not branch.move(moves, "redact"):
                raise has_moved()
            old.remove()
        return new

    def _marked(self, commit: str) -> str:
        git = self._branch.git
        config = last_readable(git, commit, layout.CONFIG) or {}
        config["format"] = max(config.get("format", 0), REDACTED_FORMAT)
        entries = {layout.CONFIG: store_document(git, layout.CONFIG, config)}
        tree = git.trees.rewrite(git.commits.tree(commit), entries)
        return self._branch.commit(tree, [commit], REDACTION)

    def _replace_on_remote(self, new: str) -> None:
        exchange = Exchange(self._branch)
        try:
            exchange.replace(self._seen, new)
        except (Declined, Unconfirmed) as error:
            now = exchange.look()
            if now and self._branch.git.commits.is_ancestor(new, now):
                return
            if now != self._seen:
                raise has_moved() from None
            raise RemoteError(
                f"{exchange.name} did not take the new history: {error}",
                "Allow a force-push to the ledger's branch for a moment, and run this again.",
                code="push_refused",
            ) from None
        for cause in exchange.replace_on_mirrors(new):
            self._branch.session.observer.warn(f"Another push URL still has the secret: {cause}")


def has_moved() -> Contention:
    return Contention(
        "The ledger has changed since bd looked, so nothing is redacted",
        "Run `bd redact` again, and stop the fleet first if this keeps happening.",
        code="ledger_changed",
    )
