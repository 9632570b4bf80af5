"""Whatever a reader is given, it ends in a result or in a clear error."""

import contextlib
import json
import os
import resource
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bd.errors import BdError
from bd.formats import decoding, documents, interchange, layout, plan_file
from bd.formats.plans import kinds
from bd.model import commit_messages, times
from bd.model.fields import FIELDS
from bd.model.readers import as_stamp

from support.plans import BACKLOG, FILES
from support.world import sized

pytestmark = pytest.mark.sampled
EFFORT = int(os.environ.get("BD_SOAK", sized(sample=1, whole=3)))
fuzz = settings(max_examples=100 * EFFORT)

ISSUE = b"""\
id: bd-a
title: "Fix: login"
status: in_progress
priority: 1
issue_type: bug
labels: [auth, "no"]
description: |-
  One
  Two
dependencies:
  - depends_on_id: bd-b
    type: blocks
metadata: {tries: 3, ratio: 1.5e+3, list: [null, true]}
created_at: "2026-01-01T00:00:00Z"
updated_at: 2026-01-02 10:00:00.5+01:00
comments:
  - {id: c1, author: ana, text: Seen}
"""
PLAN = b"""\
title: Epic
children:
  - {name: one, title: One, estimate: 30, due: +3d, labels: [a]}
  - title: Two
    blocked_by: [one]
    children: [Three]
"""
IMPORTS = [
    b'{"id":"bd-1","title":"T","status":"closed","priority":1,"created_at":"2026-01-01T00:00:00Z",'
    b'"labels":["a"],"dependencies":[{"issue_id":"bd-1","depends_on_id":"bd-2","type":"blocks"}],'
    b'"comments":[{"id":1,"text":"x"}]}\n{"_type":"memory","key":"k","value":"v"}\n',
    b'[{"number":1,"title":"T","state":"OPEN","labels":[{"name":"bug"}],"author":{"login":"a"},'
    b'"assignees":[{"login":"b"}],"createdAt":"2026-01-01T00:00:00Z","url":"u","comments":[]}]',
    b"ID;Title;Status;Priority;Created;Labels;Blocked by\n"
    b'1;"A ""b""";Done;High;31.01.2026;"x,y";2\n'
    b"2;C;Open;P1;Jan 3, 2026 4:05 PM;;\n",
    b"#,Tracker,Subject,Parent task,Estimated time,Related issues,Archived\n"
    b'1,Bug,A,,1.5,"Blocks #2",2026-01-31\n2,Task,B,A,1h 5m,,no\n',
    b"Work Item Type,Title 1,Title 2,Members,Status Category\nEpic,A,,x,Done\nTask,,B,,\n",
    b'[{"id":"a-1","title":"T"},{"id":"a-1.1","title":"U"},'
    b'{"title":"V","state":"done","priority":"odd","labels":[{"name":"bug"}]}]',
]
PIECES = [
    *(bytes([mark]) for mark in b"\n\r\t\0 \"'[]{}:,;-#&*!|>?%\\\xff\xc3"),
    *(b"null", b"true", b"[]", b"{}", b"-1", b"1e999", b"NaN", b"9" * 5000, b"\\ud800", b"---\n"),
    *(b"0000-00-00", b"9999-12-31T23:59:59-23:59", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"[" * 2000),
]


@st.composite
def damaged(draw, *samples):
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 4))):
        start, length = draw(st.integers(0, len(data))), draw(st.integers(0, 12))
        piece = draw(st.one_of(st.sampled_from(PIECES), st.binary(max_size=4)))
        data = data[:start] + piece + data[start + length :]
    return data


@contextlib.contextmanager
def clear_outcome():
    try:
        yield
    except BdError as fault:
        assert 0 < len(fault.message.encode("utf-8", "replace")) < 2000


def check_survives_storage(issue):
    path = layout.issue_path(issue["id"])
    data = documents.dump(issue)
    try:
        stored = documents.load(path, data)
    except BdError as fault:  # `clear_outcome` would take it for a fair refusal
        raise AssertionError(f"bd cannot read what it wrote: {fault}") from fault
    assert stored == issue


@fuzz
@given(damaged(ISSUE))
@example(ISSUE.replace(b"author", b"9" * 5000))
def test_issue_files(data):
    path = layout.issue_path("bd-a")
    with clear_outcome():
        check_survives_storage(documents.load(path, data))
    with clear_outcome():
        check_survives_storage(documents.check(path, documents.parse_typed(decoding.decode(data))))


@fuzz
@given(damaged(*IMPORTS))
def test_imports(data):
    with clear_outcome():
        for issue in interchange.read(interchange.as_utf8(data, None), prefix="bd").issues:
            check_survives_storage(issue)


@fuzz
@given(damaged(PLAN, b"## One\nText\n### Due\n25 Mar 2027\n## Two\n### Deps\n- One\n"))
def test_plans(solo, data):
    with clear_outcome():
        planned = plan_file.read_plan(plan_file.PlanText(data))
        assert len(solo.api.create_plan(data, dry_run=True)) == len(planned)


@fuzz
@given(damaged(*(text.encode() for text in FILES.values())))
def test_the_plans_of_other_tools(solo, data):
    with clear_outcome():
        assert solo.api.import_data(data, source="plan", dry_run=True)["updated"] == 0


@fuzz
@given(st.sampled_from(sorted(BACKLOG)), damaged(*(text.encode() for text in BACKLOG.values())))
def test_the_files_of_backlog(name, data):
    with clear_outcome():
        files = {name: text.encode() for name, text in BACKLOG.items()} | {name: data}
        assert kinds.read_backlog(files).plans[0].tasks


@fuzz
@given(damaged(b"fix(bd-a1): [bd-b2, BD-C3] x\n\n# bd-d4\nCloses: bd-e5, #12\nRefs:bd-f6\n"))
def test_commit_messages(solo, data):
    message = data.decode("utf-8", "surrogateescape")
    kept = commit_messages.kept_text(message, mark="#", cleanup="default", is_edited=True)
    assert all(key in kept.lower() for key in commit_messages.kinds_by_key(kept))
    assert all(fault["message"] for fault in solo.api.check_message(message))


@fuzz
@given(damaged(b"bd-k7m2xq", b"K7M", b"bd-a.1"))
@example(b"#\x80")
def test_ids(solo, data):
    with contextlib.suppress(BdError):
        solo.add("k7m2xq")
    typed = data.decode("utf-8", "surrogateescape")
    with clear_outcome():
        assert typed.strip().lower() in solo.api.get(typed)["id"]
    with clear_outcome():
        assert solo.api.create("x", issue_id=typed, dry_run=True)["id"] == typed


@fuzz
@given(
    damaged(
        b"2027-01-31T09:00:00.5+05:30",
        b"+3d",
        b"-999999y",
        b"next monday",
        b"1h30m",
        b"5 Mar 2027 1:00 EST",
    )
)
def test_dates(data):
    typed = data.decode("utf-8", "surrogateescape")
    with clear_outcome():
        instant = times.parse_when(typed, 1_800_000_000 * times.SECOND)
        assert times.to_instant(times.to_stamp(instant)) == instant
        assert times.shown(as_stamp(times.parse_date(typed, 1_800_000_000 * times.SECOND)))
    with clear_outcome():
        assert times.parse_duration(typed) > 0


anything = st.recursive(
    st.sampled_from([None, True, -1, 10**20, 1.5, "", "x", "bd-a", "2026-01-01T00:00:00Z"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "type", "hash", "scope", "field", "value"]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=20 * EFFORT)
@given(st.sampled_from(sorted(FIELDS.keys() - {"id"})), anything)
def test_any_value_that_is_imported_can_be_shown(solo, field, value):
    name = f"bd-{solo.api.count()['count']}x"
    row = json.dumps({"id": name, "title": "T", field: value}).encode()
    if solo.bd("import", "-", stdin=row, code=None).code == 0:
        for command in (["show", name], ["history", name], ["plan", name], ["list"], ["conflicts"]):
            assert solo.bd(*command, code=None).code in (0, 1)


def laughs():
    levels = (f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    return "title: x\nl0: &l0 lol\n" + "".join(levels)


PAST_A_LIMIT = {
    "title": (lambda: f"title: {'x' * 501}", "limit is 500"),
    "text": (lambda: f"title: x\ndescription: {'x' * (2**20 + 1)}", "1 MiB"),
    "file": (lambda: "title: x\nlabels:\n" + "- x\n" * 5_000_000, "8 MiB"),
    "nesting": (lambda: "title: x\nmetadata: " + "[" * 1_000_000, "32 levels"),
    "aliases": (laughs, "anchors"),
    "tags": (lambda: "title: !!python/object/apply:os.getcwd []", "tags"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_each_limit_refuses_within_a_cap_on_memory_and_time(solo, limit):
    make, cause = PAST_A_LIMIT[limit]
    tip = solo.tip()
    (solo.path / "plan.yaml").write_text(make() + "\nchildren: [Child]")
    assert cause in solo.run("create", "--file", "plan.yaml", code=1, preexec_fn=capped).err
    (solo.path / ".ledger" / "issues").mkdir(exist_ok=True)
    (solo.path / ".ledger" / "issues" / "new.yaml").write_text(make())
    assert cause in solo.run("list", preexec_fn=capped).err
    assert solo.tip() == tip


@pytest.mark.parametrize(
    "row",
    ['{"id": "bd-a", "title": "x", "metadata": ' + "[" * 1_000_000, f"title\n{'x' * 20_000_000}"],
    ids=["nested JSON", "a huge cell"],
)
def test_an_import_past_a_limit_refuses_within_the_cap(solo, row):
    (solo.path / "file").write_text(row)
    assert len(solo.run("import", "file", code=1, preexec_fn=capped).err) < 500
