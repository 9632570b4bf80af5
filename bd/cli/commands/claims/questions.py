"""Asking a person, and answering."""

from __future__ import annotations

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details, lists
from bd.tracker.rows import AnyRow


@command()
@options.issue()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("-r", "--reason", metavar="TEXT", help="What a person must decide; the same as TEXT.")
@click.option("-p", "--priority", metavar="N", help="Its priority meanwhile. Default: one up.")
@click.option("--release", is_flag=True, help="Also give the issue back.")
@options.wait("the answer")
def escalate(
    app: App,
    reference: str,
    words: tuple[str, ...],
    reason: str | None,
    priority: str | None,
    release: bool,
    wait: float,
) -> None:
    """Put a question to a person

    Until someone runs `bd answer`, the issue has a raised priority and the label needs-human, and
    `bd next` passes over it. The answer ends your claim, unless you --wait for it. Without a
    question, --wait waits for those that are already open. It exits 4 if the time runs out.

    Example:
      bd escalate bd-k7m2xq "Which payment provider?" --release
    """
    if words and reason is not None:
        raise click.UsageError("Give the question as TEXT or with --reason, not both.")
    reason = inputs.text_argument(words, None, "question") if words else reason
    issue: AnyRow
    if reason is not None:
        issue = app.tracker.escalate(
            reference, reason, priority=priority, release=release, wait=wait
        )
    elif wait and not (release or priority):
        issue = app.tracker.wait_for_answer(reference, wait)
    else:
        raise click.UsageError("Give the question, as TEXT or with --reason.")
    if wait:
        app.emit([issue], lambda: details.awaited(issue))
    else:
        verb = f"Escalated{' and released' if release else ''}, at P{issue['priority']},"
        app.confirm([issue], lambda: [lists.headline(verb, issue), *_unpublished(app, issue)])


@command()
@options.issue()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("-f", "--file", metavar="FILE", help="Read the text from FILE, or - for stdin.")
@options.words_or_none(
    "--question", "questions", metavar="A,B", help="Answer only these; `bd show` gives their ids."
)
@click.option("--keep-claim", is_flag=True, help="Leave the issue with whoever asked.")
def answer(
    app: App,
    reference: str,
    words: tuple[str, ...],
    file: str | None,
    questions: list[str] | None,
    keep_claim: bool,
) -> None:
    """Answer an issue's questions, and hand it back to the agents

    Find questions with `bd list --needs-you`, and read them with `bd show`. The answer is refused
    while a question is open that you have not been shown. An answer sets the count of failed
    attempts back to zero.

    Example:
      bd answer bd-k7m2xq "Use the one that we have a contract with"
    """
    text = inputs.text_argument(words, file, "answer")
    issue = app.tracker.answer(reference, text, questions=questions, keep_claim=keep_claim)
    app.confirm(issue, lambda: [*details.answered(issue, app.now()), *_unpublished(app, issue)])


def _unpublished(app: App, issue: AnyRow) -> list[str]:
    is_local = not issue["published"] and app.tracker.where()["remote"]
    return ["  It is not published yet: others see it after `bd sync`."] if is_local else []
