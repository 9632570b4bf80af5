"""Pipes of ids, small output, plans with variables, and what a lead is told."""

import pytest

from bd.cli.registry import MODULES

from support.world import ids

RELEASE = b"""\
title: {{var.version}} release
labels: release, v{{ var.version }}
children:
  - {name: tag, title: Tag {{var.version}}, description: "${{ github.ref }} {{var.note}}"}
  - {title: Announce, blocked_by: [tag]}
"""


def test_a_pipe_of_ids_is_whole_and_one_commit(solo):
    solo.load({"id": f"bd-{n}", "due_at": "2020-01-01" if n else None} for n in range(60))
    listed, before = solo.bd("list", "--overdue", "--ids").out, solo.tip()
    solo.bd("update", "-", "-p", "1", stdin=listed.encode("utf-16"))
    assert solo.git("rev-parse", "ledger~") == before
    assert solo.json("ready", "-p", "2", "--ids") == ["bd-0"]
    assert solo.json("count", "-p", "1")["count"] == 59
    assert "Showing 1 of 60" in solo.bd("list", "--ids", "-n", "1").err
    solo.bd("close", "-", "--reason-file", "-", stdin=b"bd-0", code=2)


def test_an_empty_pipe_does_nothing_even_where_no_id_means_all(solo):
    solo.add("a")
    solo.tracker(clock=lambda: 1e9).claim("a")
    tip = solo.tip()
    assert solo.bd("ready", "--ids").out == ""
    assert "nothing is done" in solo.bd("reclaim", "-").out
    assert solo.tip() == tip


def test_brief_rows_and_show_leave_long_text_out(solo):
    solo.load(
        [{"id": "bd-a", "notes": "Long", "comments": [{"text": f"No. {n}"} for n in range(7)]}]
    )
    assert solo.bd("ready", "--brief").json == [
        {"id": "bd-a", "title": "bd-a", "status": "open", "priority": 2, "issue_type": "task"}
    ]
    short, whole = solo.bd("show", "a").out, solo.bd("show", "a", "--full").out
    assert (short.count("No. "), whole.count("No. ")) == (5, 7)
    assert "2 earlier left out" in short and "No. 6" in short
    revision = solo.api.get("a")["revision"]
    assert revision in whole and revision not in short
    assert "--brief" in solo.bd("prime").out


def test_a_label_is_renamed_everywhere(solo):
    solo.load(
        [
            {"id": "bd-a", "labels": ["be", "api"]},
            {"id": "bd-b", "labels": ["be"], "status": "closed"},
        ]
    )
    solo.api.configure("views.back", "-l be")
    assert '"back" still names' in solo.bd("label", "rename", "be", "api").err
    assert solo.api.labels() == [{"label": "api", "count": 2}]
    for old, new in (("be", "x"), ("api", ""), ("api", "needs-human")):
        solo.bd("label", "rename", old, new, code=1)


def test_export_stats_and_epic_status_take_filters_or_an_id(solo):
    solo.add("epic", "bare", issue_type="epic")
    solo.add("in", parent="epic", labels=["api"], estimated_minutes=270)
    solo.add("out", labels=["api"])
    for words, total in (("epic", 2), ("-l api", 2), ("epic -l api", 1)):
        assert len(solo.bd("export", *words.split()).out.splitlines()) == total
        assert solo.json("stats", *words.split())["summary"]["total_issues"] == total
    assert ids(row["epic"] for row in solo.json("epic", "status", "bare")) == ["bare"]
    assert "bare  no children" in solo.bd("epic", "status").out
    assert "no children: bd-bare" in solo.bd("epic", "status", "--json").err
    assert solo.api.close_eligible_epics() == solo.json("epic", "status", "-l", "api") == []
    assert "4 hours 30 minutes" in solo.bd("critical-path", "in").out


def test_a_plan_takes_variables_as_text_and_is_listed_in_its_order(solo):
    def create(*pairs, more=(), code=0):
        flags = [word for pair in pairs for word in ("--var", pair)]
        return solo.bd("create", "-f", "-", *flags, *more, stdin=RELEASE, code=code)

    assert "no value for version, note" in create(code=1).err
    assert "no variable nite" in create("version=1", "note=x", "nite=x", code=1).err
    note = 'a": [b\n{{var.version}}'
    rehearsed = create("version=1", "note=x", more=["--dry-run", "--json"]).json
    assert (rehearsed[1]["id"], rehearsed[1]["parent"]) == ("(new 2)", "(new 1)")
    epic, tag, _ = create("version=1,10", f"note={note}", more=["--json"]).json
    assert (epic["title"], epic["labels"]) == ("1,10 release", ["release", "v1,10"])
    assert tag["description"] == "${{ github.ref }} " + note
    tree = solo.bd("list", "--tree").out
    assert tree.index("Tag") < tree.index("Announce")


@pytest.mark.parametrize(
    "words", [["dep", "add", "a", "b", "-t", "blcks"], ["q", "C", "--deps", "block:a"]]
)
def test_a_near_miss_of_an_edge_type_is_refused(solo, words):
    solo.add("a", "b")
    tip = solo.tip()
    assert "If you meant blocks" in solo.bd(*words, code=1).err
    assert solo.tip() == tip
    assert solo.bd("dep", "add", "b", "a", "-t", "validates").err == ""


def test_a_near_miss_of_an_edge_type_in_a_hand_edit_is_not_recorded(solo):
    solo.add("a", "b")
    edge = "dependencies:\n- depends_on_id: bd-b\n  type: blocking\n"
    solo.file("a").write_text(solo.file("a").read_text() + edge)
    assert "If you meant blocks" in solo.bd("comment", "a", "Another change").err
    assert "blocking" not in solo.git("log", "-p", "ledger")


def test_help_fits_a_screen_and_all_of_it_is_one_step_away(solo):
    short, whole = solo.bd("--help").out, solo.bd("help", "--all").out
    assert len(short.splitlines()) <= 60 and "bd help --all" in short
    assert [name for name in MODULES if f"\n  {name} " not in whole] == []
    assert all(f"\n  {name} " in short for name in ("approve", "reject", "logs"))
    assert ("\n  work " in short) == ("work" in MODULES)
    assert solo.bd("--help", "--all").out == whole
