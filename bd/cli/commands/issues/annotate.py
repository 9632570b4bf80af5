"""Comments, notes and labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render import lists
from bd.cli.render.style import WIDEST_TITLE, aligned, paint
from bd.model.text import counted, one_line
from bd.tracker.issues.edit import Edit

if TYPE_CHECKING:
    from bd.tracker.rows import LabelReceipt


_text = options.stacked(
    click.argument("words", metavar="[TEXT]", nargs=-1),
    click.option("-m", "--message", metavar="TEXT", help="The text, if it is not the argument."),
    click.option("-f", "--file", metavar="FILE", help="Read the text from FILE, or - for stdin."),
    click.option("--stdin", is_flag=True, help="Read the text from stdin."),
    options.expected_revision,
)


@command()
@options.issue(metavar="[ID]", required=False)
@_text
@click.option("-a", "--author", metavar="NAME", help="Sign it as NAME.")
def comment(app: App, reference: str | None, **settings: Any) -> None:
    """Add a comment to an issue

    Anyone may comment, whoever holds the issue. Without an id, the comment is on the one issue that
    you hold. Put its text in quotes then, since the first of several arguments is always an id.

    Example:
      bd comment bd-k7m2xq "It happens only with an empty cache"
      bd comment "The parser is done"
    """
    has_text = settings["words"] or settings["stdin"]
    has_text = has_text or settings["message"] is not None or settings["file"] is not None
    if reference is not None and not has_text:  # the only argument
        reference, settings["words"] = None, (reference,)
    is_typed = settings["words"] not in ((), (inputs.STDIN,))
    text = _take_text(settings, "comment")
    if reference is None and not is_typed:  # such text cannot have been meant as an id
        reference = app.tracker.current()["id"]
    added = app.part(Edit).comment(reference, text, **settings)
    app.confirm(added, lambda: [f"Commented on {added['issue_id']}"])


@command()
@options.issue()
def comments(app: App, reference: str) -> None:
    """Show an issue's comments

    Example:
      bd comments bd-k7m2xq
    """
    from bd.cli.render import details

    entries = app.tracker.comments(reference)
    app.emit(entries, lambda: list(details.comments(entries)) or ["No comments."])


@command()
@options.issue()
@_text
def note(app: App, reference: str, **settings: Any) -> None:
    """Add a line to an issue's notes

    Notes are a field that can be rewritten later. A comment is signed, and stays.

    Example:
      bd note bd-k7m2xq "Parser done; the tests are next"
    """
    text = _take_text(settings, "note")
    issue = app.part(Edit).note(reference, text, **settings)
    app.confirm(issue, lambda: [lists.headline("Noted on", issue)])


label = Group(
    "label",
    help="""Add, remove, rename and list labels

    Example:
      bd label add bd-k7m2xq bd-9wd4fa api
    """,
)
_ids_then_label = options.stacked(options.issues, click.argument("name", metavar="LABEL[,LABEL]"))


@command("add", group=label)
@_ids_then_label
def add_label(app: App, references: tuple[str, ...], name: str) -> None:
    """Give issues labels

    Example:
      bd label add bd-k7m2xq api,urgent
    """
    names = _labels_in(name)
    _report(
        app, f"Added {one_line(', '.join(names))} to", app.part(Edit).label(*references, add=names)
    )


@command("remove", group=label)
@_ids_then_label
def remove_label(app: App, references: tuple[str, ...], name: str) -> None:
    """Take labels off issues

    Example:
      bd label remove bd-k7m2xq needs-human
    """
    # An import or a hand edit can bring a label that holds a comma.
    is_whole = "," in name and any(
        name in i.get("labels", ()) for i in app.tracker.show(*references)
    )
    names = [name] if is_whole else _labels_in(name)
    receipts = app.part(Edit).label(*references, remove=names)
    _report(app, f"Removed {one_line(', '.join(names))} from", receipts)


@command("rename", group=label)
@click.argument("name", metavar="OLD")
@click.argument("new")
def rename_label(app: App, name: str, new: str) -> None:
    """Rename a label on every issue

    Example:
      bd label rename back-end backend
    """
    issues = app.tracker.rename_label(name, new)
    amount = counted(len(issues), "issue")
    app.confirm(issues, lambda: [f"Renamed {one_line(name)} to {one_line(new)} on {amount}"])


@command("list", group=label)
@options.issue()
def list_labels(app: App, reference: str) -> None:
    """Show an issue's labels

    Example:
      bd label list bd-k7m2xq
    """
    names = app.tracker.get(reference).get("labels", [])
    app.emit(names, lambda: [one_line(name) for name in names] or ["No labels."])


@command("list-all", group=label)
def list_all_labels(app: App) -> None:
    """Show every label, and how many issues have it

    Example:
      bd label list-all
    """
    totals = app.tracker.labels()
    rows = ([(one_line(entry["label"]), ""), (f"{entry['count']:6,}", "")] for entry in totals)
    app.emit(totals, lambda: aligned(rows) or ["No labels."])


def _take_text(settings: dict[str, Any], what: str) -> str:
    """Remove the options that give the text from `settings`, and return the text."""
    words, message, file, stdin = map(settings.pop, ("words", "message", "file", "stdin"))
    if words and message is not None:
        raise click.UsageError(f"The {what} is given twice.")
    typed = words if message is None else [message]
    return inputs.text_argument(typed, inputs.file_or_stdin(file, stdin), what)


def _labels_in(typed: str) -> list[str]:
    if not (names := options.split(typed)):
        raise click.UsageError("A label cannot be empty.")
    return list(dict.fromkeys(names))


def _report(app: App, verb: str, receipts: list[LabelReceipt]) -> None:
    lines = (
        f"{'No change to' if lists.is_unchanged(it) else verb} {paint(it['issue_id'], 'cyan')}: "
        f"{one_line(it['title'], WIDEST_TITLE)}"
        for it in receipts
    )
    app.confirm(receipts, lambda: dict.fromkeys(lines))
