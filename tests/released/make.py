"""Makes the fixture of a release: a remote, a peer, a used clone, and what the release saw in them.

Run it once for each release, with that release installed: `python tests/released/make.py`.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import zlib
from contextlib import ExitStack
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import bd

HERE = Path(__file__).resolve().parent
ZONE = "EAST-9"  # nine hours east of UTC, where midnight falls on another day


def observe(folder, now, observer=None):
    """What bd says about a clone at the time `now`. The tests ask the same questions."""
    with bd.Tracker(folder, clock=lambda: now, observer=observer) as tracker:
        names = sorted(row["id"] for row in tracker.list(include_closed=True))
        issues = {name: tracker.get(name) for name in [*names, "bd-deleted"]}
        return {
            "issues": {name: {**issue, "path": None} for name, issue in issues.items()},
            "history": {name: tracker.history(name) for name in issues},
            "ready": [row["id"] for row in tracker.ready()],
            "blocked": sorted(row["id"] for row in tracker.blocked()),
            "conflicts": tracker.conflicts(),
            "memories": tracker.memories(),
            "settings": tracker.settings(),
            "held": sorted(row["id"] for row in tracker.held()),
        }


def pack(root, archive):
    """Archive the folders in `root`, with placeholders for the machine's name and paths."""
    (root / "bob/.git/hooks/bd-path").write_text("/usr/local/bin/bd\n")
    for path in _files_with(root, str(root)):
        text = path.read_text().replace(str(root), "@ROOT@")
        path.write_text(re.sub(r'"host": "[^"]*"', '"host": ""', text))

    def without_owner(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(archive, "w:xz") as tar:
        for folder in sorted(root.iterdir()):
            tar.add(folder, folder.name, filter=without_owner)


def unpack(archive, root):
    """Lay out `remote.git`, its peer `api.git` and the clone `bob` as if they were made here."""
    subprocess.run(["tar", "-xJf", archive, "--no-same-owner"], cwd=root, check=True)
    for path in _files_with(root, "@ROOT@"):
        path.write_text(path.read_text().replace("@ROOT@", str(root)))
    # Two things are named by a hash of where they are: the worker's place, and a peer's copy.
    for path in list(root.glob("bob/.git/bd-worker/*/*.json")):
        here = {"host": os.uname().nodename, "path": str(path.parent)}
        here["inode"] = path.parent.stat().st_ino
        path.write_text(json.dumps({**json.loads(path.read_text()), **here}))
        path.rename(path.with_stem(f"{zlib.crc32(json.dumps(here).encode()):08x}"))
    for path in list(root.glob("bob/.git/bd/peers/*")):
        path.rename(path.with_name(sha256(f"{root}/api#ledger".encode()).hexdigest()[:16]))


def _files_with(root, text):
    return [it for it in root.rglob("*") if it.is_file() and text.encode() in it.read_bytes()]


def use_a_forge(folder):
    """What the story cannot store by itself: a pull request, and an outsider's issue."""
    sys.path.insert(0, str(HERE.parent))
    from support.github import GitHubStandIn
    from support.world import git

    def run(*command, check=True):
        subprocess.run(command, cwd=folder / "ana", check=check)

    clone = SimpleNamespace(git=partial(git, folder / "ana"))
    with ExitStack() as cleanup:
        site = GitHubStandIn(SimpleNamespace(remote=folder / "remote.git", cleanup=cleanup), clone)
        os.environ["BD_FORGE_TOKEN_127_0_0_1"] = site.token
        clone.git("config", "bd.forge", site.kind)
        site.make_label("agent")
        site.label(number := site.file("Filed outside", "It fails", by="stranger", labels=()))
        site.say(number, "For me too", by="stranger")
        run("bd", "forge", "sync", "--label", "agent")
        run("bd", "create", "The pulled one", "--id", "bd-pulled", "-l", "pulled")
        change = "echo pulled >pulled && git add . && git commit -qm Work"
        run("bd", "work", "--pr", "--label", "pulled", "--", "sh", "-c", change)
        # Last, because a pool that runs well removes the record of one that did not.
        run("bd", "work", "--label", "faulty", "--", "sh", "-c", "exit 127", check=False)
        run("bd", "sync")
    (folder / "remote.git/hooks/update").unlink()


def main(home):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(HOME=str(home), PATH=path, TZ=ZONE, GIT_CONFIG_NOSYSTEM="1")
    time.tzset()
    made, root = (Path(tempfile.mkdtemp(dir=home)) for _ in range(2))
    archive = HERE / f"{bd.__version__}.tar.xz"
    subprocess.run(["bash", "-eu", HERE / "story.sh", bd.__version__], cwd=made, check=True)
    use_a_forge(made)
    shutil.rmtree(made / "ana")
    pack(made, archive)

    unpack(archive, root)
    subprocess.run(["git", "clone", "-q", "remote.git", "fresh"], cwd=root, check=True)
    now = round(time.time()) + 1
    seen = {"now": now, **{name: observe(root / name, now) for name in ("fresh", "bob")}}
    with gzip.open(HERE / f"{bd.__version__}.json.gz", "wt") as file:
        json.dump(seen, file, indent=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
