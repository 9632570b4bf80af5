import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import documents, layout, stored_form, yaml_reader
from bd.formats.versions import Versions
from bd.model.fields import normalize, with_defaults
from bd.model.values import canonical

PATH = layout.issue_path("bd-1")
HEAD = "id: bd-1\nstatus: open\npriority: 2\nissue_type: task\n"
HEAD += "created_at: 2026-01-01\nupdated_at: 2026-01-01\n"

texts = st.text() | st.text(" \n\t\r#:-a1|>'\"\\.e~\x85\u2028\0\x1b\ufeff😀")
data = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(texts.map(lambda t: t[:100]), inner, max_size=3)
    ),
    max_leaves=6,
)


def issue(**fields):
    return normalize(with_defaults({"id": "bd-1", "title": "t", **fields}, "2026-01-01T00:00:00Z"))


def typed(text):
    return documents.check(PATH, documents.parse_typed(HEAD + text))


@settings(max_examples=400)
@given(texts, texts, data)
def test_any_string_and_any_value_survives_a_write_and_a_read(line, prose, value):
    original = issue(
        title=f"{line[:400]}x",
        description=prose,
        comments=[{"id": "c", "text": prose}],
        metadata={"key": value},
        unknown=value,
    )
    written = documents.dump(original)
    assert original.get("description", "") == prose
    assert canonical(original["unknown"] if value is not None else None) == canonical(value)
    assert canonical(documents.load(PATH, written)) == canonical(original)
    assert canonical(normalize(documents.parse_typed(written.decode()))) == canonical(original)
    assert YAML(typ="safe").load(written) == original


@given(texts, data)
def test_an_issue_that_is_read_and_written_in_parts_is_the_same(prose, value):
    entries = [{"id": "c", "type": "t", "text": prose}, {"id": "d", "type": "t", "text": "x"}]
    entries[1]["more"] = value
    original = issue(notes=prose, comments=entries, events=entries[::-1], unknown=value)
    written, versions = documents.dump(original), Versions()
    loaded = versions.load(PATH, written)
    assert canonical(loaded) == canonical(original)
    assert versions.dump(PATH, loaded) == versions.dump(PATH, loaded) == written


def spelled(value):
    """It tells `Bare` from `str`, and keeps the order of keys."""
    if isinstance(value, dict):
        return [(key, spelled(inner)) for key, inner in value.items()]
    return (type(value), list(map(spelled, value)) if isinstance(value, list) else value)


EVERYDAY = issue(
    title="Fix login at https://example.com, café 🚀",
    labels=["auth", "2026", "area: api"],
    description="One\n\n  indented\n- two\n",
    notes="Kept\n\n",
    dependencies=["bd-2", "bd-3"],
    metadata={"cost": -1.5, "done": True, "none": None, "empty": [], "inner": {"a": ["b", {}]}},
    comments=[{"id": "c", "text": "two\nlines", "author": 'A "B"\t\\ \x07'}],
    events=[{"id": "e", "type": "run", "files": ["a", "b"], "more": [{"list": [1]}]}],
)


def test_an_everyday_file_is_read_without_the_yaml_parser():
    text = documents.dump(EVERYDAY).decode()
    assert spelled(stored_form.load(text)) == spelled(yaml_reader.load(text))


def test_a_damaged_file_is_read_as_the_yaml_parser_reads_it_or_is_left_to_that():
    chance, whole = random.Random(1), documents.dump(EVERYDAY).decode()
    letters = " \n\t\r#:-|>+'\"\\[]{}&*!%,?~a1.\x85\xa0\u2028"
    pieces = [*letters, "", "  ", "- ", ": ", "\n  ", "\n\n", "---\n", "\\ud83d"] * 4
    pieces += whole.splitlines(keepends=True)
    taken = 0
    for _ in range(4000):
        text = whole
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(text) + 1)
            at = text.rfind("\n", 0, at) + 1 if chance.random() < 0.3 else at
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice((0, 0, 1, 2, 9)) :]
        if (fields := stored_form.load(text)) is not None:
            taken += 1
            assert spelled(fields) == spelled(yaml_reader.load(text)), text
    assert 200 < taken < 3600


def test_prose_is_a_literal_block_even_with_an_emoji():
    written = documents.dump(issue(description="Ship it 🚀\n\n- one\n")).decode()
    assert "description: |\n  Ship it 🚀\n\n  - one\n" in written


@pytest.mark.parametrize(
    "text", ["no", "null", "0123", "1e3", "12:30", "2026-01-01", "a: b", "fix #12"]
)
def test_unquoted_text_typed_by_hand_stays_text(text):
    assert typed(f"title: {text}\n")["title"] == text
    assert typed(f"title: t\nlabels:\n  - {text}\n")["labels"] == [text]


@pytest.mark.parametrize("label", ["12:30", "area::api", ":bug:", "why ?", "http://a/b?c=1"])
def test_valid_yaml_that_libyaml_rejects_is_read(label):
    found = typed(f'labels: [{label}, no]\ntitle: a: b:c?\nx: {{"k":1}}\nnotes: |\n  \tmake\n')
    assert found["labels"] == [label, "no"]
    assert (found["title"], found["x"], found["notes"]) == ("a: b:c?", {"k": 1}, "\tmake\n")


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("title: a\ntitle: b\n", "repeated", 8),
        ("title: &a x\n", "anchors", 7),
        ("title: t\nowner: *a\n", "aliases", 8),
        ("title: !!python/name:os.system x\n", "tags", 7),
        ("title: t\nassignee: [@name]\n", "not valid YAML", 8),
        ("title: t\nx: " + "[" * 40 + "]" * 40, "nested", 8),
        ("title: t\n---\ntitle: u\n", "several", None),
        ("title: t\nlabels: {a: 1, b: 2}\n", "expected a list", 8),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, cause, line):
    with pytest.raises(InvalidDocument, match=cause) as refusal:
        documents.load(PATH, (HEAD + text).encode())
    assert refusal.value.line == line


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"title": "x" * 501}, "limit is 500"),
        ({"title": " "}, "empty"),
        ({"notes": "é" * 600_000}, "1 MiB"),
        ({"notes": "\ud800"}, "Unicode"),
        ({"metadata": {"n": float("nan")}}, "cannot be stored"),
        ({"due_at": "2026-02-30"}, "not a time"),
        ({"id": "con"}, "cannot be an id"),
        ({"comments": [{"id": str(n), "text": "x" * 10**6} for n in range(9)]}, "8 MiB"),
    ],
)
def test_limits(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        documents.dump(issue(**fields))
