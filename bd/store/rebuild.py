"""Making the unpushed commits anew, when the remote refuses them for how they were made."""

from __future__ import annotations

from bd.errors import RemoteError
from bd.git import log
from bd.git.network import Declined, Unconfirmed
from bd.model.secrets import Scrubber
from bd.model.text import counted
from bd.store.branch import Branch
from bd.store.history.rewrite.copying import Rewriter, repointed
from bd.store.history.rewrite.old_history import OldHistory
from bd.store.remote import retry
from bd.store.remote.exchange import Exchange


def push_rebuilt(branch: Branch, published: str | None) -> str:
    """Push the rebuilt commits and, only if that succeeds, put the branch on them. Returns the tip.

    If the remote refuses them one by one, it may object to a version since replaced, so bd tries
    one commit with only the outcome.
    """
    exchange, git = Exchange(branch), branch.git
    old = branch.tip() or ""
    unpushed = list(log.operations(branch.repository, old, without=published))
    for rebuild in (_one_by_one, _as_one):
        new = rebuild(branch, unpushed, published)
        try:
            exchange.push(published, new)
        except (Declined, Unconfirmed) as error:
            git.objects.take_unsaved()
            if isinstance(error, Unconfirmed) or retry.is_race(error) or retry.is_passing(error):
                raise RemoteError(
                    f"The push to {exchange.name} failed: {error}", "Try again."
                ) from None
            refusal = retry.refusal(exchange.name, error)
            continue
        with branch.lock:
            tip = branch.tip() or old
            rewriter = Rewriter(git, Scrubber({}))
            rebuilt = rewriter.copy_later(old, new, tip)
            earlier = dict.fromkeys(unpushed, published or new)
            OldHistory(branch).note_successors(earlier | rewriter.copies)
            branch.move({branch.ref: (tip, rebuilt)}, "rebuild the unpushed commits")
            exchange.merger.take_published(new, replaces=None if published else branch.seen())
        return new
    raise refusal


def _one_by_one(branch: Branch, unpushed: list[str], published: str | None) -> str:
    commits, copies = branch.git.commits, dict[str, str]()
    for sha in unpushed:
        old = commits.read(sha)
        parents = [copies.get(parent, parent) for parent in old.parents]
        # The `Actor` trailer goes on saying who made the change.
        copies[sha] = commits.create(old.tree, parents, repointed(old.message, copies), old.time)
    return copies[unpushed[-1]]


def _as_one(branch: Branch, unpushed: list[str], published: str | None) -> str:
    tree = branch.git.commits.read(unpushed[-1]).tree
    subject = f"rebuild {counted(len(unpushed), 'change')} as one"
    return branch.commit(tree, [published] if published else [], subject)
