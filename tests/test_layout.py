"""SQL and git's command lines are strings, so import-linter cannot see where they stand."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "bd"


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"\b(SELECT|INSERT|DELETE FROM|IS NULL)\b|\._where\(", "store/index"),
        (r"repository\.(run|output|start)\(|start_git\(|\[\s*\"git\",", "git"),
    ],
)
def test_each_has_one_home(pattern, home):
    holders = [path for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text("utf-8"))]
    assert {path.parent.relative_to(SOURCE).as_posix() for path in holders} == {home}
