"""A file and the ledger that have both moved on since the last import."""

import json

import pytest

from support.world import sync


def day(number):
    return f"2020-01-{number:02}T00:00:00Z"


def load(clone, updated, **fields):
    return clone.load([{"id": "bd-x", "created_at": day(1), "updated_at": updated, **fields}])


def fields(clone, *names):
    issue = clone.api.get("x")
    return [issue.get(name) for name in names]


@pytest.mark.parametrize("year", ["2020", "2099"], ids=["before ours", "after ours"])
def test_the_changes_of_both_sides_stay_import_after_import(solo, year):
    load(solo, day(1), description="One\nTwo\nThree\n")
    solo.api.update("x", priority=0, add_labels=["mine"], description="Mine\nTwo\nThree\n")
    for number, assignee in ((2, "bob"), (3, "carol"), (4, "dan")):
        row = {"assignee": assignee, "description": f"One\nTwo\n{assignee}\n"}
        assert load(solo, day(number).replace("2020", year), **row)["updated"] == 1
        assert fields(solo, "priority", "labels", "description", "assignee", "conflicts") == [
            *(0, ["mine"], f"Mine\nTwo\n{assignee}\n", assignee, None)
        ]
        tip = solo.tip()
        load(solo, day(number).replace("2020", year), **row)
        load(solo, day(1), title="Older")
        assert solo.tip() == tip


def test_a_close_in_the_file_arrives_although_we_commented_later(solo):
    load(solo, day(1))
    solo.api.comment("x", "Mine")
    load(solo, day(2), status="closed")
    assert fields(solo, "status", "comment_count") == ["closed", 1]
    solo.api.reopen("x")
    load(solo, day(3), status="closed", title="Renamed")
    assert fields(solo, "status", "title", "conflicts") == ["open", "Renamed", None]


def test_in_a_clash_the_files_value_is_kept_once(solo):
    load(solo, day(1))
    solo.api.update("x", title="Mine", claim=True)
    assert load(solo, day(2), title="Theirs", status="closed")["conflicted"] == ["bd-x"]
    assert fields(solo, "title", "status") == ["Mine", "in_progress"]
    assert [found["other"] for found in solo.api.conflicts()] == [{"status": "closed"}, "Theirs"]
    solo.api.resolve("x", take="current")
    load(solo, day(3), title="Theirs", status="closed", priority=1)
    assert fields(solo, "title", "priority", "conflicts") == ["Mine", 1, None]


def test_an_old_export_brings_nothing_back_and_an_edited_one_is_merged(solo):
    solo.add("x")
    solo.api.update("x", add_labels=["old"])
    export = "".join(solo.api.export("beads"))
    solo.api.update("x", remove_labels=["old"], priority=0)
    assert solo.api.import_data(export.encode(), format="jsonl")["updated"] == 0
    row = json.loads(export) | {"title": "New", "labels": [], "updated_at": "2099-01-01"}
    solo.api.import_data(json.dumps(row).encode())
    assert fields(solo, "title", "priority", "labels", "conflicts") == ["New", 0, None, None]


def test_a_sheet_without_creation_dates_is_merged_too(solo):
    solo.api.import_data(b"id,title,updated\nbd-x,One,2020-01-01\n")
    solo.api.update("x", priority=0)
    solo.api.import_data(b"id,title,updated\nbd-x,Two,2020-02-01\n")
    assert fields(solo, "title", "priority", "conflicts") == ["Two", 0, None]


def test_an_import_that_was_undone_can_be_made_again(solo):
    load(solo, day(1))
    load(solo, day(2), title="Two")
    solo.api.undo()
    assert load(solo, day(2), title="Two")["updated"] == 1


def test_two_clones_merge_a_row_alike(ana, bob):
    load(ana, day(1))
    ana.api.update("x", priority=0)
    sync(ana, bob)
    for clone in (ana, bob):
        load(clone, day(2), title="Two")
    assert len({clone.git("rev-parse", "ledger^{tree}") for clone in (ana, bob)}) == 1
    sync(ana, bob)
    load(bob, day(3), title="Three")
    assert fields(bob, "title", "priority", "conflicts") == ["Three", 0, None]


def test_another_issue_with_the_same_id_replaces_nothing(solo):
    solo.add("x", description="Mine")
    [reason] = load(solo, "2099-01-01", title="Another project's")["kept"]
    assert reason.startswith("bd-x: the row is another issue")
    assert fields(solo, "title", "description") == ["x", "Mine"]


def test_the_summary_names_dependencies_on_missing_issues(solo):
    solo.add("here")
    row = {"id": "bd-x", "title": "X", "blockedBy": ["bd-here", "bd-gone", "external:a:b"]}
    said = solo.bd("import", stdin=json.dumps(row).encode()).out
    assert "1 dependency on a missing issue, which blocks nothing: bd-x → bd-gone\n" in said


def test_a_plan_is_sent_to_create(solo):
    (solo.path / "plan.yaml").write_text("title: Login\n")
    assert "`bd create --file plan.yaml`" in solo.bd("import", "plan.yaml", code=1).err


def test_a_dotted_child_gets_its_parent_once(solo):
    rows = [{"id": "bd-x", "issue_type": "epic"}, {"id": "bd-x.1"}]
    solo.load([rows[0], rows[1] | {"parent": None}])
    assert solo.load(rows)["ids"] == ["bd-x.1"]
    assert solo.api.get("bd-x.1")["parent"] == "bd-x"
    solo.bd("dep", "remove", "bd-x.1", "bd-x")
    assert solo.load(rows)["ids"] == []


def test_columns_that_are_understood_later_make_no_duplicates(solo):
    sheet = b"Nr,Title,Erstellt,Nach\n1,Dig,2020-01-01,\n2,Dig,2020-01-02,\n3,Sow,2020-01-03,2\n"
    first, second, third = solo.api.import_data(sheet)["ids"]
    solo.api.update(first, title="Dig deep")
    mapping = {"Nr": "id", "Erstellt": "created_at", "Nach": "blocked_by"}
    assert solo.api.import_data(sheet, mapping=mapping)["created"] == 0
    assert solo.api.get(third)["blocked_by"] == [second]
    assert solo.api.get(first)["title"] == "Dig deep"
    assert solo.api.import_data(sheet, mapping=mapping)["ids"] == []
    # The same title in a file of its own is another issue.
    assert solo.api.import_data(b"Key,Title\nAB-1,Sow\n")["ids"] == ["AB-1"]


def test_a_word_or_an_encoding_that_is_named_later_mends_the_issue(solo):
    sheet = "Title,Status\nBłąd,Gotowe\n".encode("cp1250")
    [name] = solo.api.import_data(sheet, encoding="cp1252")["ids"]
    for changed in ([name], []):
        report = solo.api.import_data(sheet, encoding="cp1250", mapping={"Gotowe": "status:closed"})
        assert report["ids"] == changed
    assert [solo.api.get(name)[field] for field in ("title", "status")] == ["Błąd", "closed"]


@pytest.mark.parametrize("number", ["", "7"])
@pytest.mark.parametrize(
    ("word", "right", "wrong"),
    [("Größe", "utf-8", "cp1252"), ("sąskaitą", "cp1257", "cp1252"), ("テスト", "cp932", "cp850")],
)
def test_the_right_encoding_leaves_no_wrong_letter(solo, number, word, right, wrong):
    sheet = f"Id,Title,Description,Labels,{word}\n{number},{word},{word},{word},{word}\n"
    [name] = solo.api.import_data(sheet.encode(right), encoding=wrong)["ids"]
    assert solo.api.import_data(sheet.encode(right), encoding=right)["ids"] == [name]
    issue = solo.api.get(name)
    assert (issue["title"], issue["description"], issue["labels"]) == (word, word, [word])
    assert issue["metadata"] == {word: word}


def test_another_sheet_with_the_same_numbers_replaces_nothing(solo):
    for title in (b"Dig", b"Paint"):
        solo.api.import_data(b"Nr,Title\n1," + title, mapping={"Nr": "id"})
    assert solo.api.get("bd-1")["title"] == "Dig"


def test_a_sheet_without_times_brings_in_what_changed(solo):
    sheet = "ID,Work Item Type,Title,Assigned To,State,Parent\n1,Epic,A,,New,\n2,Epic,B,,New,\n"
    solo.api.import_data(f"{sheet}3,Task,Dig,mira,To Do,1\n".encode())
    solo.api.update("bd-3", priority=0)
    for state, status in (("Done", "closed"), ("To Do", "open")):
        solo.api.import_data(f"{sheet}3,Task,Sow,,{state},2\n".encode())
        issue = solo.api.get("bd-3")
        assert (issue["title"], issue["status"], issue["priority"]) == ("Sow", status, 0)
        assert (issue.get("assignee"), issue["parent"], len(issue["dependencies"])) == (
            *(None, "bd-2", 1),
        )


def test_an_export_that_was_edited_in_a_spreadsheet_is_applied(solo):
    solo.add("x", "y")
    solo.bd("dep", "add", "bd-x", "bd-y")
    solo.api.update("x", title="Dig", add_labels=["old"])
    sheet = "".join(solo.api.export("csv"))
    assert solo.api.import_data(sheet.encode())["ids"] == []
    solo.api.update("x", remove_labels=["old"])
    solo.api.import_data(sheet.replace("Dig", "Sow").encode())
    assert fields(solo, "title", "labels", "conflicts") == ["Sow", None, None]


def test_a_first_import_that_was_undone_can_be_made_again(solo):
    load(solo, day(1))
    solo.api.undo()
    assert [load(solo, day(1))["created"] for _ in "12"] == [1, 0]
    load(solo, day(2), title="Two")
    assert fields(solo, "status", "title", "conflicts") == ["open", "Two", None]


@pytest.mark.parametrize("files", [["web api", "api web", "api"], ["web", "api", "api web"]])
def test_two_gitlab_projects_keep_their_first_issues_apart(solo, files):
    for projects in files:
        rows = [f"1,https://git.example/{it}/-/issues/1,{it},ann\n" for it in projects.split()]
        solo.api.import_data(("Issue ID,URL,Title,Author Username\n" + "".join(rows)).encode())
    solo.api.import_data(
        b"Issue ID,URL,Title,Author Username\n1,https://git.example/web/-/work_items/1,web,ann\n"
    )
    assert sorted(issue["title"] for issue in solo.api.list()) == ["api", "web"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Issue key,Summary,Outward issue link (Cloners)\nA-1,Dig,A-2\n", "link (Cloners)"),
        ("#,Subject,Related issues\n1,Dig,Copied to #2\n", "Copied to"),
        ('{"title": "Dig", "children": [2]}', "children"),
        ('{"title": "Dig", "number": 1, "blockedBy": [{"number": 2}]}', "blockedBy"),
    ],
)
def test_a_relation_that_is_not_understood_is_reported(solo, text, name):
    assert any(f'{name}"' in it for it in solo.api.import_data(text.encode())["repairs"])
