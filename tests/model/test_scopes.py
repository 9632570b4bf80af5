from itertools import product

import pytest

from bd.errors import InvalidInput
from bd.model.scopes import Reserved, as_scope, in_scope, overlap, scope_of


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src", "src/auth/keys.py", True),
        ("src/auth", "src/authors", False),
        ("src/**", "**/test_*.py", True),
        ("src/*", "src/auth/keys.py", False),
        ("src/*.py", "src/*.js", False),
        ("src/a*", "src/*b", True),
        ("src/a*", "src/b*", False),
        ("**/*.md", "setup.py", False),
        ("**/*.md", ".github", True),
        ("lib/v1.2", "lib/v1.2/core.c", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("src/?.py", "src/ab.py", False),
    ],
)
def test_overlap(one, other, expected):
    assert overlap(one, other) == overlap(other, one) == expected


def test_globs_overlap_just_when_some_path_is_in_both():
    def joined(pieces, most):
        return ["/".join(it) for n in range(1, most + 1) for it in product(pieces, repeat=n)]

    globs, paths = joined(("a", "b", "*", "**"), 3), joined("ab", 6)
    covered = {glob: {path for path in paths if in_scope(path, [glob])} for glob in globs}
    reserved = Reserved((glob, [glob]) for glob in globs)
    for glob in globs:
        expected = {other for other in globs if covered[glob] & covered[other]}
        assert set(reserved.rivals([glob])) == expected, glob


def test_a_scope_has_one_stored_form():
    assert as_scope("./src\\auth/, docs//*.md, src/auth") == ["src/auth", "docs/*.md"]
    for odd in ("../x", "!src", "src/{a,b}", "a\nb", "x" * 501):
        with pytest.raises(InvalidInput, match="cannot be a scope"):
            as_scope(odd)


@pytest.mark.parametrize("stored", ["Only the backend", 7, {"a": 1}, [["a"]], ["../x"], None])
def test_anything_else_under_that_key_is_no_scope(stored):
    assert scope_of({"scope": stored}) == []
