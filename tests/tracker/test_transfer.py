"""Files into a ledger and out again, through the command line."""

import csv
import io
import json

import pytest

from bd.cli import app, streams
from bd.errors import InvalidInput
from bd.formats.interchange import MAX_IMPORT_BYTES

from support.world import ids, real_ledger, sync

EARLY, LATE = "2026-01-01T09:00:00Z", "2026-01-02T09:00:00Z"
# The issues in each file, and how many of them are tombstones.
REAL = {
    "skill-harness.jsonl": (95, 0),
    "content-machine.jsonl": (65, 0),
    "gastown.jsonl": (933, 0),
    "beads-large.jsonl": (5722, 3319),
    "beads-cycle.jsonl": (56, 0),
    "beads-conflict.jsonl": (371, 0),
}
BEADS = """\
{"id": "bd-1", "title": "Café", "priority": 1, "labels": ["api"], "createdAt": "2026-01-25"}
{"id": "bd-2", "title": "Two", "priority": "P2", "blockedBy": ["bd-1"], "status": "closed"}
"""
GITHUB = """\
[
  {"number": 1, "url": "https://github.com/o/r/issues/1", "title": "Café", "state": "OPEN",
   "labels": [{"name": "P1"}], "createdAt": "2026-01-25T00:00:00Z"},
  {"number": 2, "url": "https://github.com/o/r/issues/2", "title": "Two", "state": "CLOSED"}
]
"""
CSV = "id,title,priority,status,created\n1,Café,1,open,2026-01-25\n2,Two,2,closed,\n"
SAVED = {
    "crlf and mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "loose": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


def line(name, **fields):
    row = {"id": f"bd-{name}", "title": name, "created_at": EARLY, "updated_at": EARLY, **fields}
    return json.dumps(row) + "\n"


def bring(clone, data, *flags, code=0):
    data = data if isinstance(data, bytes) else data.encode()
    (clone.path / "file").write_bytes(data)
    return clone.bd("import", "file", *flags, code=code)


def rows_of(text):
    return [json.loads(row) for row in text.split("\n") if row.startswith("{")]


def holds(exported, original):
    """Counts are computed afresh, empty fields are left out, and comments' ids become text."""
    for comment in original.get("comments", ()):
        comment["id"] = str(comment["id"])
    return all(
        exported.get(field) == value
        for field, value in original.items()
        if value not in ("", []) and not field.endswith("_count")
    )


@pytest.mark.parametrize("name", REAL)
def test_a_real_ledger_comes_back_field_for_field(solo, name):
    path, (total, tombstones) = real_ledger(name), REAL[name]
    start = solo.tip()
    assert solo.json("import", path)["created"] == total
    tip = solo.tip()
    assert solo.git("rev-parse", f"{tip}^") == start

    text = solo.bd("export", "--all").out
    exported = {row.get("id") or row["key"]: row for row in rows_of(text)}
    originals = {}
    for row in rows_of(path.read_bytes().decode()):
        originals.setdefault(row.get("id") or row["key"], []).append(row)
    assert exported.keys() == originals.keys()
    for key, versions in originals.items():
        assert any(holds(exported[key], version) for version in versions), key

    solo.bd("export", "-o", "out.csv")
    assert solo.json("import", "out.csv")["skipped"] == total - tombstones
    for again in (solo.json("import", path), bring(solo, text, "--json").json):
        assert (again["skipped"], again["kept"]) == (total, [])
    assert solo.tip() == tip


def test_of_two_real_rows_the_other_title_is_kept(solo):
    report = solo.json("import", real_ledger("beads-conflict.jsonl"))
    assert sum("conflict marker" in repair for repair in report["repairs"]) == 6
    assert sum(conflict["field"] == "title" for conflict in solo.json("conflicts")) == 11


@pytest.mark.parametrize("text", [BEADS, GITHUB, CSV], ids=["beads", "github", "csv"])
def test_a_file_as_people_save_it_is_the_same_file(solo, text):
    bring(solo, text)
    issues = [(row["title"], row["priority"], row["status"]) for row in solo.json("list", "--all")]
    assert issues == [("Café", 1, "open"), ("Two", 2, "closed")]
    tip = solo.tip()
    for how, save in SAVED.items():
        report = bring(solo, save(text), "--json").json
        assert (report["skipped"], report["kept"], solo.tip()) == (2, [], tip), how


def test_a_sheet_as_a_spreadsheet_saves_it_is_the_same_sheet(solo):
    bring(solo, CSV)
    sheet = (
        "Backlog;;;;\r\n;;;;\r\nKey;SUMMARY;Prio; State ;Created\r\n"
        "1.0;Café ;High;To Do;25.01.2026\r\n;;;;\r\n2.0;Two;p2;Done;\r\n"
    )
    report = bring(solo, sheet.encode("cp1252"), "--encoding", "cp1252", "--json").json
    assert (report["skipped"], report["kept"]) == (2, [])


def test_the_summary_and_a_dry_run(solo):
    bring(solo, line("same") + line("old"))
    text = (
        line("same")
        + "<<<<<<< HEAD\n"
        + line("old", title="Theirs", updated_at=LATE)
        + line("new")
        + '{"_type": "memory", "key": "k", "value": "Text"}\n'
    )
    summary = (
        "file (beads): 1 created, 1 updated, 1 skipped, 1 repaired, 1 memory\n"
        "  line 2: skipped the conflict marker <<<<<<<\n"
    )
    tip = solo.tip()
    assert bring(solo, text, "--dry-run").out == f"Would import {summary}"
    assert solo.tip() == tip
    assert bring(solo, text).out == f"Imported {summary}"
    assert solo.git("log", "--format=%s", f"{tip}..ledger") == "import 2 issues from file"
    assert solo.api.get("old")["title"] == "Theirs"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (line("a") + line("b")[:30], "file:2: this is not valid JSON"),
        (line("a") + line("b", priority=7), 'file:2: priority: "7" is not a priority'),
        (line("a") + line("b", id="../b"), "file:2: id:"),
        ("title,due\nA,2026-01-01\nB,01/02/2026\n", "--date-order"),
        (b"PK\x03\x04", "Save the sheet as CSV"),
    ],
)
def test_a_bad_row_stops_the_whole_import(solo, text, cause):
    tip = solo.tip()
    assert cause in bring(solo, text, code=1).err
    assert solo.tip() == tip


def test_the_summary_says_what_each_column_became(solo):
    sheet = "Summary,Status,Fällig,Team\nRoof,Open,2027-01-31,Red\n"
    assert bring(solo, sheet, "--map", "Fällig=due").out.splitlines()[1:] == [
        "  columns: Summary → title, Status → status, Fällig → due_at",
        '  to metadata (--map "HEADING=FIELD" changes that): Team',
    ]
    assert "not HEADING=FIELD" in bring(solo, sheet, "--map", "Team", code=2).err
    assert "is for CSV" in bring(solo, line("a"), "--map", "a=title", code=2).err


@pytest.mark.parametrize("text", ["title\nŽąsis\n", '{"title": "Žąsis"}\n'], ids=["csv", "json"])
def test_the_encoding_can_be_named(solo, text):
    data = text.encode("cp1257")
    assert "not valid UTF-8" in bring(solo, data, "--encoding", "utf-8", code=1).err
    for name in ("klingon", "hex"):
        assert "not an encoding" in bring(solo, data, "--encoding", name, code=2).err
    assert bring(solo, data, "--encoding", "cp1257", "--json").json["repairs"] == []
    assert [issue["title"] for issue in solo.api.list()] == ["Žąsis"]


def test_an_import_past_the_size_limit_is_refused(solo):
    with open(solo.path / "huge", "wb") as file:
        file.truncate(64 * MAX_IMPORT_BYTES)  # sparse, and too much to read whole
    assert "limit of 256 MiB" in solo.bd("import", "huge", code=1).err
    with open(solo.path / "huge", "rb") as file:
        assert "limit of 256 MiB" in solo.run("import", stdin=file, code=1).err
    with pytest.raises(InvalidInput, match="limit of 256 MiB"):
        solo.api.import_data(bytes(MAX_IMPORT_BYTES + 1))


def test_an_import_undoes_no_work_done_here(solo):
    bring(solo, line("edited") + line("deleted") + line("held") + line("discussed"))
    solo.api.update("edited", title="Mine")
    solo.api.delete("deleted")
    solo.api.claim("held")
    solo.api.comment("discussed", "Mine")
    future = {"updated_at": "2099-01-01T00:00:00Z", "title": "Theirs"}
    text = line("edited") + "".join(line(n, **future) for n in ("deleted", "held", "discussed"))
    report = bring(solo, text, "--json").json
    assert report["ids"] == ["bd-held", "bd-discussed"]
    assert [reason.split(":")[0] for reason in report["kept"]] == ["bd-edited", "bd-deleted"]
    held = solo.api.get("held")
    assert (held["title"], held["claim"]["actor"]) == ("Theirs", "solo")
    assert solo.api.comments("discussed")[0]["text"] == "Mine"


def test_two_clones_that_import_a_sheet_without_ids_agree(ana, bob):
    for clone in (ana, bob):
        bring(clone, "Title,Comment\nOne,Hello\nTwo,\nTwo,\n")
    sync(ana, bob)
    assert (ana.api.count()["count"], ana.api.conflicts()) == (3, [])


def test_init_points_out_what_beads_left(world):
    clone = world.repository("old")
    rows = line("a", id="my-app-1") + 2 * line("b", id="hq-1", status="tombstone")
    clone.commit("Beads", {".beads/issues.jsonl": rows})
    assert "`bd import .beads/issues.jsonl`" in clone.bd("init").out
    assert clone.api.where()["prefix"] == "my-app"
    assert clone.json("import")["created"] == 2
    assert "bd import" not in clone.bd("init").out
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.parametrize("arguments", [[], ["-"], ["-i", "file"]])
def test_the_ways_to_name_the_input(solo, arguments):
    (solo.path / "file").write_text(line("a"))
    solo.bd("import", *arguments, stdin=line("a").encode() * ("file" not in arguments))
    assert ids(solo.api.list()) == ["a"]


def test_long_work_shows_a_bar_at_a_terminal(solo, monkeypatch):
    monkeypatch.setattr(streams, "is_terminal", lambda stream: True)
    monkeypatch.setattr(app, "_PATIENCE_SECONDS", -1)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = bring(solo, "".join(line(str(number)) for number in range(600)), "--dry-run")
    assert "Reading" in result.err
    assert "%" in result.err
    assert "600 created" in result.out


def test_what_each_export_holds(solo):
    solo.api.create("=1+1 <b>é</b>", issue_id="bd-a")
    solo.add("gone")
    solo.api.delete("gone")
    solo.api.remember("Text", key="k")

    def exported(*flags):
        return [row.get("status", "memory") for row in rows_of(solo.bd("export", *flags).out)]

    assert exported() == ["open"]
    assert exported("--include-memories") == ["open", "memory"]
    assert exported("--all") == ["open", "tombstone", "memory"]
    solo.bd("export", "-o", "out.CSV")
    [row] = csv.DictReader(io.StringIO((solo.path / "out.CSV").read_text("utf-8-sig")))
    assert row["title"] == "'=1+1 <b>é</b>"
    report = solo.bd("export", "--format", "markdown").out
    assert "bd-a" in report
    assert "<b>" not in report


def test_a_failed_export_leaves_the_previous_file(solo):
    resource = pytest.importorskip("resource")
    solo.add("a", description="x" * 300_000)
    (solo.path / "out.jsonl").write_text("the last good export")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    solo.run("export", "-o", "out.jsonl", code=1, preexec_fn=limit_file_size)
    assert "Cannot write gone/out.csv" in solo.bd("export", "-o", "gone/out.csv", code=1).err
    assert (solo.path / "out.jsonl").read_text() == "the last good export"
    assert solo.git("status", "--short") == "?? out.jsonl"
