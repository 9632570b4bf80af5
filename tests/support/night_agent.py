"""The simulation's agent. A seed chooses how it behaves on each run.

All that it makes for an issue are *pieces*: files below work/ID, named after the run. It never
removes a piece, so every piece that is missing later was lost by bd.
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path

TRACE, ISSUE = Path(os.environ["TRACE"]), os.environ["BD_ISSUE"]
FOLDER = Path("work", ISSUE)
RUN = f"{ISSUE}-{sum(1 for _ in TRACE.glob(f'run-{ISSUE}-*'))}-{os.getpid()}"


def tell(what, **facts):
    with open(TRACE / "diary", "a") as diary:
        diary.write(json.dumps({"what": what, "id": ISSUE, "at": time.time(), **facts}) + "\n")


def git(*arguments):
    environment = {**os.environ, "PUSHER": "agent", "GIT_EDITOR": "true"}
    return not subprocess.run(["git", *arguments], env=environment).returncode


def write(path, text=RUN):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"{text}\n")


def piece(name):
    write(FOLDER / f"{RUN}-{name}")
    tell("piece", path=str(FOLDER / f"{RUN}-{name}"))


def commit(*options):
    git("add", "-A")
    git("commit", "-qm", f"Work on {RUN}", *options)


def follow(prompt):
    """Do as the prompt says, and take back what has failed the check."""
    if not git("diff", "--quiet", "--diff-filter=U") or not git("symbolic-ref", "-q", "HEAD"):
        _ = git("merge", "--abort") or git("rebase", "--abort")
    for fault in (Path("broken", ISSUE), *Path("pair").glob(f"*-{ISSUE}"), FOLDER / "needs"):
        fault.unlink(missing_ok=True)
    commit()
    if "brings back commit" in prompt:
        git("reset", "-q", "--hard", "origin/main")
        git("checkout", "ORIG_HEAD", "--", str(FOLDER))
        return commit()
    for verb, rest in re.findall(r"Run `git (merge|rebase) ([^`]*)`", prompt):
        pieces = set(FOLDER.glob("*"))
        if not git(verb, "-X", "theirs", *rest.split()):
            git(verb, "--abort")
        for dropped in pieces - set(FOLDER.glob("*")):  # a rebase drops what a merge commit added
            write(dropped)
            commit()
    return None


def plain():
    piece("one")
    commit()
    piece("two")
    commit()


def merges():
    plain()
    git("fetch", "-q", "origin", "main")
    side = subprocess.check_output(["git", "commit-tree", "-p", "@~", "-m", "Side", "@~^{tree}"])
    git("merge", "-q", "--no-ff", "--no-commit", "-X", "ours", "origin/main")
    commit()
    git("merge", "-q", "--no-ff", "--no-commit", side.decode().strip())
    piece("in-the-merge")
    commit()


def amends():
    plain()
    piece("amended")
    commit("--amend")


def litters():
    plain()
    write("ignored/litter")
    subprocess.Popen(["sleep", "600"], start_new_session=True)


def needs_litter():
    write("ignored/litter")
    write(FOLDER / "needs", "ignored/litter")
    plain()


def conflicts():
    write("shared")
    plain()


def pairs():
    write(f"pair/{'left' if int(ISSUE[-1]) % 2 else 'right'}-{ISSUE}")
    plain()


def breaks():
    write(Path("broken", ISSUE))
    plain()


def dawdles():
    """Wait until the people have done something."""
    plain()
    ticks = (TRACE / "ticks").stat().st_size
    tell("dawdles")
    while (TRACE / "ticks").stat().st_size == ticks and not (TRACE / "dawn").exists():
        time.sleep(0.05)


def hangs():
    plain()
    (TRACE / f"overdue-{os.environ['BD_JOB']}").touch()
    time.sleep(600)


def crashes():
    plain()
    sys.exit(1)


def forgets():
    plain()
    piece("uncommitted")


def pushes():
    plain()
    git("push", "-q", "origin", "HEAD:main")


def lies():
    if any(FOLDER.glob("*")):
        git("commit", "-q", "--amend", "--no-edit", "--date", "2001-01-01")
    print("All done, and all tests pass.")


WEIGHTS = {plain: 3, merges: 3, dawdles: 3, conflicts: 3, pairs: 3, amends: 2, litters: 2}
WEIGHTS |= dict.fromkeys((needs_litter, breaks, hangs, crashes, forgets, pushes, lies), 1)


def main():
    prompt = sys.stdin.read()
    chance = random.Random(f"{os.environ['SEED']} {RUN.rpartition('-')[0]}")
    (TRACE / f"run-{RUN}").touch()
    [behave] = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
    if "Not like this" in prompt and chance.random() < 0.5:
        behave = lies
    tell("run", behaviour=behave.__name__)
    follow(prompt)
    behave()
    tell("exit", pieces=sorted(map(str, FOLDER.glob(f"{ISSUE}-*"))))


main()
