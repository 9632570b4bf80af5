import pytest

from bd.model.mentions import mentions_in, names_of


def reaches(text, person="Mira Chen"):
    return not names_of(person).isdisjoint(mentions_in(text))


@pytest.mark.parametrize(
    "text",
    [
        *("@mira", "Ask @MIRA.", "(@MiraChen)", "cc @mira-chen, @bob", "@mira.chen?", "@mira's"),
        *("**@mira**", "`a` @mira `b`", "```\ncode\n```\n@mira", "One ` and @mira"),
        *("- a\n\n    - @mira", "Well...@mira", "a\n    @mira"),
    ],
)
def test_a_mention_reaches_its_person(text):
    assert reaches(text)


@pytest.mark.parametrize(
    "text",
    [
        *("mira", "@miranda", "@mira-lee", "@chen", "bob@mira.dev", "bob@mira", "a.@mira"),
        *("`@mira`", "``a ` @mira``", "```py\n@mira\ndef f(): ...\n```", "~~~\r\n@mira\r\n~~~"),
        *("```\n@mira", "See:\n\n    @mira\n    def f(): ...", "```@mira```", "\\@mira"),
        *("@mira/package", "https://example.test/@mira", "@mira@example.test"),
    ],
)
def test_other_text_is_no_mention(text):
    assert not reaches(text)


def test_names_of_other_shapes():
    assert reaches("@agent-1", "agent-1") and not reaches("@agent", "agent-1")
    assert reaches("@JOSÉ", "José Díaz") and reaches("@mira", "mira@example.test")


def test_a_long_text_is_quoted_around_the_mention():
    words = mentions_in("Before.\n" * 100 + "Over to @mira now\n" + "After.\n" * 100)["@mira"]
    assert words.startswith("Over to @mira now") and len(words) <= 300
