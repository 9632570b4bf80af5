import pytest

from bd.model import likeness
from bd.model.text import folded


@pytest.mark.parametrize(
    ("one", "other", "is_alike"),
    [
        ("Login times out on Safari", "Safari: login timing out", True),
        ("Fix the crash in CSV export", "CSV export crashes", True),
        ("Café menu is empty", "CAFE\u0301 menu empty!", True),
        ("ログイン画面が落ちる", "ログイン画面が落ちる問題", True),
        ("Fix login", "Fix logout", False),
        ("Tag and publish release 1.3", "Tag and publish release 1.4", False),
        ("Add tests for the parser", "Add tests for the board", False),
        ("…", "?!", False),
    ],
)
def test_titles_are_alike_by_their_words(one, other, is_alike):
    assert bool(list(likeness.pairs({"a": one, "b": other}))) == is_alike
    assert all(term in folded(one) for term in likeness.terms_of(one))


def test_the_short_cut_misses_no_pair():
    words = ["red", "green", "blue", "cyan", "pink", "gold"]
    titles = {
        str(n): " ".join(w for at, w in enumerate(words) if n >> at & 1) for n in range(1, 64)
    }
    terms = {name: likeness.terms_of(title) for name, title in titles.items()}
    assert {pair[:2] for pair in likeness.pairs(titles)} == {
        (a, b)
        for a in terms
        for b in terms
        if int(a) > int(b) and likeness.likeness(terms[a], terms[b])
    }
