"""Reading the manual, and running its shell examples.

The `sh` and `console` blocks of a page run in order, in one shell. In an `sh` block every command
must succeed, except one that is followed by `|| echo`, which bd must refuse.

In a `console` block, `$ ` begins a command, and the lines below it are its output. They must match
the real output, apart from ids, hashes, times, paths and the widths of columns. A line `...` stands
for any lines. A later command may use an id that the block has shown. A command must succeed unless
its output has an `Error:` line.
"""

import re
import subprocess
from pathlib import Path

from bd.model.ids import ALPHABET

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

_ID = rf"\b[a-z][a-z0-9]*-[{ALPHABET}]{{6}}\b"
_MASKS = {
    r"(?<!\S)[/~]\S+": "PATH",
    r"\b[0-9a-f]{8,}\b": "HASH",
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[\d.]+Z?)?)?|\d+:\d\d(:\d\d)?": "TIME",
    r"\b\d+ (second|minute|hour|day)s? ago|just now": "AGO",
    r"\b\d+ seconds?;": "TOOK;",
    r"[ \t]+": " ",
}
# 0 is success, 2 is wrong usage, and higher statuses come from faults or from the shell.
_REFUSED = """refused() { case $1 in 1|3|4|5) return $1;; esac; echo "Not refused: $1"; exit 1; }"""


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(text, languages):
    """The fenced blocks in these languages, each as its language and its text."""
    return re.findall(rf"(?ms)^```({languages})\n(.*?)^```", text)


def run_examples(text, folder):
    with _Shell(folder) as shell:
        shell.run(f"set -uo pipefail; {_REFUSED}")
        for language, block in blocks(text, "sh|console"):
            (_run_script if language == "sh" else _run_session)(shell, block)


def _run_script(shell, block):
    strict = re.sub(r"(?m)^(.*) \|\| (echo .*)", r"\1 && refused 0 || refused $? || \2", block)
    status, output = shell.run(f"set -ex\n{strict}\nset +ex")
    assert status == 0, output


def _run_session(shell, block):
    for command, shown in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block):
        status, output = shell.run(re.sub(_ID, lambda it: shell.ids.get(it[0], it[0]), command))
        said = f"$ {command}\n{output}"
        assert (status != 0) == bool(re.search("(?m)^Error:", shown)), said
        found = re.fullmatch(_pattern(shown), _masked(output))
        assert found, f"{said}\nThe page shows:\n{shown}"
        for name, real in zip(re.findall(_ID, _masked(shown)), found.groups(), strict=True):
            assert shell.ids.setdefault(name, real) == real, f"{said}\n{name} is another issue"


def _masked(text):
    """The lines that are not blank, with a word in place of what differs from run to run."""
    for pattern, word in _MASKS.items():
        text = re.sub(pattern, word, text)
    return "".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip())


def _pattern(shown):
    """What the masked output must match. Each id is a group."""
    lines = _masked(shown).splitlines(keepends=True)
    return "".join(
        "(?:.*\n)*?" if line == "...\n" else f"({_ID})".join(map(re.escape, re.split(_ID, line)))
        for line in lines
    )


class _Shell(subprocess.Popen):
    """One bash, so that variables and the current folder last from command to command."""

    def __init__(self, folder):
        super().__init__(
            ["bash"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.ids = {}  # the real id for each one that the page shows

    def run(self, script):
        self.stdin.write(f"{{ {script}\n}} 2>&1 </dev/null; printf '\\nend-of-output %s\\n' $?\n")
        self.stdin.flush()
        lines = []
        for line in self.stdout:
            if line.startswith("end-of-output "):
                return int(line.split()[1]), "".join(lines)
            lines.append(line)
        return self.wait() or 1, "".join(lines)
