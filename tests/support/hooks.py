"""Real commits, which a hook may refuse."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
ONE, TWO, UNKNOWN = "bd-k7m2xq", "bd-9wd4fa", "bd-zz9zz9"


def add_issues(clone, **fields):
    clone.api.create("Fix login", issue_id=ONE, **fields)
    clone.api.create("Add logout", issue_id=TWO)


def stage(clone, files):
    for name, text in files.items():
        (clone.path / name).parent.mkdir(parents=True, exist_ok=True)
        (clone.path / name).write_text(text)
    clone.git("add", "-f", "--", *files)


def accepted(clone, *arguments, env=None):
    """Run `git commit`, and return what it and its hooks said."""
    done = clone.git("commit", "-q", "--allow-empty", *arguments, check=False, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def refused(clone, *arguments, env=None):
    head = clone.git("rev-parse", "HEAD")
    done = clone.git("commit", "-q", "--allow-empty", *arguments, check=False, env=env)
    assert done.returncode and clone.git("rev-parse", "HEAD") == head, done.stderr
    return done.stdout + done.stderr


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    path.chmod(0o755)
    return path


def typing(clone, first_line):
    """The environment of an editor in which someone types one line at the top."""
    script = '#!/bin/sh\n{ printf %s "$TYPED"; cat "$1"; } > "$1.new" && mv "$1.new" "$1"\n'
    editor = executable(clone.world.root / "editor", script)
    return {"GIT_EDITOR": editor.as_posix(), "TYPED": first_line}
