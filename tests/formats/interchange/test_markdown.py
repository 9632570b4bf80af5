from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bd.formats import interchange
from bd.model.fields import normalize, with_defaults

STAMP = "2026-01-01T09:00:00Z"
MARKUP = [*"<>&#*_`~|[]()!\\-+=:. \t\n\r", "<b>", "a", "1", "    ", "```", "---", "&lt;", "](x)"]
TEXT = st.lists(st.sampled_from(MARKUP), max_size=12).map("".join)


def report(memories=(), **fields):
    issue = normalize(with_defaults({"id": "bd-1", **fields}, STAMP))
    return "".join(interchange.write([issue], memories, "markdown"))


def tokens(text):
    for block in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        yield from block.children or [block]


def test_the_report_shows_facts_prose_and_memories():
    text = report(
        [{"key": "tests", "value": "Run pytest"}],
        title="Fix log_in",
        description="One\nTwo",
        dependencies=["bd-2"],
        comments=[{"id": "1", "author": "mira", "text": "Seen"}],
    )
    assert text.startswith("# Issues\n\n## bd-1: Fix log_in\n\n- Status: open\n- Priority: P2\n")
    assert "- Waits for: bd-2\n\n### Description\n\n> One  \n> Two\n" in text
    assert text.endswith("From mira:\n\n> Seen\n\n# Memories\n\n## tests\n\n> Run pytest\n")


@settings(deadline=None)
@given(TEXT)
def test_users_text_adds_no_structure_and_shows_as_typed(text):
    def rendered(words):
        comments = [{"id": "1", "author": words, "text": words}]
        return list(tokens(report(title=words, labels=[words], notes=words, comments=comments)))

    def structure(found):
        flowing = ("text", "hardbreak", "paragraph_open", "paragraph_close")
        return [token.type for token in found if token.type not in flowing]

    words = text + "z"
    found = rendered(words)
    assert structure(found) == structure(rendered("plain"))
    shown = "".join(token.content for token in found if token.type == "text")
    assert "".join(shown.split()).count("".join(words.replace("\r", "").split())) >= 3


def test_terminal_escapes_are_spelled_out():
    assert "\x1b" not in report(title="\x1b[31mred", notes="\x1b[2J")
