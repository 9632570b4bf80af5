"""Faults in reading and printing that trackers of this kind are known for."""

import json
import os

import pytest

from support.world import finish, ids

TRICKY = ["no", "null", "0123", "1e3", "12:30", "2026-01-01", "a: b"]


def rewrite(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.mark.parametrize("reference", ["oqf", "null", "", " ", "k7o", "bd-"])
def test_a_doubtful_id_closes_nothing(solo, reference):
    solo.add("k7oqf2", "k7ox33")
    tip = solo.tip()
    assert solo.bd("close", "k7ox33", reference, code=1).err.startswith("Error: ")
    assert solo.tip() == tip


def test_a_broken_file_is_named_and_kept_and_still_blocks(solo):
    solo.add("blocker", "other")
    solo.add("waiting", blocked_by=["blocker"])
    path = solo.file("blocker")
    rewrite(path, "status: open", "status: closed\nassignee: [@name]")
    broken = path.read_bytes()
    for _ in range(2):
        result = solo.bd("ready", "--json")
        assert ids(result.json) == ["blocker", "other"]
        assert "bd-blocker.yaml:5" in result.err
    assert ids(solo.json("blocked")) == ["waiting"]
    assert path.read_bytes() == broken


def test_a_save_from_an_editor_that_was_left_open_keeps_both_changes(solo):
    solo.add("a")
    path = solo.file("a")
    buffer = path.read_text()
    solo.bd("update", "a", "--priority", "0")
    path.write_text(buffer.replace("title: a", "title: Edited"))
    [issue] = solo.json("show", "a")
    assert (issue["title"], issue["priority"]) == ("Edited", 0)


@pytest.mark.parametrize("text", TRICKY)
def test_text_that_looks_like_data_comes_back_from_a_command(ana, bob, text):
    ana.bd("create", text, "--id", "bd-a", "--label", text)
    ana.bd("sync")
    bob.bd("sync")
    [issue] = bob.json("show", "a")
    assert (issue["title"], issue["labels"]) == (text, [text])


@pytest.mark.parametrize("text", TRICKY)
def test_text_that_looks_like_data_comes_back_from_a_hand_edit(solo, text):
    solo.add("a", labels=["old"])
    path = solo.file("a")
    rewrite(path, "title: a", f"title: {text}")
    rewrite(path, "- old", f"- {text}")
    [issue] = solo.json("show", "a")
    assert (issue["title"], issue["labels"]) == (text, [text])


def test_a_repeated_key_is_an_error(solo):
    solo.add("a")
    rewrite(solo.file("a"), "title: a", "title: One\ntitle: Two")
    result = solo.bd("show", "a", "--json")
    assert result.json[0]["title"] == "a"
    assert 'bd-a.yaml:4: the key "title" is repeated' in result.err


def test_any_text_can_be_printed_in_a_narrow_encoding(solo):
    title, narrow = "日本語 🎉 é", {"PYTHONIOENCODING": "cp1252"}
    solo.run("create", title, "--id", "bd-a", env=narrow)
    assert solo.run("list", "--json", env=narrow).json[0]["title"] == title
    assert solo.run("export", env=narrow).json["title"] == title
    for command in (["show", "a"], ["prime"]):
        result = solo.run(*command, env=narrow)
        assert ("\\u65e5" in result.out, result.err) == (True, "")
    assert "No issue has the id" in solo.run("show", title, code=1, env=narrow).err


def test_a_file_saved_by_windows_is_no_edit(solo):
    solo.add("a", description="日本語\n🎉\n")
    path, tip = solo.file("a"), solo.tip()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert solo.bd("show", "a").err == ""
    assert solo.tip() == tip


def test_lists_stay_small_however_long_the_issues_are(solo):
    body = "A line of a long description.\n" * 170
    title = "Handle a timeout in the payment client"
    solo.load({"id": f"bd-x{n:05}", "title": title, "description": body} for n in range(2000))
    most_bytes = {"list": 4000, "ready": 8000, "prime": 2000, "ready -n 20": 1600}
    for line, most in most_bytes.items():
        text = solo.bd(*line.split()).out
        assert title in text
        assert len(text.encode()) < most, line


@pytest.fixture
def many(solo):
    solo.load({"id": f"bd-{number}", "description": "x" * 2000} for number in range(233))
    return solo


def test_a_cut_list_gives_the_true_total(many):
    for command in (["list"], ["ready"], ["search", "xxx"]):
        assert "Showing 7 of 233" in many.bd(*command, "-n", "7").out
        result = many.bd(*command, "-n", "7", "--json")
        assert (len(result.json), "Showing 7 of 233" in result.err) == (7, True)


@pytest.mark.parametrize("command", ["list -n 0 --json", "export"])
def test_a_slow_pipe_gets_everything_and_a_closed_one_a_quiet_exit(many, command):
    with many.start(*command.split(), bufsize=0) as slow:
        pieces = list(iter(lambda: slow.stdout.read(64), b""))
        assert slow.wait() == 0
    assert b"".join(pieces).decode() == many.bd(*command.split()).out

    with many.start(*command.split(), env={"PYTHONUNBUFFERED": ""}) as cut_off:
        cut_off.stdout.read(10)
        cut_off.stdout.close()
        assert (cut_off.stderr.read(), cut_off.wait()) == (b"", 141)


@pytest.mark.skipif(os.name == "nt", reason="pipes always block there")
@pytest.mark.parametrize("command", ["list -n 0 --json", "export"])
def test_a_pipe_that_does_not_block_gets_everything(many, command):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)  # as Node leaves a pipe that it shares with its children
    process = many.start(*command.split(), stdout=writing)
    os.close(writing)
    with open(reading, "rb", buffering=0) as pipe:
        received = b"".join(iter(lambda: pipe.read(8), b""))
    assert finish(process) == (0, "", "")
    assert received.decode() == many.bd(*command.split()).out


@pytest.mark.skipif(os.name == "nt", reason="pipes always block there")
def test_a_pipe_that_does_not_block_is_read_to_its_end(solo):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    process = solo.start("create", "A", "--id", "bd-a", "--stdin", stdin=reading)
    with open(writing, "wb", buffering=0) as pipe:
        for _ in range(100_000):  # more than a pipe holds, and more slowly than bd reads
            pipe.write(b"x")
    assert finish(process).code == 0
    assert len(solo.api.get("a")["description"]) == 100_000
    assert not os.get_blocking(reading)  # the parent shares the mode, and gets its own back
    os.close(reading)


def test_a_family_is_deferred_together_and_cannot_wait_on_itself(solo):
    solo.add("epic", issue_type="epic")
    solo.add("child", parent="epic")
    solo.add("grandchild", parent="child")
    solo.bd("defer", "epic")
    assert solo.json("ready") == []
    solo.bd("undefer", "epic")
    assert ids(solo.json("ready")) == ["child", "grandchild"]
    refusal = solo.bd("dep", "add", "epic", "grandchild", "--json", code=1)
    assert json.loads(refusal.err)["code"] == "cycle"


def test_notes_from_two_agents_both_remain(ana, bob):
    ana.add("a", notes="Start")
    ana.bd("sync")
    bob.bd("sync")
    together = [ana.start("note", "a", name, "--worker", name) for name in ("One", "Two")]
    assert [finish(process).code for process in together] == [0, 0]
    bob.bd("note", "a", "Three")
    ana.bd("sync")
    bob.bd("sync")
    [issue] = bob.json("show", "a")
    assert sorted(issue["notes"].split()) == ["One", "Start", "Three", "Two"]
    assert "conflicts" not in issue


@pytest.mark.parametrize(("last", "named"), [("nowhere", '"nowhere"'), ("n0", "cycle")])
def test_a_large_plan_with_a_bad_last_edge_writes_nothing(solo, last, named):
    edges = [(n, n - step) for step in (1, 2, 3, 4) for n in range(step, 200)][:699]
    children = [
        {"name": f"n{n}", "title": "Step", "blocked_by": [f"n{b}" for a, b in edges if a == n]}
        for n in range(200)
    ]
    children[-1]["blocks"] = [last]
    plan, tip = json.dumps({"children": children}).encode(), solo.tip()
    error = solo.bd("create", "--file", "-", stdin=plan, code=1).err
    assert "n199" in error
    assert named in error
    assert (solo.tip(), solo.api.count()["count"]) == (tip, 0)


@pytest.mark.parametrize(
    "saved",
    [
        "One é\r\n\r\n  two  \r\n".encode("utf-8-sig"),
        "One é\r\n\r\n  two  \r\n".encode("utf-16"),
        "One é\r\r  two  \r".encode(),
        "One é\r\n\n  two  \r\n".encode(),
    ],
)
def test_text_from_a_file_or_a_pipe_has_plain_line_ends(solo, saved):
    (solo.path / "text").write_bytes(saved)
    solo.bd("create", "A", "--id", "bd-a", "--stdin", "--design-file", "text", stdin=saved)
    solo.bd("comment", "a", "--file", "text")
    [issue] = solo.json("close", "a", "--reason-file", "text")
    texts = [issue[field] for field in ("description", "design", "close_reason")]
    assert {*texts, solo.api.comments("a")[0]["text"]} == {"One é\n\n  two  \n"}


def test_no_source_of_text_is_dropped_in_silence(solo):
    solo.add("a")
    tip = solo.tip()
    for words, cause in (
        (["create", "B", "-d", "-", "--design-file", "-"], "Two things"),
        (["update", "-", "--metadata", "@-"], "Two things"),
        (["create", "B", "--stdin", "--body-file", "text"], "given twice"),
        (["comment", "a", "--stdin", "--file", "text"], "given twice"),
        (["create", "B", "--body-file", ""], "Cannot read"),
    ):
        assert cause in solo.bd(*words, stdin=b"bd-a", code=None).err, words
    assert solo.tip() == tip


@pytest.mark.parametrize(("data", "cause"), [(b"", "is empty"), (b"caf\xe9", "not valid UTF-8")])
def test_bad_text_from_a_pipe_leaves_the_old_text(solo, data, cause):
    solo.add("a", description="Keep")
    assert cause in solo.bd("update", "a", "--stdin", stdin=data, code=1).err
    assert solo.api.get("a")["description"] == "Keep"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plan_as_people_type_it(solo, encoding):
    plan = (
        "Title: Café  \r\n\r\nTasks:\r\n- Name: db\r\n  Title: Fix: the table\r\n  Priority: p1\r\n"
        "\r\n- title: 2026\r\n  Type: Bug \r\n  Blocked by: DB\r\n"
    )
    made = solo.bd("create", "-f", "-", "--json", stdin=plan.encode(encoding)).json
    assert [(issue["title"], issue["priority"], issue["issue_type"]) for issue in made] == [
        ("Café", 2, "epic"),
        ("Fix: the table", 1, "task"),
        ("2026", 2, "bug"),
    ]
    assert solo.json("blocked")[0]["blocked_by"] == [made[1]["id"]]
