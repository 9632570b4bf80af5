"""Closing the issues whose work has reached the default branch. `sync` does it."""

from __future__ import annotations

from collections.abc import Mapping

from bd.errors import InvalidInput, Refused
from bd.formats import layout
from bd.model.events import Identity, add_event, events_of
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
    # One of them may wait for another, so go round while any succeeds.
    while merged:
        warnings = {}
        for work in merged:
            issue, sha = tx.find(work.key), work.commits[-1]
            if issue is None or not _still_applies(work, issue):
                continue
            if obstacle := _close(tx, issue, work.commits, branch, authors):
                warnings[work.key] = f"{obstacle}, although {sha[:10]} is on {branch}."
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
    """A fetch may have brought another clone's close, and even a reopening."""
    if work.landed:
        return is_live(issue) and issue.get("landing", {}).get("commit") == work.landed
    used = [event.get("commit") for event in events_of(issue, EVENT)]
    return is_live(issue) and any(sha not in used for sha in work.commits)


def _close(
    tx: Transaction, issue: Issue, shas: list[str], branch: str, authors: Mapping[str, str]
) -> str | None:
    path, act = layout.issue_path(issue["id"]), tx.act
    before = tx.document(path)
    for sha in shas:
        event = add_event(issue, act, EVENT, commit=sha, branch=branch, synced_by=act.who.actor)
        event["actor"] = authors[sha]
        del event["worker"]
    issue.update({"status": "closed", "close_reason": f"Merged into {branch} as {shas[-1][:10]}"})
    issue["commits"] = [*issue.get("commits", ()), *shas]
    if claim := issue.get("claim"):
        # The merge ends the claim on its holder's behalf, whoever happens to sync first.
        tx.act = act._replace(who=Identity(claim["actor"], claim["worker"]))
    try:
        tx.save(issue)
        tx.finish()
    except (Refused, InvalidInput) as refusal:
        tx.put_checked(path, before)
        return refusal.message
    finally:
        tx.act = act
    return None
