import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bd.errors import BdError, InvalidDocument
from bd.formats import interchange
from bd.model.fields import normalize, with_defaults

CLEAN = 'id,title,priority,labels\na-1,Café für Zoë,1,"ui, auth"\na-2,Docs,3,\n'


def read_file(data, encoding=None, **options):
    data = interchange.as_utf8(data, encoding)
    return interchange.read(data, prefix="bd", code_page=encoding, **options)


def read(text, encoding="utf-8", **options):
    return read_file(text.encode(encoding), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nID;Summary;Prio;Tags\na-1;Café für Zoë;High;ui, auth\na-2;Docs;P3;\n",
        "Key\tNAME\tPriority\tLabels\tLabels\na-1\tCafé für Zoë\t1.0\tui\tauth\na-2\tDocs\tlow\n",
        "To do,,,\n\n" + CLEAN + ",,,\n\nTotal,,4,\n",
        ' id , title , priority , labels\n a-1 , Café für Zoë ,1, "ui, auth" \na-2,Docs,3,,\n',
        CLEAN + CLEAN,
        CLEAN.replace("ui, auth", "['ui', 'auth']").replace("3,\n", "3,[]\n"),
        "|id|title|prio|tags|\n|--|:--|--:|---|\n|a-1|Café für Zoë|1|ui, auth|\n|a-2|Docs|3||\n",
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert read(text).issues == read(CLEAN).issues


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_with_or_without_its_mark(encoding):
    assert read(CLEAN, encoding).issues == read(CLEAN).issues


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Crème brûlée à emporter", "cp1252"),
        ("Café für Zoë", "mac-roman"),
        ("Błąd płatności", "iso8859-2"),
        ("Исправить вход", "cp1251"),
        ("修复登录问题", "gb18030"),
    ],
)
def test_any_other_encoding_must_be_named(title, encoding, line_end):
    data = line_end.join(["title", "Plain", title, ""]).encode(encoding)
    with pytest.raises(InvalidDocument, match="not valid UTF-8") as refusal:
        read_file(data)
    assert (refusal.value.line, "--encoding cp1252" in refusal.value.hint) == (3, True)
    assert read_file(data, encoding=encoding).issues[1]["title"] == title


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        ("title\nGröße\n".encode() + b"5 \x80\n", None),
        ("title\nGröße\n".encode("utf-8-sig") + b"\x80\n", None),
        ("title\n上\n".encode("utf-16") + b"\x00\xdc", None),
        (b'{"title": "a"}\n{"title": "b"}\n{"title": "\xe9"}\n', None),
        (b"title\nPlain\n+2AA-\n", "utf-7"),
    ],
)
def test_one_stray_byte_is_refused_with_its_line(data, encoding):
    with pytest.raises(InvalidDocument, match="not valid UTF") as refusal:
        read_file(data, encoding=encoding)
    assert (refusal.value.line, "--encoding" in refusal.value.hint) == (3, True)


def test_a_byte_order_mark_outranks_a_named_encoding():
    batch = read_file(CLEAN.encode("utf-8-sig"), encoding="cp1252")
    assert batch.issues == read(CLEAN).issues


def test_terminal_escapes_do_not_hide_utf8():
    assert read("title\n\x1b[1mé\x1b[0m\n").issues[0]["title"] == "\x1b[1mé\x1b[0m"


GERMAN = "Nr;Titel;Zustand;Rang;Aufwand;Name\n1;Dach;Erledigt;Hoch;1,5;Ida\n"
MAPPING = {"nr": "id", "Titel": "title", "Zustand": "Status", "Rang": "priority"}
MAPPING |= {"Aufwand": "estimated hours", "Name": "metadata"}
MAPPING |= {"erledigt": "status:done", "Hoch": "priority:P1"}


def test_a_mapping_settles_headings_and_words():
    batch = read(GERMAN, mapping=MAPPING)
    wanted = {"id": "bd-1", "title": "Dach", "status": "closed", "priority": 1}
    wanted |= {"estimated_minutes": 90, "metadata": {"Name": "Ida"}}
    assert batch.issues[0].items() >= wanted.items()
    assert batch.columns[-1] == {"heading": "Name", "field": "metadata"}
    assert batch.repairs == []


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"Titl": "title"}, "no such column"),
        ({"Titel": "headline"}, 'cannot map to "headline"'),
        ({"Hoch": "priority:9"}, "not a priority"),
        ({"Name": "metadata"}, "no title column"),
    ],
)
def test_a_wrong_mapping_is_refused(mapping, cause):
    with pytest.raises(BdError, match=cause):
        read(GERMAN, mapping=mapping)


def test_rows_without_ids_name_each_other_by_title():
    batch = read("Title,Parent,Blocks\nRoof,,\nRoof,,\nTiles,roof,Barn\nGutter,Old shed,\n")
    assert batch.issues[2]["dependencies"][0]["depends_on_id"] == batch.issues[1]["id"]
    assert batch.repairs == [
        'line 4: several rows have the title "roof"; took that on line 3',
        "line 4: left out that a row blocks one not in the file",
        'line 5: "Old shed" is no id or title in the file',
    ]


def test_an_unknown_status_with_a_date_of_closing_is_closed():
    shipped, parked = read("Title,Status,Resolved\nA,Shipped,2025-01-31\nB,Parked,\n").issues
    assert (shipped["status"], parked["status"]) == ("closed", "parked")


def test_a_single_column_keeps_its_commas():
    titles = [issue["title"] for issue in read("Title\nOne, two\nTask\n").issues]
    assert titles == ["One, two", "Task"]


def test_a_jira_export():
    epic, story = read(
        "Summary,Issue key,Issue id,Issue Type,Status,Priority,Created,Parent,Comment,Sprint\n"
        "Billing,PAY-1,10001,Epic,To Do,Highest,12/Mar/24 9:15 PM,,,\n"
        "Refund,PAY-2,10002,Sub-task,Done,Low,13/Mar/24 9:15 AM,10001,14/Mar/24 1:00 PM;ada;Ok,S1\n"
    ).issues
    assert (epic["id"], epic["status"], epic["priority"]) == ("PAY-1", "open", 0)
    assert epic["created_at"] == "2024-03-12T21:15:00Z"
    assert (story["status"], story["issue_type"]) == ("closed", "task")
    assert story["dependencies"] == [{"depends_on_id": "PAY-1", "type": "parent-child"}]
    assert story["metadata"] == {"Issue id": "10002", "Sprint": "S1"}
    assert (story["comments"][0]["author"], story["comments"][0]["text"]) == ("ada", "Ok")


def test_a_trello_export_with_a_list_of_its_own():
    batch = read("Card Name,Card Description,List Name,Members\nLogo,Blue,Nice ideas,mira\n")
    [issue] = batch.issues
    assert (issue["title"], issue["status"], issue["assignee"]) == ("Logo", "nice_ideas", "mira")
    assert 'unknown status "nice_ideas"' in batch.repairs[0]


def test_numbers_as_ids_get_the_prefix():
    issue = read("ID,Title,Depends on\n1,A,\n2,B,#1\n").issues[1]
    assert (issue["id"], issue["dependencies"][0]["depends_on_id"]) == ("bd-2", "bd-1")


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ("2024/03/05", "2024-03-05T00:00:00Z"),
        ("25.03.2024 14:30", "2024-03-25T14:30:00Z"),
        ("3/25/24 2:30 PM", "2024-03-25T14:30:00Z"),
        ("March 5, 2024", "2024-03-05T00:00:00Z"),
        ("5-Mar-24", "2024-03-05T00:00:00Z"),
        ("Tue Mar 05 2024 10:00:00 GMT+0100 (CET)", "2024-03-05T09:00:00Z"),
        ("2024-03-05 10:00 EST", "2024-03-05T15:00:00Z"),
        ("45356.5", "2024-03-05T12:00:00Z"),
        ("20240305", "2024-03-05T00:00:00Z"),
    ],
)
def test_dates_in_usual_spellings(text, stamp):
    assert read(f'title,due\nA,"{text}"\n').issues[0]["due_at"] == stamp


def test_day_and_month_are_settled_by_the_file_or_the_option():
    text = "title,due,created\nA,01/02/2024,\n"
    assert read(text, date_order="mdy").issues[0]["due_at"] == "2024-01-02T00:00:00Z"
    assert read(text + "B,,25/02/2024\n").issues[0]["due_at"] == "2024-02-01T00:00:00Z"
    with pytest.raises(InvalidDocument, match="01/02/2024") as caught:
        read(text)
    assert caught.value.line == 2
    assert "--date-order" in caught.value.hint


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("id,status,type\na-1,open,Task\n", 1, "no title column"),
        ('title,notes\nA,"two\nlines"\nB,x,y\n', 4, "3 cells"),
        ('title,notes\nA,"lost\nB,"x"\n', 2, "quote"),
        ("title,notes\n,x\n", 2, "no title"),
        ("title,priority\nA,5\n", 2, "not a priority"),
        ("id,title\n1.207E+15,A\n", 2, "rounded"),
        ("title,estimated hours\nA,lots\n", 2, "not an estimate"),
        ("title,due\nA,March 5\n", 2, "not a date"),
        ("title,due\nA,31/02/2024\n", 2, "not a date"),
        ("PK\x03\x04", 1, "workbook"),
    ],
)
def test_an_error_names_line_and_cause(text, line, cause):
    with pytest.raises(InvalidDocument, match=cause) as caught:
        read(text)
    assert caught.value.line == line


def test_a_tick_that_the_status_overrules_is_reported():
    batch = read("title,status,completed\nA,To Do,yes\n")
    assert (batch.issues[0]["status"], "ticked" in batch.repairs[0]) == ("open", True)


TEXT = st.text("ab'\"=+-@,;|[] \t\r\né", min_size=1, max_size=8).filter(str.strip)


@settings(deadline=None)
@given(title=TEXT, notes=TEXT, labels=st.lists(TEXT, max_size=2))
def test_export_holds_no_formula_and_reads_back(title, notes, labels):
    fields = {"id": "7", "title": title, "notes": notes, "labels": labels, "status": "resolved"}
    fields |= {"metadata": {"n": [1]}, "dependencies": ["bd-2"]}
    issue = normalize(with_defaults(fields, "2026-01-01T09:00:00.5+01:00"))
    text = "".join(interchange.write([issue], [], "csv"))
    for cells in csv.reader(io.StringIO(text, newline="")):
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert read(text).issues == [issue]


@pytest.mark.parametrize("text", ["2.5", "2,5", "2:30", "2h 30m", "150 min", "2.5E+00", "２．５"])
def test_an_estimate_in_usual_spellings(text):
    assert read(f'title,estimated hours\nA,"{text}"\n').issues[0]["estimated_minutes"] == 150


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("04/ago/26 11:30 p. m.", "08-04"),
        ("04/juil./26 23:30", "07-04"),
        ("04/Mär/26 11:30 PM", "03-04"),
        ("04/marras/26 23:30", "11-04"),
        ("04/дек/26 23:30", "12-04"),
        ("04/8月/26 11:30 下午", "08-04"),
    ],
)
def test_jiras_months_in_other_languages(text, day):
    [issue] = read(f"title,created\nA,{text}\n").issues
    assert issue["created_at"] == f"2026-{day}T23:30:00Z"
