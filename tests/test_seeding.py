"""A property test draws the same examples, whichever tests ran before it."""

import sys
from types import ModuleType

from hypothesis import given, settings
from hypothesis import strategies as st


def examples():
    drawn = []

    @settings(max_examples=200)
    @given(st.text())
    def draw(text):
        drawn.append(text)

    draw()
    return drawn


def test_an_import_does_not_change_the_examples(tmp_path, monkeypatch):
    before = examples()
    module = ModuleType("late")
    module.__file__ = str(tmp_path / "late.py")
    (tmp_path / "late.py").write_text(f"WORDS = {[f'word{n}' for n in range(500)]}")
    monkeypatch.setitem(sys.modules, "late", module)
    assert examples() == before
