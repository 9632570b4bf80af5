import codecs
import os
import sys
from pathlib import Path

import pytest

from bd import BdError
from bd.formats import layout
from bd.store.checkout import keeper
from bd.tracker.pools.pools import Pools

from support.world import ids


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def file(solo):
    solo.add("x", description="one\ntwo")
    return solo.file("x")


def test_the_next_command_records_an_edit(solo, file):
    replace(file, "priority: 2", "priority: 0")
    result = solo.bd("list", "--json")
    assert result.json[0]["priority"] == 0
    assert "Recorded a hand edit" in result.err
    committed = solo.git("show", f"ledger:{layout.issue_path('bd-x')}")
    assert "priority: 0" in committed
    assert not committed.startswith("#")
    assert solo.bd("list").err == ""


@pytest.mark.parametrize("command", ["create New", "update y -p 1", "comment y Seen"])
def test_a_write_that_an_edit_cannot_bear_on_leaves_it_for_the_next_read(solo, file, command):
    solo.add("y")
    replace(file, "priority: 2", "priority: 0")
    assert "hand edit" not in solo.bd(*command.split()).err
    assert "Recorded a hand edit" in solo.bd("list").err
    assert solo.api.get("x")["priority"] == 0


def test_such_a_write_still_notices_new_files_and_the_issue_that_it_names(solo, file):
    replace(file, "priority: 2", "priority: 0")
    (solo.path / layout.ISSUES / "new.yaml").write_text("title: By hand\n")
    assert solo.bd("update", "x", "--title", "Mine").err.count("Recorded a hand edit") == 2


def test_a_new_edge_is_checked_against_an_edit_to_a_third_issue(solo, file):
    solo.add("y")
    solo.add("z", blocked_by=["x"])
    file.write_text(file.read_text() + "dependencies: [bd-y]\n")
    with pytest.raises(BdError, match="cycle"):
        solo.api.update("y", blocked_by=["z"])


def test_a_pool_puts_off_slow_updates_of_the_files_but_not_edits(solo, file, monkeypatch):
    monkeypatch.setattr(keeper, "_SLOW_UPDATE_SECONDS", 0)
    monkeypatch.setattr(keeper, "_LAG_FOR_EACH_SECOND", 1e9)
    with Pools.of(solo.api).lagging_checkout():
        for title in ("First", "Second"):
            solo.api.update("x", title=title)
        assert "title: First" in file.read_text()
        replace(file, "priority: 2", "priority: 0")
        assert [(it["title"], it["priority"]) for it in solo.api.list()] == [("Second", 0)]
        solo.api.update("x", title="Third")
        assert "title: Second" in file.read_text()
    assert "title: Third" in file.read_text()


def test_a_save_from_a_stale_editor_keeps_both_changes(solo, file):
    opened = file.read_text()
    solo.api.update("x", priority=0, description="one\ntwo\nthree")
    file.write_text(opened.replace("title: x", "title: Mine").replace("  one", "  ONE"))
    issue = solo.api.get("x")
    assert (issue["title"], issue["priority"], issue["description"]) == (
        "Mine",
        0,
        "ONE\ntwo\nthree",
    )
    tip = solo.tip()
    file.write_text(opened)
    assert (solo.api.get("x"), solo.tip()) == (issue, tip)


def test_a_stale_edit_that_clashes_is_kept_as_a_conflict(solo, file):
    opened = file.read_text()
    solo.api.update("x", title="Theirs")
    file.write_text(opened.replace("title: x", "title: Mine"))
    assert [(c["current"], c["other"]) for c in solo.api.conflicts()] == [("Theirs", "Mine")]
    assert "clashes" in solo.heard.text


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_saving_as_windows_does_is_no_edit(solo, file, mark, encoding):
    tip = solo.tip()
    file.write_bytes(mark + file.read_text().replace("\n", "\r\n").encode(encoding))
    assert (solo.bd("list").err, solo.tip()) == ("", tip)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("priority: 2", "priority: [@high]", "bd-x.yaml:5"),
        ("priority: 2", "priority: urgent", "bd-x.yaml:5: priority"),
        ("status: open", "status: opne", "not a status"),
        ("status: open", "status: in_progress", "bd claim bd-x"),
        ("id: bd-x", "id: bd-y", "id cannot change"),
        ("title: x", "title: x\napproval: {verdict: approved}", "bd approve"),
        ("title: x", "title: x\ndependencies: [bd-waiter]", "cycle"),
        ("title: x", "title: x\ndependencies: [bd-nothing]", "No issue has the id"),
    ],
)
def test_a_refused_edit_is_named_and_neither_committed_nor_overwritten(
    solo, file, old, new, message
):
    solo.add("waiter", blocked_by=["x"])
    replace(file, old, new)
    edited, tip = file.read_text(), solo.tip()
    result = solo.bd("ready", "--json")
    assert (ids(result.json), solo.tip()) == (["x"], tip)
    assert message in result.err
    solo.bd("comment", "x", "A command still works")
    assert file.read_text() == edited
    solo.bd("doctor", code=1)
    replace(file, new, old)
    assert solo.json("doctor")["ok"]
    assert "A command still works" in file.read_text()


def test_an_edit_cannot_end_a_claim(solo, file):
    solo.api.claim("x")
    replace(file, "status: in_progress", "status: closed")
    assert "bd close bd-x" in solo.bd("list").err
    assert solo.api.get("x")["status"] == "in_progress"


def test_closing_by_hand_follows_the_rules_of_close(solo, file):
    solo.add("waiter", blocked_by=["x"])
    waiter = solo.file("waiter")
    replace(waiter, "status: open", "status: done")
    assert "it waits for bd-x" in solo.bd("list").err
    replace(file, "status: open", "status: done")
    assert [issue["close_reason"] for issue in solo.api.show("x", "waiter")] == ["Closed"] * 2


@pytest.mark.parametrize("command", [["show", "x"], ["sync"], ["doctor"]])
def test_an_edit_to_a_closed_issue_is_noticed_when_it_is_named_or_on_sync(solo, file, command):
    solo.api.close("x")
    replace(file, "title: x", "title: Later")
    assert "Recorded a hand edit" in solo.bd(*command).err


def test_a_new_file_becomes_an_issue_in_its_place(solo, file):
    folder = solo.path / ".ledger/issues"
    (folder / "a.yaml").write_text(
        "Title: First\ntype: Bug\nblocked_by: [bd-second]\ncomments: [Hi]\n"
    )
    (folder / "b.yml").write_text("id: bd-second\ntitle: Second\nparent: x\n")
    (folder / ".a.yaml.swp").write_text("not ours")
    [first] = solo.api.search("First")
    assert (first["issue_type"], first["blocked_by"], first["comment_count"]) == (
        "bug",
        ["bd-second"],
        1,
    )
    assert solo.api.get("second")["parent"] == "bd-x"
    assert [path.name for path in folder.iterdir() if path.is_file()] == [".a.yaml.swp"]
    assert solo.api.count() == {"count": 3}


def test_a_copied_file_is_not_taken_for_its_original(solo, file):
    copy = file.with_name("copy.yaml")
    copy.write_text(file.read_text())
    assert "exists already" in solo.bd("list").err
    replace(copy, "id: bd-x\n", "")
    assert solo.api.count() == {"count": 2}


def test_a_missing_file_is_written_again(solo, file):
    text = file.read_text()
    file.unlink()
    assert ids(solo.api.list()) == ["x"]
    assert file.read_text() == text


def test_an_edit_survives_the_loss_of_the_index(solo, file):
    index = Path(solo.api.where()["database_path"])
    replace(file, "title: x", "title: Kept")
    solo.api.disconnect()
    index.unlink()
    assert solo.json("list")[0]["title"] == "Kept"


def test_config_and_memories_can_be_edited_too(solo):
    with open(solo.path / ".ledger/config.yaml", "a") as config:
        config.write("claims:\n  lease: 2h\n")
    (solo.path / ".ledger/memory").mkdir()
    (solo.path / ".ledger/memory/tests.yaml").write_text("value: Run make test\n")
    assert (solo.api.setting("claims.lease"), solo.api.memories()) == (
        "2h",
        {"tests": "Run make test"},
    )


def test_readonly_records_nothing(solo, file):
    replace(file, "title: x", "title: Edited")
    assert solo.json("list", "--readonly")[0]["title"] == "x"
    assert solo.json("list")[0]["title"] == "Edited"


@pytest.mark.parametrize(("new", "code"), [("priority: 0", 0), ("priority: high", 1)])
def test_the_edit_command(solo, file, tmp_path, monkeypatch, new, code):
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n"
        f"file.write_text(file.read_text().replace('priority: 2', {new!r}))\n"
    )
    monkeypatch.setenv("EDITOR", f"{sys.executable} {editor}")
    result = solo.bd("edit", "x", code=code)
    assert solo.api.get("x")["priority"] == (2 if code else 0)
    if code:
        kept = result.err.split()[-1]
        assert new in Path(kept).read_text()
        os.unlink(kept)


def test_a_respelt_time_or_a_pasted_space_is_no_obstacle(solo, file):
    born = solo.api.get("x")["created_at"]
    text = file.read_text().replace(born, born.replace("Z", "+00:00"))
    file.write_text(text.replace("title: x", "title:\u00a0Pasted"), encoding="utf-8")
    issue = solo.api.get("x")
    assert (issue["title"], issue["created_at"]) == ("Pasted", born)


def test_an_edit_is_recorded_in_a_locale_that_cannot_spell_its_title(solo, file):
    file.write_bytes(file.read_bytes().replace(b"title: x", "title: 検索".encode()))
    only_ascii = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert solo.run("list", "--json", env=only_ascii).json[0]["title"] == "検索"


def test_a_long_lived_tracker_notices_every_kind_of_edit(solo, file, monkeypatch):
    def after_a_quiet_spell(change):
        for _ in range(8):
            solo.api.list()
        change()
        return {issue["title"] for issue in solo.api.list()}

    assert after_a_quiet_spell(lambda: replace(file, "title: x", "title: v")) == {"v"}
    new = file.parents[1] / "new.yaml"
    assert after_a_quiet_spell(lambda: new.write_text("title: z")) == {"v", "z"}
    after_a_quiet_spell(lambda: solo.git("clean", "-fdxq"))
    assert after_a_quiet_spell(lambda: replace(file, "title: v", "title: w")) == {"w", "z"}
    if sys.platform == "linux":  # and in between it looks at no file
        assert after_a_quiet_spell(lambda: monkeypatch.setattr(os, "lstat", None)) == {"w", "z"}
        monkeypatch.undo()


def test_a_batch_of_reads_looks_for_edits_at_its_start_and_in_named_files(solo, file):
    replace(file, "priority: 2", "priority: 1")
    with solo.api.batch_reads():
        replace(file, "priority: 1", "priority: 0")
        assert solo.api.list()[0]["priority"] == 1
        assert solo.api.get("x")["priority"] == 0
    replace(file, "priority: 0", "priority: 4")
    assert solo.api.list()[0]["priority"] == 4


def test_a_plan_files_spellings_work_and_a_misspelt_key_is_pointed_out(solo, file):
    (file.parents[1] / "new.yaml").write_text("title: New\nestimate: 30\npriorty: 0\n")
    result = solo.bd("search", "New", "--json")
    assert (result.json[0]["estimated_minutes"], result.json[0]["priorty"]) == (30, 0)
    assert "Is it priority?" in result.err
