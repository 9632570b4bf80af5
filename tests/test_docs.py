"""The manual's examples run, its links lead somewhere, and its references match the code."""

import re
import runpy
import subprocess
import sys

import click
import pytest

from bd.cli.registry import cli
from bd.model.fields import FIELDS

from support.manual import PAGES, ROOT, blocks, run_examples, text_of


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize(
    "page", [it for it in PAGES if blocks(text_of(it), "sh|console")], ids=lambda it: it.name
)
def test_the_shell_examples_run(world, page):
    """They run as the user `ana`, in a repository `shop` that has a remote."""
    clone = world.repository("shop")
    clone.git("config", "user.name", "ana")
    run(world.root, "git", "clone", "-q", "--bare", clone.path, world.remote)
    clone.git("remote", "add", "origin", world.remote)
    clone.git("fetch", "-q")
    if not any("bd init" in block for _, block in blocks(text_of(page), "sh|console")):
        clone.api.init("bd")
    run_examples(text_of(page), clone.path)
    assert clone.api.count()["count"] > 0


SESSION = """```console
$ echo Made bd-33x48e and bd-hm7z4f at 16:01:15
Made shop-k7m2xq and shop-9wd4fa at 09:30:00
$ test shop-9wd4fa = bd-hm7z4f && printf 'One\\nTwo\\n\\nbd-33x48e  in /a/b\\n'
One
...
shop-k7m2xq in ~/shop
$ echo Error: no; false
Error: no
```
```sh
(exit 3) || echo "exit $?"
true
```"""


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("One\n", "Three\n"),
        ("...\n", ""),
        ("shop-k7m2xq in", "shop-9wd4fa in"),
        ("; false", ""),
        ("16:01:15", "16:01:15; false"),
        ("exit 3", "exit 0"),
        ("exit 3", "exit 2"),
        ("true", "false\ntrue"),
    ],
)
def test_an_example_that_is_wrong_fails(tmp_path, right, wrong):
    run_examples(SESSION, tmp_path)
    with pytest.raises(AssertionError):
        run_examples(SESSION.replace(right, wrong), tmp_path)


def test_the_python_example_runs(ana):
    [(_, example)] = blocks(text_of(ROOT / "docs" / "python-api.md"), "python")
    assert run(ana.path, sys.executable, "-c", example) == "1 of 1\nNow ready: Build the API\n"


def test_the_demo_plays_and_says_where_to_go_on(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    output = run(tmp_path, sys.executable, ROOT / "docs" / "demo.py")
    assert "3 attempts failed. The last: Should half a cent go up or down?" in output
    clone = re.search(r"(?m)^  cd (\S+)$", output)[1]  # a hash may end in "cd" too
    assert run(clone, "git", "log", "-2", "--format=%s") == "Ship it\nApply a code\n"


def test_the_references_are_current():
    for page, wanted in runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["pages"]().items():
        assert text_of(page) == wanted, "Run `make docs`."


def test_every_command_has_an_example():
    context = click.Context(cli)
    pending = [cli.get_command(context, name) for name in cli.list_commands(context)]
    for command in pending:
        assert re.search(r"(?s)Example:.*\bbd ", command.help), command.name
        pending += [it for it in getattr(command, "commands", {}).values() if not it.hidden]


def test_the_format_page_names_every_stored_field_in_order():
    rows = re.findall(r"(?m)^\| (`.*?) \|", text_of(ROOT / "docs" / "format.md"))
    assert re.findall(r"`(\w+)`", " ".join(rows)) == list(FIELDS)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", text_of(target).lower())
                assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]
        assert page.name == "README.md" or f"{page.name})" in text_of(ROOT / "README.md")


@pytest.mark.parametrize("before", ["0" * 40, "1" * 40, "HEAD~1"])
def test_the_actions_example_takes_a_first_and_a_forced_push(solo, before):
    solo.commit("Tidy")
    workflow = text_of(ROOT / "docs" / "hooks-and-gates.md")
    script = re.search(r"(?m)^ +(if git .*)", workflow)[1]
    assert run(solo.path, "env", f"BEFORE={before}", "bash", "-ec", script)
