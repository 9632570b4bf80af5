"""Release 0.9.0, taken from the project's own history, to run beside this one."""

import os
import subprocess
import sys
from pathlib import Path

from support.world import finish, need

RELEASE = "4d27fa56505bec48af0a72421ee1ee9b70b7b466"
_ROOT = Path(__file__).parents[2]


class Previous:
    def __init__(self, folder):
        command = ["git", "archive", RELEASE, "bd", "hooks"]
        archive = subprocess.run(command, cwd=_ROOT, capture_output=True).stdout
        need(archive, "the project's history, with release 0.9.0,")
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        self._folder = folder

    def start(self, clone, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "bd", *map(str, arguments)],
            cwd=clone.path,
            env={**os.environ, "PYTHONPATH": str(self._folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run(self, clone, *arguments, code=0):
        result = finish(self.start(clone, *arguments))
        assert code in (None, result.code), result
        return result
