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
  - {name: apply, title: Apply a code, blocked_by: [tables]}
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
git add . && git commit --quiet --message "$title"
"""
WORK = ("bd", "work", "--jobs", "3", "--merge", "--", "../agent")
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

    say("In another clone, a pool runs a scripted agent on each issue that is ready, and merges.")
    pool = make_clone(root, "pool")
    show(pool, *WORK, status=ONE_FAILED)

    say("One issue failed three times, so it became a question. Ana answers it.")
    show(ana, "bd", "sync")
    show(ana, "bd", "list", "--needs-you")
    stuck = next(word for word in quietly(ana, "bd", "ready").split() if word.startswith("shop-"))
    show(ana, "bd", "answer", stuck, "Always round down")

    say("The next attempt has the answer in its prompt, and the rest of the plan follows.")
    show(pool, *WORK)
    show(ana, "git", "pull", "--quiet", "--ff-only")
    show(ana, "git", "log", "--format=%h %s")

    say("Carry on from here:")
    print(f'  export PATH={shlex.quote(str(PROGRAMS))}{os.pathsep}"$PATH"')
    print(f"  cd {shlex.quote(str(ana))}\n  bd sync && bd history {stuck}")


if __name__ == "__main__":
    main()
