import json
import os
from pathlib import Path

import pytest

from bd.errors import InvalidDocument, UsageError
from bd.formats import interchange
from bd.model import ids, times
from bd.model.issue import PARENT, targets

EARLY, LATE = "2026-01-01T09:00:00Z", "2026-01-02T09:00:00Z"


def row(**fields):
    core = {"id": "bd-1", "title": "One", "status": "open", "priority": 2, "issue_type": "task"}
    return {**core, "created_at": EARLY, "updated_at": EARLY, **fields}


def read(*lines, **options):
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    return interchange.read(text.encode(), prefix="bd", **options)


def export(batch):
    return "".join(interchange.write(batch.issues, batch.memories, "jsonl"))


def rows_of(text):
    return [json.loads(line) for line in text.split("\n") if line.startswith("{")]


def test_export_gives_back_unknown_fields_spellings_and_derived_fields():
    edges = [
        {"issue_id": "bd-1", "depends_on_id": "bd-2", "type": "blocked-by", "metadata": "{}"},
        {"issue_id": "bd-1", "depends_on_id": "bd-3", "type": "parent_child"},
    ]
    given = row(
        created_at="2025-10-15T00:30:51.401247123-07:00",
        dependencies=edges,
        comments=[{"id": "7", "issue_id": "bd-1", "text": "a\u2028b", "mood": "calm"}],
        gate={"on": [1, None]},
        nothing=None,
        parent="bd-3",
        dependency_count=1,
        dependent_count=0,
        comment_count=1,
    )
    memory = {"_type": "memory", "key": "tests", "value": "Run pytest"}
    batch = read(given, row(id="bd-2", status="tombstone"), memory)
    first, second, third = rows_of(export(batch))
    assert first == {"_type": "issue", **given}
    assert (second["status"], second["dependent_count"], third) == ("tombstone", 1, memory)
    assert batch.issues[1]["status"] == "deleted"
    assert not {"parent", "comment_count"} & batch.issues[0].keys()
    assert "issue_id" not in batch.issues[0]["dependencies"][0] | batch.issues[0]["comments"][0]
    assert read(export(batch)) == batch


def test_only_a_line_feed_ends_a_row():
    [issue] = read(json.dumps(row(title="a\u2028b\x85c"), ensure_ascii=False)).issues
    assert issue["title"] == "a\u2028b\x85c"


def test_import_grants_no_claim_or_approval():
    batch = read(row(status="in_progress", claim={"id": "c"}, approval={"by": "x"}, revision="a:b"))
    assert batch.issues == [row(status="in_progress")]
    assert len(batch.repairs) == 2


def test_foreign_spellings_are_understood():
    foreign = {"id": "a-1", "title": "T", "priority": "P1", "createdAt": EARLY, "body": "Text"}
    [issue] = read(foreign | {"blockedBy": ["a-2"], "parent": "a-3", "wisp": True}).issues
    assert (issue["priority"], issue["description"], issue["ephemeral"]) == (1, "Text", True)
    assert issue["created_at"] == issue["updated_at"] == EARLY
    assert issue["dependencies"] == [
        {"depends_on_id": "a-3", "type": "parent-child"},
        {"depends_on_id": "a-2", "type": "blocks"},
    ]


def test_gaps_are_filled_alike_every_time():
    lines = [{"title": "Same", "comments": [{"text": "x"}, {"text": "x"}, {"id": 3, "text": "y"}]}]
    first, second = read(*lines * 2).issues
    assert read(*lines * 2).issues == [first, second]
    assert (first["priority"], first["created_at"]) == (2, times.UNKNOWN_STAMP)
    assert len({comment["id"] for comment in first["comments"]}) == 3
    assert first["comments"][2]["id"] == "3"


def test_only_in_a_row_from_beads_is_a_missing_priority_zero():
    rows = [
        {"id": "bd-1", "title": "From beads"},
        {"id": 7, "title": "Plain", "state": "Done"},
        {"title": "Labelled", "labels": [{"name": "bug"}, "low priority"]},
    ]
    found = [(it["priority"], it["issue_type"], it["status"]) for it in read(rows).issues]
    assert found == [(0, "task", "open"), (2, "task", "closed"), (3, "bug", "open")]
    assert read({"title": "Plain"}, format="beads").issues[0]["priority"] == 0


def test_an_unknown_priority_word_is_kept_and_reported():
    batch = read(row(priority="Unsure"))
    assert batch.issues == [row(metadata={"original_priority": "Unsure"})]
    assert '"Unsure"' in batch.repairs[0]


@pytest.mark.parametrize(("key", "status"), [("status", "shipped"), ("state", "open")])
def test_an_unknown_status_in_plain_json_is_reported(key, status):
    batch = interchange.read(json.dumps([{"title": "A", key: "Shipped"}]).encode(), prefix="bd")
    assert (batch.issues[0]["status"], f"unknown {key}" in batch.repairs[0]) == (status, True)


def test_a_dotted_id_makes_a_child_unless_the_file_says_otherwise():
    batch = read(
        row(id="bd-1.1"),
        row(blockedBy=["bd-1.2"]),
        row(id="bd-1.2"),
        row(id="bd-1.3", parent="bd-9"),
        row(id="bd-1.4", parent=None),
        row(id="bd-2.1"),
    )
    assert [targets(it, PARENT) for it in batch.issues] == [["bd-1"], [], [], ["bd-9"], [], []]
    assert [note.split(" a child")[0] for note in batch.repairs] == [
        *("line 1: made bd-1.1", "line 3: bd-1.2 is not made")
    ]
    assert export(read(export(batch))) == export(batch)


def test_rows_whose_derived_ids_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(ids, "RANDOM_LENGTH", 2)
    batch = read(*({"title": f"Task {number}"} for number in range(100)))
    assert (len(batch.issues), batch.repairs) == (100, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_is_read_as_windows_saves_it(encoding, indent):
    issues = [row(title="Café"), row(id="bd-2")]
    text = json.dumps(issues, indent=indent, ensure_ascii=False).replace("\n", "\r\n")
    assert (
        interchange.read(interchange.as_utf8(text.encode(encoding), None), prefix="bd").issues
        == issues
    )


def test_the_later_row_wins_and_the_other_is_kept_as_conflicts():
    winner = row(updated_at=LATE, notes="new")
    comments = [{"id": "1", "text": "only here"}]
    loser = row(id="BD-1", title="Old", status="closed", closed_at=EARLY, comments=comments)
    batch = read("<<<<<<< HEAD", winner, "||||||| base", "=======", loser, ">>>>>>> theirs")
    assert batch.issues == [
        winner
        | {
            "conflicts": [
                {"field": "status", "value": {"status": "closed", "closed_at": EARLY}},
                {"field": "title", "value": "Old"},
                {"field": "notes"},
                {"field": "comments", "value": comments},
            ]
        }
    ]
    assert [note.split(":")[0] for note in batch.repairs] == [f"line {n}" for n in (1, 3, 4, 5, 6)]


def test_duplicates_that_add_nothing_share_one_note():
    batch = read(row(labels=["a", "b"]), row(labels=["a", "b"]), row(labels=["b", "a"]))
    assert "conflicts" not in batch.issues[0]
    assert batch.repairs == [
        "line 1: skipped a duplicate row that adds nothing, 2 times (also line 2)"
    ]


def test_a_repeated_memory_keeps_its_earlier_text():
    batch = read(*({"_type": "memory", "key": "k", "value": value} for value in "ab"))
    conflicts = [{"field": "value", "value": "a"}]
    assert batch.memories == [{"key": "k", "value": "b", "conflicts": conflicts}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("oops", "expected a JSON object"),
        ('{"title": "cut', "not valid JSON"),
        ('{"title": "a",', "cut off"),
        ('{"title": "a", "title": "b"}', "repeated"),
        ('{"title": "a", "x": NaN}', "not a finite number"),
        ('{"title": "a", "x": 1e999}', "not a finite number"),
        ('{"title": "a", "x": ' + "9" * 9000 + "}", "too long"),
        ('{"title": "a", "x": ' + "[" * 40 + "]" * 40 + "}", "nested"),
        ('{"title": "a", "x": ' + "[" * 50_000 + "]" * 50_000 + "}", "nested"),
        ('{"title": "\\ud800"}', "not valid Unicode"),
        ('{"title": "a", "\\ud800": 1}', "not valid Unicode"),
        ('{"title": "a", "priority": 9}', "not a priority"),
        ('{"title": "a", "created_at": "soon"}', "not a time"),
        ('{"title": "a", "id": "../x"}', "cannot be an id"),
        ('{"title": "a", "comments": [1]}', "comments"),
        ('{"id": "bd-9"}', "title"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_row_is_an_error_that_names_its_line(line, cause):
    with pytest.raises(InvalidDocument) as caught:
        read(row(), line, row(id="bd-3"))
    assert caught.value.line == 2
    assert cause.encode() in caught.value.message.encode()


@pytest.mark.parametrize("format", [None, *interchange.IMPORT_FORMATS])
def test_an_empty_file_says_so(format):
    assert read("", format=format).repairs == ["line 1: the file holds no issues"]


def test_progress_rises_to_the_total():
    seen = []
    read(*(row(id=f"bd-{n}") for n in range(1200)), progress=lambda *call: seen.append(call))
    assert seen == sorted(seen)
    assert seen[0][0] < seen[-1][0] == seen[-1][1]


def test_formats_go_by_name_and_extension():
    names = ("a.CSV", "a.md", "a.jsonl", "-")
    assert [interchange.format_for(name) for name in names] == ["csv", "markdown", "jsonl", "jsonl"]
    with pytest.raises(UsageError):
        interchange.write([], [], "xml")


@pytest.mark.skipif(not os.environ.get("BD_REAL_LEDGERS"), reason="BD_REAL_LEDGERS is not set")
def test_real_ledgers_come_back_field_for_field():
    paths = sorted(Path(os.environ["BD_REAL_LEDGERS"]).glob("*.jsonl"))
    assert paths
    for path in paths:
        batch = interchange.read(path.read_bytes(), prefix="bd")
        again = read(export(batch))
        assert (again.issues, again.memories) == (batch.issues, batch.memories)
        originals = {}
        for original in rows_of(path.read_bytes().decode()):
            originals.setdefault(original.get("id") or original["key"], []).append(original)
        exported = {row.get("id") or row["key"]: row for row in rows_of(export(batch))}
        assert exported.keys() == originals.keys()
        for name, versions in originals.items():
            assert any(_is_within(version, exported[name]) for version in versions), name


def _is_within(original, exported):
    for comment in original.get("comments", ()):
        comment["id"] = str(comment["id"])
    # The counts are computed afresh, and some files hold wrong ones.
    return all(
        exported.get(field) == value
        for field, value in original.items()
        if value not in ("", []) and not field.endswith("_count")
    )
