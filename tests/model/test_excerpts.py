import pytest

from bd.model.excerpts import best_excerpt, spans
from bd.model.text import folded

from support.issues import issue

FILLER = "and so forth " * 20


def test_words_in_the_id_or_title_need_no_excerpt():
    it = issue(title="Login hangs", description="The login")
    assert best_excerpt(it, ["login", it["id"]]) is None


def test_the_excerpt_is_from_the_text_with_most_of_the_words():
    it = issue(description="A token", comments=[{"id": "1", "text": "Token\n\n refresh\x1b"}])
    assert best_excerpt(it, ["token"]) == ("description", "A token")
    assert best_excerpt(it, ["token", "refresh"]) == ("comments", "Token refresh\\x1b")


def test_a_long_text_is_cut_between_words_around_each_term():
    it = issue(notes=f"{FILLER}needle {FILLER}thread.")
    assert best_excerpt(it, ["thread", "needle"]) == (
        "notes",
        "…and so forth and so forth needle and so forth and so forth and"
        " … and so forth and so forth thread.",
    )


def test_text_without_spaces_is_cut_too():
    it = issue(notes=f"{'あ' * 99}認証{'ん' * 99}")
    assert best_excerpt(it, ["認証"]) == ("notes", f"…{'あ' * 30}認証{'ん' * 30}…")


@pytest.mark.parametrize(
    ("text", "term", "found"),
    [
        ("Token, TOKENS", "token", ["Token", "TOKEN"]),
        ("Größe der Straße ist", "strasse", ["Straße"]),
        ("Maß nehmen", "mas", ["Maß"]),
        ("e\u0301e\u0301 CAFE\u0301 noir", "café", ["CAFE\u0301"]),
        ("ﬁx İstanbul", "istanbul", ["İstanbul"]),
    ],
)
def test_a_term_is_found_as_it_was_written(text, term, found):
    assert [text[start:end] for start, end in spans(text, folded(term))] == found
