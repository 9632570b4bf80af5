"""A temporary home with repositories in it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks import boards

BD = shutil.which("bd", path=os.path.dirname(sys.executable)) or "bd"
_SETTINGS = ("GIT_", "BD_", "BEADS_", "XDG_")


def run(folder: Path, *command: object, stdin: bytes | None = None) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, input=stdin, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{command} failed in {folder}:\n{done.stderr.decode()}")
    return done.stdout.decode()


class Workshop:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.outer_environment = dict(os.environ)  # for pip, which needs the user's settings
        self._count = 0
        (root / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n"
        )
        for name in [name for name in os.environ if name.startswith(_SETTINGS)]:
            del os.environ[name]
        os.environ.update(HOME=str(root), XDG_CONFIG_HOME=str(root), GIT_CONFIG_NOSYSTEM="1")

    def place(self, name: str) -> Path:
        self._count += 1
        return self.root / f"{self._count}-{name}"

    def repository(self, code_commits: int = 1) -> Path:
        folder = self.place("repository")
        run(self.root, "git", "init", "-q", folder)
        changes = ((f"src/{n % 50}.txt", b"%d\n" % n) for n in range(code_commits))
        add_commits(folder, "main", changes, is_new=True)
        run(folder, "git", "reset", "-q", "--hard")
        return folder

    def ledger(self, board: list[boards.Task], code_commits: int = 1) -> Path:
        folder = self.repository(code_commits)
        run(folder, BD, "init", "--prefix", "bd")
        run(folder, BD, "import", boards.write_jsonl(board, self.place("board.jsonl")))
        return folder

    def publish(self, folder: Path) -> Path:
        """Give the repository a bare remote that holds its code and any ledger."""
        remote = self.place("remote.git")
        run(self.root, "git", "clone", "-q", "--bare", "--no-local", folder, remote)
        run(folder, "git", "remote", "add", "origin", remote)
        run(folder, "git", "fetch", "-q")
        return remote

    def clone(self, source: Path) -> Path:
        folder = self.place("clone")
        run(self.root, "git", "clone", "-q", source, folder)
        return folder


def add_commits(
    folder: Path, branch: str, changes: Iterable[tuple[str, bytes]], *, is_new: bool = False
) -> None:
    """One commit for each (path, content), far faster than commands could make them."""
    script = []
    for number, (path, content) in enumerate(changes):
        message = f"Change {number}"
        parent = "" if number or is_new else f"from refs/heads/{branch}^0\n"
        header = (
            f"commit refs/heads/{branch}\n"
            f"committer Bench <bench@example.com> {1_780_000_000 + number} +0000\n"
            f"data {len(message)}\n{message}\n{parent}M 644 inline {path}\ndata {len(content)}\n"
        )
        script += [header.encode(), content, b"\n"]
    run(folder, "git", "fast-import", "--quiet", stdin=b"".join(script))
