"""Closing the issues whose work has reached the default branch. `sync` does it."""

from __future__ import annotations

from collections.abc import Mapping

from bd.errors import InvalidInput, Refused
from bd.model import claims, reviews
from bd.model.events import add_event, events_of
from bd.model.issue import Issue, is_live
from bd.model.values import Record
from bd.store.code.merged_work import EVENT, MergedIssue
from bd.store.transaction import Need, Transaction


def close_all(
    tx: Transaction, merged: list[MergedIssue], branch: str, authors: Mapping[str, str]
) -> list[Record]:
    """Close all that the usual rules allow, and warn of the rest. Returns `{id, title, commit}`."""
    closed: list[Record] = []
    warnings: dict[str, str] = {}
    # One issue may wait for another in the list, so try the rest again after any has closed.
    while merged:
        warnings = {}
        for work in merged:
            issue, sha = tx.find(work.key), work.commits[-1]
            if issue is None or not _still_applies(work, issue):
                continue
            try:
                with tx.savepoint():
                    _close(tx, issue, work.commits, branch, authors)
            except (Refused, InvalidInput) as refusal:
                warnings[work.key] = f"{refusal.message}, although {sha[:10]} is on {branch}."
            else:
                closed.append({"id": issue["id"], "title": issue["title"], "commit": sha})
        if len(warnings) == len(merged):
            break
        merged = [work for work in merged if work.key in warnings]
    for message in warnings.values():
        tx.warn(message)
    if closed:
        tx.require(Need.CONFIRM)
        tx.describe("close", *closed)
        shas = dict.fromkeys(it["commit"] for it in closed)
        tx.trailers["Code-Commit"] = " ".join(shas)
        tx.trailers["Code-Author"] = ", ".join(dict.fromkeys(authors[sha] for sha in shas))
    return closed


def _still_applies(work: MergedIssue, issue: Issue) -> bool:
    """False if, since the work was found, another clone has closed the issue for the same work."""
    if work.landed:
        return is_live(issue) and issue.get("landing", {}).get("commit") == work.landed
    used = [event.get("commit") for event in events_of(issue, EVENT)]
    return is_live(issue) and any(sha not in used for sha in work.commits)


def _close(
    tx: Transaction, issue: Issue, shas: list[str], branch: str, authors: Mapping[str, str]
) -> None:
    act = tx.act
    for sha in shas:
        event = add_event(issue, act, EVENT, commit=sha, branch=branch, synced_by=act.who.actor)
        event["actor"] = authors[sha]
        del event["worker"]
    reviews.close_as_merged(issue, branch, shas)
    # The merge ends a claim on its holder's behalf, whoever happens to sync first.
    claim = issue.get("claim")
    with tx.acting_as(claims.holder_of(claim) if claim else act.who):
        tx.save(issue)
        tx.finish()
