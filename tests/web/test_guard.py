"""Who may read, and who may write."""

import pytest

from bd.web.guard import MOST_BODY_BYTES, local_address

TOKEN = "a-long-enough-test-token"
COMMENT = {"action": "comment", "id": "bd-a", "text": "Hello"}
WRITES = {
    "/issues/bd-a": COMMENT,
    "/needs-you": COMMENT,
    "/new": {"title": "New"},
    "/issues/bd-a/edit": {"title": "New"},
    "/sync": {},
}


@pytest.fixture
def clone(solo):
    solo.api.create("Secret", issue_id="bd-a")
    return solo


def test_other_names_and_other_pages_can_neither_read_nor_write(clone, serve):
    board, tip = serve(clone), clone.tip()
    for headers in (
        {"Host": f"other.example:{board.port}"},
        {"Host": "localhost.other.example"},
        {"Host": "[bad"},
        {"Origin": "http://other.example"},
        {"Origin": f"http://127.0.0.1:{board.port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ):
        read = board.request("/", headers=headers)
        assert (read.status, "Secret" in read.text) == (403, False), headers
        assert board.post("/issues/bd-a", headers, **COMMENT).status == 403
    assert clone.tip() == tip
    followed_link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in (followed_link, {"Host": "localhost:1"}, {"Host": "[::1]:1"}):
        assert "Secret" in board.request("/", headers=headers).text
    assert board.post("/issues/bd-a", {"Origin": board.url}, **COMMENT).status == 303
    assert clone.tip() != tip


def test_every_write_needs_the_token_and_keeps_the_text_without_it(clone, serve):
    board, tip = serve(clone), clone.tip()
    for path, fields in WRITES.items():
        for token in ("", "wrong", "é"):
            assert board.post(path, token=token, **fields).status == 403, path
    assert clone.tip() == tip
    assert (
        "Hello</textarea>" in board.post("/issues/bd-a", token="", form="comment", **COMMENT).text
    )


def test_read_only_offers_and_accepts_no_change(clone, serve):
    board, tip = serve(clone, read_only=True), clone.tip()
    for path in ("/", "/issues/bd-a"):
        page = board.request(path).text
        assert "Secret" in page
        assert 'method="post" action="/issues' not in page
        assert "New issue</span>" not in page
    assert [board.request(path).status for path in ("/new", "/issues/bd-a/edit")] == [403, 403]
    for path, fields in WRITES.items():
        assert board.post(path, **fields).status == 403, path
    assert clone.tip() == tip


def test_an_access_token_is_needed_for_reads_and_leaves_the_address(clone, serve):
    board = serve(clone, access_token=TOKEN)
    for path in ("/", "/version", "/static/base.css", "/issues/bd-a", "/?token=wrong"):
        assert board.request(path).status == 403
    assert board.post("/issues/bd-a", **COMMENT).status == 403
    entry = board.request(f"/issues?token={TOKEN}&q=secret")
    assert entry.headers["location"] == "/issues?q=secret"
    assert "HttpOnly" in entry.headers["set-cookie"]
    cookie = {"Cookie": entry.headers["set-cookie"].partition(";")[0]}
    assert "Secret" in board.request("/", headers=cookie).text
    assert board.post("/issues/bd-a", cookie, **COMMENT).status == 303


def test_bodies_are_limited(clone, serve):
    board = serve(clone)
    assert board.request("/new", "", {"Content-Length": str(MOST_BODY_BYTES + 1)}).status == 413
    assert board.request("/new", "0\r\n\r\n", {"Transfer-Encoding": "chunked"}).status == 411
    assert board.request("/new", "{}", {"Content-Type": "application/json"}).status == 415


def test_every_answer_carries_the_security_policy(clone, serve):
    board = serve(clone)
    for path in ("/", "/nowhere", "/static/icon.svg", "/static/nothing"):
        policy = board.request(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


@pytest.mark.parametrize("address", ["//other.example", "/\\other.example", "/\t/other.example"])
def test_a_redirect_stays_on_the_board(address):
    assert local_address(address) == "/other.example"
