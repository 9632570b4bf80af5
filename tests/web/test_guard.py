"""Who may read, and who may write."""

import os
import socket
import sys

import pytest

from bd.web import guard
from bd.web.accounts import account_of
from bd.web.guard import MOST_BODY_BYTES, local_address
from bd.web.routes import make_app

SIGNED_OUT = {"Cookie": ""}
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


@pytest.mark.parametrize("options", [{}, {"allow_remote": True}, {"read_only": True}])
def test_every_address_needs_the_token(clone, serve, options):
    board, tip = serve(clone, **options), clone.tip()
    paths = [route.path.replace("{id}", "bd-a") for route in make_app(board.site).routes]
    for path in (*paths, "/static/base.css", "/nowhere", "/?token=", "/?token=%C3%A9"):
        for reply in board.request(path, None, SIGNED_OUT), board.post(path, SIGNED_OUT, **COMMENT):
            assert (reply.status, "not signed in" in reply.text) == (403, True), path
    assert clone.tip() == tip


def test_the_token_leaves_the_address_and_is_in_no_cookie_or_page(clone, serve):
    board = serve(clone)
    token = board.site.access_token
    entry = board.request(f"/issues?token={token}&q=secret", None, SIGNED_OUT)
    assert entry.headers["location"] == "/issues?q=secret"
    assert "HttpOnly" in entry.headers["set-cookie"]
    assert token not in entry.headers["set-cookie"] + board.request("/issues/bd-a").text
    assert (
        board.request(f"/?token={board.cookie.partition('=')[2]}", None, SIGNED_OUT).status == 403
    )
    assert board.request("/?token=old").headers["location"] == "/"


def test_a_cookie_holds_only_for_the_account_that_signed_in(clone, serve, monkeypatch):
    monkeypatch.setattr(guard, "account_of", lambda *_: 1000)
    board = serve(clone)
    for account, status in ((1000, 200), (1001, 403), (None, 403)):
        monkeypatch.setattr(guard, "account_of", lambda *_, account=account: account)
        assert board.request("/").status == status


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_the_account_of_a_connection_is_known_while_it_is_open():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = listener.getsockname()
        with socket.create_connection(server) as connection:
            client = connection.getsockname()
            assert account_of(client, server) == os.geteuid()
            assert account_of(server, ("127.0.0.1", 1)) is None
        assert account_of(client, server) is None


def test_a_restart_keeps_the_sign_in_and_open_forms_until_the_token_is_replaced(clone, serve):
    first = serve(clone)
    old = {"Cookie": first.cookie}
    restarted = serve(clone)
    assert restarted.post("/issues/bd-a", old, token=first.site.form_token, **COMMENT).status == 303
    display = serve(clone, read_only=True).site.access_token
    renewed = serve(clone, new_token=True)
    assert renewed.request(f"/?token={first.site.access_token}", None, old).status == 403
    assert serve(clone).site.access_token == renewed.site.access_token
    assert serve(clone, read_only=True).site.access_token != display


def test_boards_on_one_host_share_no_token_and_no_cookie(ana, bob, serve):
    boards = [serve(ana), serve(bob), serve(ana, read_only=True), serve(ana, allow_remote=True)]
    jar = dict(board.cookie.split("=") for board in boards)
    assert len(jar) == len({board.site.access_token for board in boards}) == 4
    everything = {"Cookie": "; ".join(f"{name}={value}" for name, value in jar.items())}
    assert [board.request("/", None, everything).status for board in boards] == [200] * 4


def test_a_form_that_is_not_utf8_is_refused(clone, serve):
    board, tip = serve(clone), clone.tip()
    assert board.post("/issues/bd-a", **COMMENT | {"text": b"caf\xe9"}).status == 400
    assert clone.tip() == tip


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
