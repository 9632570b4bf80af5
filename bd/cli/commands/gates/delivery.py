"""From handing work out, through its plan, to its landing."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details, lists
from bd.cli.render.style import aligned
from bd.errors import BdError, NotFound
from bd.model import plans
from bd.model.text import counted, one_line, printable
from bd.tracker.rows import AnyRow

_note = click.option("--note", metavar="TEXT", help="What the history should say about it.")
_plan_hash = click.option(
    "--plan-hash", metavar="HASH", help="Refuse unless the plan is still the one with this hash."
)


@click.command(cls=inputs.Launcher)
@options.issue()
@click.option("--to", metavar="NAME", help="Who it is for. COMMAND gets NAME as BD_ACTOR.")
@click.option("--pipe-prompt", is_flag=True, help="Give COMMAND the prompt on its stdin.")
@_note
@click.pass_obj
def dispatch(
    app: App,
    reference: str,
    program: list[str],
    to: str | None,
    pipe_prompt: bool,
    note: str | None,
) -> None:
    """Hand an issue to a worker, with a ticket and a prompt

    The issue stays open until the worker runs `bd take`. COMMAND is run without a shell, with
    BD_ISSUE, BD_TICKET and BD_PROMPT_FILE in its environment, and how it ends is recorded.

    Example:
      bd dispatch bd-k7m2xq --to agent-1
    """
    if pipe_prompt and not program:
        raise click.UsageError("--pipe-prompt needs a command, after `--`.")
    issue = app.tracker.dispatch(reference, to=to, note=note)
    heading = [lists.headline("Dispatched", issue), f"Ticket: {issue['ticket']}"]
    if not program:
        prompt = printable(issue["prompt"]).rstrip()
        app.emit(issue, lambda: [prompt] if app.quiet else [*heading, "", prompt])
        return
    from bd.cli.launching import launch

    if not (app.json or app.quiet):
        sys.stderr.write("\n".join(heading) + "\n")
        sys.stderr.flush()
    app.tracker.disconnect()
    failure = launch(
        program,
        issue,
        actor=to,
        folder=app.directory,
        feed_prompt=pipe_prompt,
        keep_stdout_clean=app.json,
    )
    ended = app.tracker.report_launch(issue["id"], issue["ticket"], failure=failure)
    standing = f"{ended['id']} is {one_line(ended['status'])}"
    if failure:
        release = f"Run `bd release {ended['id']} --force` if its worker is gone."
        hint = release if "claim" in ended else "The attempt is on record."
        raise BdError(f"The launch failed: {failure}", f"{standing}. {hint}", code="launch_failed")
    if app.json:
        app.emit({**ended, "ticket": issue["ticket"], "prompt": issue["prompt"]}, list)
    elif not app.quiet:
        app.note(f"The worker has ended, and {standing}.")


@command()
@options.issue()
@click.option(
    "--ticket", metavar="TICKET", help="The ticket. Default: BD_TICKET, if ID is BD_ISSUE."
)
@options.lease
@options.force
def take(app: App, reference: str, ticket: str | None, **settings: Any) -> None:
    """Claim an issue that was dispatched to you

    It works like `bd claim`, and also records the ticket from `bd dispatch`. A ticket is good for
    one claim.

    Example:
      bd take bd-k7m2xq --lease 2h
    """
    if ticket is None and reference.lower() == os.environ.get("BD_ISSUE", "").lower():
        ticket = os.environ.get("BD_TICKET") or None
    issues = [app.tracker.take(reference, ticket=ticket, **settings)]
    app.confirm_claims(issues)


@command()
@options.issue()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("-f", "--file", metavar="FILE", help="Read the text from FILE, or - for stdin.")
@options.words(
    "--scope", metavar="GLOB", help="Allowed paths: all that commits may change, as in src/**"
)
@options.words(
    "--verdict",
    "verdicts",
    metavar="A,B",
    help="Outcomes from which `bd land --verdict` must choose.",
)
@click.option("--tradeoffs", metavar="TEXT", help="What was weighed, and what it costs.")
@options.wait("the decision")
def plan(
    app: App, reference: str, words: tuple[str, ...], file: str | None, wait: float, **parts: Any
) -> None:
    """Submit a plan for approval, or show the current one

    A plan says how the holder will do the work. A new plan replaces the old one, and needs a new
    approval. With --wait it exits 0 once the plan is approved, 1 if it is rejected, and 4 if the
    time runs out.

    Example:
      bd plan bd-k7m2xq "Check the token before the redirect" --scope "src/auth/**"
    """
    issue: AnyRow
    is_new = words or file is not None or any(parts.values())
    if is_new:
        text = inputs.text_argument(words, file, "plan")
        issue = app.tracker.submit_plan(reference, text, **parts)
    if wait:
        issue = app.tracker.wait_for_verdict(reference, wait)
        standing = f"  It is {details.plan_standing(issue)}"
        app.emit(issue, lambda: [lists.headline("Plan of", issue), standing])
    elif is_new:
        standing = f"  It is {details.plan_standing(issue)}."
        if plans.awaits_approval(issue):
            start = "Someone else" if issue["published"] else "Run `bd sync`; someone else then"
            standing += f" {start} runs `{_decision('approve', issue)}`."
        _confirm(app, "Submitted the plan of", issue, standing)
    else:
        issue = app.tracker.get(reference)
        if "plan" not in issue:
            hint = f'Its holder submits one with `bd plan {issue["id"]} "TEXT"`. Try `bd sync`.'
            raise NotFound(f"{issue['id']} has no plan", hint, code="no_plan")
        app.emit(issue, lambda: [lists.headline("Plan of", issue), "", *_for_review(issue)])
        app.shown([issue], "plan")


@command()
@options.issue()
@click.option(
    "--note", "-r", "--reason", "note", metavar="TEXT", help="What the history should say about it."
)
@_plan_hash
@click.option(
    "--self", "self_approve", is_flag=True, help="Allow a plan submitted under your own name."
)
def approve(app: App, reference: str, **settings: Any) -> None:
    """Approve someone else's plan, or an issue that a job has filed

    Find both with `bd list --needs-you`, and read a plan with `bd plan`. A plan that you have not
    been shown is refused, unless you name it with --plan-hash.

    Example:
      bd approve bd-k7m2xq --note "Keep the old flag working"
    """
    issue = app.tracker.approve(reference, **settings)
    _confirm(
        app, "Approved the plan of" if "plan" in issue else "Approved", issue, *_decided(issue)
    )


@command()
@options.issue()
@click.option(
    "-r", "--reason", "--note", "reason", required=True, metavar="TEXT", help="What should change."
)
@_plan_hash
def reject(app: App, reference: str, reason: str, plan_hash: str | None) -> None:
    """Send back a plan, or work that is in review

    It also withdraws an approval. Work that is in review becomes open again, assigned to its
    author. An issue that a job has filed, and that waits for approval, is dropped.

    Example:
      bd reject bd-k7m2xq --reason "Leave the schema alone"
    """
    issue = app.tracker.reject(reference, reason, plan_hash=plan_hash)
    verb = "Sent back" if issue["status"] == "open" else "Rejected the plan of"
    verb = "Dropped" if issue["status"] == "closed" else verb
    is_back = issue["status"] == "open" and "assignee" in issue
    standing = [f"  It is open, and assigned to {one_line(issue['assignee'])}."] if is_back else []
    _confirm(app, verb, issue, *_decided(issue), *standing)


@command()
@options.issue()
@click.argument("name")
@_note
def stage(app: App, reference: str, name: str, note: str | None) -> None:
    """Record the stage that your work has reached

    Example:
      bd stage bd-k7m2xq testing
    """
    issue = app.tracker.stage(reference, name, note=note)
    _confirm(app, f"Recorded the stage {name.strip()} of", issue)


@command()
@options.issue()
@_note
def checkpoint(app: App, reference: str, note: str | None) -> None:
    """Record HEAD as your progress

    Example:
      bd checkpoint bd-k7m2xq --note "The tests pass"
    """
    issue = app.tracker.checkpoint(reference, note=note)
    _confirm(app, f"Checkpointed {issue['checkpoint'][:10]} for", issue)


@command()
@options.issue()
@click.option("--verdict", metavar="WORD", help="The outcome: one of those that the plan allows.")
@click.option("--allow-empty", is_flag=True, help="Allow work that needed no commit.")
@click.option("--pr", is_flag=True, help="Push this branch, and open a pull request for it.")
@_note
def land(app: App, reference: str, pr: bool, **settings: Any) -> None:
    """Put finished work in review

    It merges nothing. You must hold the issue, any plan must be approved, and HEAD must be recorded
    with `bd checkpoint`. Every commit since the claim must link the issue and keep to the plan's
    allowed paths. `bd sync` closes the issue once the work is on the default branch.

    Example:
      bd land bd-k7m2xq
    """
    if pr:
        if settings.pop("allow_empty"):
            raise click.UsageError("A pull request needs a commit, so leave out --allow-empty.")
        opened = app.tracker.land_with_pull_request(reference, **settings)
        said = [it["text"] for it in opened.get("questions", ())]
        place = opened["pull_request"]["url"] if "pull_request" in opened else " ".join(said)
        return _confirm(app, "Put in review", opened, f"  {one_line(place)}")
    issue = app.tracker.land(reference, **settings)
    work = counted(len(issue["landing"].get("commits", ())), "commit")
    step = f"  It has {work}. `bd sync` closes it once the work is merged."
    return _confirm(app, "Put in review", issue, step)


def _for_review(issue: AnyRow) -> list[str]:
    steps = [
        "",
        f"To approve this very plan: {_decision('approve', issue)}",
        f'To send it back: {_decision("reject", issue)} --reason "WHY"',
    ]
    return details.plan(issue) + (steps if plans.awaits_approval(issue) else [])


def _decision(verb: str, issue: AnyRow) -> str:
    # It is there to be pasted, and a fetched plan may hold anything in place of a hash.
    digits = "".join(filter(str.isalnum, str(issue["plan"].get("hash"))))
    return f"bd {verb} {issue['id']} --plan-hash {digits[:12]}"


def _decided(issue: AnyRow) -> list[str]:
    if "plan" not in issue:
        return []
    decided = issue["plan"]
    facts = {
        "Hash": str(decided.get("hash"))[:12],
        "Scope": ", ".join(plans.texts_of(decided, "scope")) or "any file",
        "Plan": one_line(str(decided.get("text", "")), 200),
    }
    return aligned(([(name, "dim"), (one_line(fact), "")] for name, fact in facts.items()), "  ")


def _confirm(app: App, verb: str, issue: AnyRow, *more: str) -> None:
    app.confirm(issue, lambda: [*lists.outcomes(verb, [issue]), *more])
