"""Rules about the source that neither ruff nor import-linter can check."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

import bd

SOURCE = Path(__file__).parents[1] / "bd"


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"\b(SELECT|INSERT|DELETE FROM|IS NULL)\b|\._where\(", "store/index"),
        (r"repository\.(run|output|start)\(|start_git\(|\[\s*\"git\",", "git"),
    ],
)
def test_sql_and_git_command_lines_each_have_one_home(pattern, home):
    holders = [path for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text("utf-8"))]
    assert {path.parent.relative_to(SOURCE).as_posix() for path in holders} == {home}


def test_no_class_or_type_alias_is_defined_twice():
    source = "\n".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    classes = re.findall(r"(?m)^ *class (\w+)[(:]", source)
    names = Counter([*classes, *re.findall(r"(?m)^([A-Z][a-z]\w*) = ", source)])
    assert names["Tracker"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_no_file_is_longer_than_450_lines():
    lengths = {path: path.read_text("utf-8").count("\n") for path in SOURCE.rglob("*.py")}
    assert [path for path, length in lengths.items() if length > 450] == []


def test_the_package_loads_every_name_that_its_stub_exports():
    stub = ast.parse((SOURCE / "__init__.pyi").read_text("utf-8"))
    exported = [node.asname for node in ast.walk(stub) if isinstance(node, ast.alias)]
    assert [getattr(bd, name).__name__ for name in exported] == exported
    assert bd.__all__ == [*exported, "__version__"]
