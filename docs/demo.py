"""Plays bd's main job with the real command, in a temporary folder that it leaves behind."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(sys.executable).parent

PLAN = """\
title: Discount codes
children:
  - {name: tables, title: Add the tables}
  - {name: apply, title: Apply a code, blocked_by: [tables], labels: [needs-review]}
  - {name: field, title: Add the field, blocked_by: [tables]}
  - {name: round, title: Round the total, blocked_by: [tables]}
  - {name: ship, title: Ship it, blocked_by: [apply, field, round]}
"""
AGENT = """\
#!/bin/sh
# Stands in for a coding agent. The prompt is on stdin, and begins with "# ID: TITLE".
prompt=$(cat)
title=$(echo "$prompt" | sed -n '1s/^[^:]*: //p')
sleep 1
if [ "$title" = "Round the total" ] && ! echo "$prompt" | grep -q "^ *Answer from"; then
    exec bd release "$BD_ISSUE" --failed --note "Should half a cent go up or down?"
fi
echo "$title" > "$BD_ISSUE.txt"
echo "$prompt" | grep -q "expired" && echo "Refuse a code that has expired" >> "$BD_ISSUE.txt"
git add . && git commit --quiet --message "$title"
"""
CHECK = "git show --check"
WORK = ("bd", "work", "--jobs", "3", "--merge", "--check", CHECK, "--", "../agent")
ONE_FAILED = 1


def quietly(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, encoding="utf-8")
    return done.stdout.strip()


def show(clone: Path, *command: str, status: int = 0) -> None:
    print(f"{clone.name}$ {shlex.join(command)}", flush=True)
    if subprocess.call(command, cwd=clone, stdin=subprocess.DEVNULL) != status:
        sys.exit("The demo failed.")


def say(words: str) -> None:
    print(f"\n== {words}\n")


def make_clone(root: Path, name: str) -> Path:
    quietly(root, "git", "clone", "remote.git", name)
    settings = {
        "user.name": name,
        "user.email": f"{name}@example.com",
        "commit.gpgsign": "false",
        "core.hooksPath": ".git/hooks",
    }
    for key, value in settings.items():
        quietly(root / name, "git", "config", key, value)
    return root / name


def main() -> None:
    root = Path(tempfile.mkdtemp(prefix="bd-demo-"))
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(XDG_STATE_HOME=str(root), GIT_PAGER="cat")  # the worktrees stay in there
    (root / "plan.yaml").write_text(PLAN)
    (root / "agent").write_text(AGENT)
    (root / "agent").chmod(0o755)
    quietly(root, "git", "init", "--bare", "--initial-branch=main", "remote.git")
    ana = make_clone(root, "ana")
    quietly(ana, "git", "commit", "--allow-empty", "-m", "Start the shop")
    quietly(ana, "git", "push", "--set-upstream", "origin", "HEAD:main")
    quietly(ana, "bd", "init", "--prefix", "shop")
    quietly(ana, "bd", "config", "set", "claims.retry_after", "1s")

    say("Ana files a plan, and shares it through the git remote.")
    show(ana, "cat", "../plan.yaml")
    show(ana, "bd", "create", "--file", "../plan.yaml")
    show(ana, "bd", "sync")

    say("The night: in Bob's clone, a pool runs a scripted agent on each issue that is ready.")
    pool = make_clone(root, "bob")
    show(pool, *WORK, status=ONE_FAILED)

    say("The morning: one issue failed three times, and one asked for review. The rest are merged.")
    show(ana, "bd", "sync")
    show(ana, "bd", "list", "--needs-you")
    stuck, reviewed = (
        quietly(ana, "bd", "list", "--ids", "--label", it) for it in ("needs-human", "needs-review")
    )
    show(ana, "bd", "answer", stuck, "Always round down")
    show(ana, "bd", "review", reviewed, "--diff")
    show(ana, "bd", "reject", reviewed, "--reason", "What about a code that has expired?")
    show(ana, "bd", "sync")

    say("The next attempts have Ana's words in their prompts. What she sent back returns to her.")
    show(pool, *WORK)
    show(ana, "bd", "sync")
    show(ana, "bd", "review", reviewed, "--diff")
    show(ana, "bd", "review", reviewed, "--accept", "--merge", "--check", CHECK)

    say("That frees the last issue of the plan.")
    show(pool, *WORK)
    show(ana, "git", "pull", "--quiet", "--ff-only")
    show(ana, "git", "log", "--format=%h %s")

    say("Carry on from here:")
    print(f'  export PATH={shlex.quote(str(PROGRAMS))}{os.pathsep}"$PATH"')
    print(f"  cd {shlex.quote(str(ana))}\n  bd sync && bd history {stuck}")


if __name__ == "__main__":
    main()
