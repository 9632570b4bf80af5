"""What has been released keeps working. The files beside this one may grow, but never change."""

import json
import subprocess
from pathlib import Path

from bd.formats import documents, layout

HERE = Path(__file__).parent


def with_ledger_of_format_1(world):
    """The stream is `git fast-export ledger`, so it gives back the very same commits."""
    clone = world.repository("old")
    stream = (HERE / "format-1.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=clone.path, check=True)
    return clone


def test_a_ledger_of_format_1_opens_with_the_same_issues_and_revisions(world):
    clone = with_ledger_of_format_1(world)
    expected = json.loads((HERE / "format-1.json").read_bytes())
    assert clone.tip() == expected["tip"]
    for wanted in expected["issues"]:
        found = clone.api.get(wanted["id"])
        assert {key: found.get(key) for key in wanted} == wanted
    assert clone.api.memories() == expected["memories"]
    assert clone.api.setting("claims.lease") == "2h"
    assert (clone.heard.warnings, clone.tip()) == ([], expected["tip"])


def test_every_file_of_format_1_is_written_back_byte_for_byte(world):
    clone = with_ledger_of_format_1(world)
    listing = clone.git("rev-list", "--objects", "ledger").splitlines()
    files = [(blob, path) for blob, _, path in (line.partition(" ") for line in listing)]
    files = [(blob, path) for blob, path in files if path.endswith(".yaml")]
    assert {layout.kind_of(path) for _, path in files} == {"issue", "config", "memory"}
    for blob, path in files:
        data = subprocess.check_output(["git", "cat-file", "blob", blob], cwd=clone.path)
        assert documents.dump(documents.load(path, data)) == data
