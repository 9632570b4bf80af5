"""Plays bd's main job with the real command, in a temporary folder that it leaves behind."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / ".ledger-example"
PROGRAMS = Path(sys.executable).parent
BD = shutil.which("bd", path=str(PROGRAMS)) or "bd"
LOST_THE_RACE = 3


def git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def start(clone: Path, *arguments: str) -> subprocess.Popen[str]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([BD, *arguments], cwd=clone, encoding="utf-8", **pipes)


def show(clone: Path, process: subprocess.Popen[str]) -> int:
    output = process.communicate()[0]
    print(f"{clone.name}$ bd {shlex.join(process.args[1:])}")
    print(*(f"  {line}" for line in output.splitlines()), sep="\n")
    return process.returncode


def bd(clone: Path, *arguments: str) -> None:
    if show(clone, start(clone, *arguments)):
        sys.exit("The demo failed.")


def say(words: str) -> None:
    print(f"\n== {words}\n")


def make_clone(root: Path, name: str) -> Path:
    git(root, "clone", "remote.git", name)
    for key, value in {"name": name, "email": f"{name}@example.com"}.items():
        git(root / name, "config", f"user.{key}", value)
    git(root / name, "config", "commit.gpgsign", "false")
    return root / name


def main() -> None:
    os.environ["PYTHONIOENCODING"] = "utf-8"
    sys.stdout.reconfigure(errors="replace")
    root = Path(tempfile.mkdtemp(prefix="bd-demo-"))
    git(root, "init", "--bare", "--initial-branch=main", "remote.git")
    ana = make_clone(root, "ana")
    git(ana, "commit", "--allow-empty", "--no-verify", "-m", "Start the shop")
    git(ana, "push", "--no-verify", "origin", "HEAD:main")

    say("Ana starts a ledger. Issues are YAML files, so she copies some in, and shares them.")
    bd(ana, "init", "--prefix", "shop")
    shutil.copytree(EXAMPLE / "issues", ana / ".ledger" / "issues", dirs_exist_ok=True)
    start(ana, "count").communicate()  # any command records the new files
    bd(ana, "sync")

    say("Bob clones the repository. There is nothing to set up.")
    bob = make_clone(root, "bob")
    bd(bob, "ready", "--limit", "4")
    best = json.loads(subprocess.check_output([BD, "ready", "--limit", "0", "--json"], cwd=bob))[0]
    bd(bob, "graph", best["id"])

    say("An agent in each clone claims that issue at the same moment. Exactly one wins.")
    race = {clone: start(clone, "claim", best["id"]) for clone in (ana, bob)}
    outcome = {show(clone, process): clone for clone, process in race.items()}
    if set(outcome) != {0, LOST_THE_RACE}:
        sys.exit("The demo failed: the race did not have one winner.")
    winner, loser = outcome[0], outcome[LOST_THE_RACE]

    say("The winner closes it, which frees the work that waited.")
    bd(winner, "close", best["id"], "--reason", "Done, with a test")

    say("The other syncs, and takes the best of what is ready now.")
    bd(loser, "sync")
    bd(loser, "next")
    bd(loser, "history", best["id"])

    say("Carry on from here:")
    print(f'  export PATH={shlex.quote(str(PROGRAMS))}{os.pathsep}"$PATH"')
    print(f"  cd {shlex.quote(str(winner))}\n  bd sync && bd ready")


if __name__ == "__main__":
    main()
