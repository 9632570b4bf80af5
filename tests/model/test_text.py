import pytest

from bd.model.text import folded, same_name


@pytest.mark.parametrize(
    "spellings",
    [
        ("café", "cafe\u0301", "CAFE\u0301"),
        ("Straße", "STRASSE"),
        ("İstanbul", "istanbul", "I\u0307STANBUL"),
        ("DIŞ", "dış"),
        ("ΟΔΟΣ", "οδος"),
        ("ＡＰＩ２", "api2"),
        ("ﬁle\u00a0name", "file na\u00adme"),
        ("don’t", "don't"),
        ("한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"),
        ("ｶﾞ", "ガ"),
    ],
)
def test_text_that_looks_the_same_is_the_same(spellings):
    assert len(set(map(folded, spellings))) == 1


def test_an_accent_still_counts():
    assert folded("cafe") not in folded("cafe\u0301")


def test_names_match_whatever_their_case():
    assert same_name("Mira", "mira")
    assert same_name("JOSE\u0301", "josé")
    assert not same_name("Mira", "Miro")
    assert not same_name("Mira", None)
    assert not same_name(None, None)
    assert not same_name(["Mira"], "Mira")
