"""If `git push` works, `bd sync` works."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from bd.errors import RemoteError
from bd.git.http import HttpClient
from bd.git.process import words_of
from bd.git.transport_dulwich import can_serve, login_and_path
from bd.git.transport_git import GitTransport
from bd.model import addresses
from bd.store.code.link_cache import code_of

from support import servers
from support.world import finish, git, ids


def serve(world, kind, monkeypatch):
    """Start a server, set up the user's git to reach it, and return the URL."""
    start = world.cleanup.enter_context

    def configure(*setting):
        git(world.root, "config", "--global", *setting)

    if kind in ("path", "file url"):
        return str(world.remote) if kind == "path" else world.remote.as_uri()
    if kind == "git daemon":
        return start(servers.git_daemon(world.remote))
    if kind.startswith("ssh"):
        url, command = start(servers.open_ssh(world.remote))
        if kind == "ssh, core.sshCommand":
            configure("core.sshCommand", command)
            return f"forge:{world.remote}"
        monkeypatch.setenv(
            "GIT_SSH_COMMAND", f"env X=$HOME {command}" if "shell" in kind else command
        )
        return url
    url = start(servers.http_backend(world.remote)).url
    if kind == "http, credential helper":
        configure("credential.helper", servers.HELPER)
    else:
        configure("http.extraHeader", f"Authorization: {servers.AUTHORIZATION}")
    return url


@pytest.mark.parametrize(
    "kind",
    [
        *("path", "file url", "git daemon", "http, credential helper", "http, extra header"),
        *("ssh, GIT_SSH_COMMAND", "ssh, core.sshCommand", "ssh, through a shell"),
    ],
)
@pytest.mark.slow_after(4)
def test_sync_and_a_race_work(world, ana, kind, monkeypatch):
    ana.add("x")
    url = serve(world, kind, monkeypatch)
    ana.git("remote", "set-url", "origin", url)
    others = [world.clone(name, "--single-branch", url=url) for name in ("bob", "cat", "dan")]
    ana.bd("sync")
    results = [finish(process) for process in [clone.start("claim", "x") for clone in others]]
    assert sorted(result.code for result in results) == [0, 3, 3], results
    bob = others[0]
    for clone in (ana, bob):
        clone.bd("comment", "x", "Hello")
    for clone in (ana, bob, ana):
        clone.bd("sync")
    assert ana.tip() == bob.tip() == git(world.remote, "rev-parse", "ledger")
    assert len(ana.json("comments", "x")) == 2
    assert bob.git("for-each-ref", "refs/bd/incoming") == ""
    git(world.remote, "fsck", "--strict")


@pytest.mark.parametrize("kind", ["path", "git daemon", "ssh, GIT_SSH_COMMAND"])
def test_dulwich_carries_these_and_shows_the_servers_words(world, ana, kind, monkeypatch):
    ana.git("remote", "set-url", "origin", serve(world, kind, monkeypatch))
    monkeypatch.delattr(GitTransport, "_run")
    ana.add("x")
    ana.bd("sync")
    hook = world.remote / "hooks/update"
    hook.write_text("#!/bin/sh\necho 'Commits must be signed'\nexit 1\n")
    hook.chmod(0o755)
    assert "Commits must be signed" in ana.bd("claim", "x", code=5).err


def test_http_without_credentials_fails_and_does_not_prompt(world, ana):
    ana.add("x")
    ana.git(
        "remote",
        "set-url",
        "origin",
        world.cleanup.enter_context(servers.http_backend(world.remote)).url,
    )
    assert "terminal prompts disabled" in ana.run("sync", code=5).err
    assert json.loads(ana.run("claim", "x", "--json", code=5).err)["code"] == "remote_unreachable"


def test_a_push_that_lands_behind_a_502_is_a_win(world, ana, over_http):
    over_http.replies_to_drop = 1
    assert ana.json("claim", "x")[0]["claim"]["lock"] == "remote"
    assert over_http.replies_to_drop == 0
    assert git(world.remote, "log", "--format=%s", "ledger").count("claim") == 1


@pytest.mark.parametrize("scheme", ["git", "http", "ssh"])
def test_a_silent_server_meets_a_deadline(ana, scheme):
    ana.add("x")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ana.git(
            "remote", "set-url", "origin", f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/r.git"
        )
        ana.git("config", "core.sshCommand", "ssh -F none")
        ana.git("config", "bd.timeout", "0.5")
        for command in (["sync"], ["claim", "x"]):
            refusal = ana.bd(*command, code=5).err
            assert "no answer within 0.5 seconds" in refusal or "timed out" in refusal


@pytest.mark.parametrize("rewrite", ["insteadOf", "pushInsteadOf", "pushurl"])
def test_urls_are_rewritten_as_git_does(world, ana, rewrite):
    ana.git("remote", "set-url", "origin", f"{world.root}/nowhere/remote.git")
    if rewrite == "pushurl":
        ana.git("config", "remote.origin.pushurl", world.remote)
    else:
        ana.git("config", f"url.{world.root}/.{rewrite}", f"{world.root}/nowhere/")
    ana.bd("create", "X")
    ana.bd("sync")
    assert git(world.remote, "rev-parse", "ledger") == ana.tip()


def test_a_clone_that_may_not_push_can_still_pull(world, ana, bob):
    bob.git("config", "remote.origin.pushurl", f"{world.root}/no-push")
    ana.add("x")
    ana.api.sync()
    bob.bd("sync")
    assert ids(bob.json("list")) == ["x"]
    bob.bd("comment", "x", "Hello")
    assert "1 change not pushed" in bob.bd("sync", code=5).err


def test_the_users_pre_push_hook_does_not_guard_the_ledger(world, ana):
    hook = ana.path / ".git/hooks/pre-push"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    ana.git("config", "remote.origin.receivepack", "git receive-pack")  # so that git carries it
    ana.bd("create", "X")
    assert ana.json("sync")["pushed"] == 1


def test_a_fetch_offers_no_code_commit_and_a_push_sends_none(world, ana, bob, monkeypatch):
    code = [ana.commit(f"Code {number}", {"file": str(number)}) for number in range(3)]
    bob.add("y")
    bob.api.sync()
    ana.add("x")
    trace = world.root / "trace"
    monkeypatch.setenv("GIT_TRACE_PACKET", str(trace))
    ana.bd("sync")
    assert "have " in trace.read_text()
    assert not any(sha in trace.read_text() for sha in code)
    assert git(world.remote, "cat-file", "-e", code[0], check=False).returncode


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("git@forge.example:team/app.git", ("ssh", "git@forge.example", None, "team/app.git")),
        ("ssh://git@forge.example:2222/~me/a%20b", ("ssh", "git@forge.example", 2222, "~me/a b")),
        ("../a:b", ("", "", None, "../a:b")),
        ("C:/code/app", None),
        ("ssh://-oProxyCommand=x/y", None),
        ("codecommit::us-east-1://app", None),
        ("git-remote://forge.example/app", None),
        ("git://forge.example:99999/app", None),
    ],
)
def test_addresses(url, parts):
    address = addresses.parse(url)
    login, path = login_and_path(address)
    assert ((address.scheme, login, address.port, path) if can_serve(address) else None) == parts


def test_a_second_push_url_gets_only_what_the_first_confirmed(world, ana, bob):
    mirror = world.root / "mirror.git"
    git(world.root, "init", "-q", "--bare", mirror)
    ana.git("remote", "set-url", "--add", "origin", mirror)
    ana.add("x")
    ana.bd("sync")
    published = ana.tip()
    bob.api.claim("x")
    ana.bd("claim", "x", code=3)
    assert git(mirror, "rev-parse", "ledger") == published
    ana.api.comment("x", "Seen")
    ana.bd("sync")
    assert git(mirror, "rev-parse", "ledger") == ana.tip()
    mirror.rename(world.root / "gone.git")
    ana.api.comment("x", "Again")
    assert "Another push URL of origin is behind" in ana.bd("sync").err


def test_what_a_partial_clone_fetches_for_landing_has_a_deadline(world, ana):
    ana.add("x")
    ana.commit("Add a file", {"a": "1"})
    ana.commit("Change it", {"a": "2"})
    ana.git("push", "-q")
    ana.api.sync()
    git(world.remote, "config", "uploadpack.allowFilter", "true")
    bob = world.clone("bob", "--filter=blob:none", url=world.remote.as_uri())
    bob.git("config", "bd.timeout", "0.5")
    bob.git("config", "remote.origin.uploadpack", "sleep 60 #")
    with pytest.raises(RemoteError, match="no answer"):
        code_of(bob.api._ledger).patch_ids([bob.git("rev-parse", "HEAD")])


@pytest.fixture
def over_http(world, ana):
    """The server, with `ana` set up to reach it and an issue published."""
    ana.add("x")
    ana.api.sync()
    server = world.cleanup.enter_context(servers.http_backend(world.remote))
    ana.git("remote", "set-url", "origin", server.url)
    ana.git("config", "credential.helper", servers.HELPER)
    return server


def test_a_long_lived_process_keeps_one_connection_and_asks_for_the_password_once(ana, over_http):
    ana.git(
        "config", "credential.helper", servers.HELPER.replace("{ ", "{ echo $1 >> .git/asked; ")
    )
    ana.api.claim("x")
    ana.api.close("x")
    ana.api.sync()
    assert len({port for port, _, _ in over_http.requests}) == 1 < len(over_http.requests)
    assert (ana.path / ".git/asked").read_text().count("get") == 1


@pytest.mark.parametrize(
    "setting", [("http.sslCert", "/dev/null"), ("http.someNewKey", "1"), ("http.proxy", "")]
)
def test_git_carries_http_that_it_may_treat_differently(ana, over_http, setting, monkeypatch):
    ana.git("config", *setting)
    monkeypatch.delattr(HttpClient, "_send")
    tracking = ana.git("for-each-ref", "refs/remotes")
    assert ana.json("claim", "x")[0]["claim"]["lock"] == "remote"
    assert ana.git("for-each-ref", "refs/remotes") == tracking


@pytest.mark.parametrize("place", ["among git's programs", "known to a wrapper around git"])
def test_the_ssh_that_git_finds_is_used(world, ana, place):
    def program(path, script):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    own, system = world.root / "own", world.root / "system"
    program(own / "ssh", 'test "$1" = -G && exit; for last; do :; done; exec sh -c "$last"')
    program(system / "ssh", f"touch {system}/used; exit 255")
    settings = {"PATH": f"{system}{os.pathsep}{os.environ['PATH']}"}
    if "wrapper" in place:
        program(system / "git", f'PATH={own}:$PATH exec {shutil.which("git")} "$@"')
    else:
        for path in Path(ana.git("--exec-path")).iterdir():
            (own / path.name).symlink_to(path)
        settings["GIT_EXEC_PATH"] = str(own)
    ana.git("remote", "set-url", "origin", f"forge.invalid:{world.remote}")
    ana.add("x")
    ana.run("sync", env=settings)
    assert git(world.remote, "rev-parse", "ledger") == ana.tip()
    assert (system / "used").exists() == ("wrapper" in place)


def test_ssh_asks_for_no_password_on_a_display_without_a_terminal(world, ana):
    url, command = world.cleanup.enter_context(servers.open_ssh(world.remote))
    subprocess.run(
        ["ssh-keygen", "-qp", "-N", "a phrase", "-f", world.root / "ssh/client"], check=True
    )
    askpass = world.root / "askpass"
    askpass.write_text(f"#!/bin/sh\ntouch {world.root}/asked\n")
    askpass.chmod(0o755)
    ana.git("remote", "set-url", "origin", url)
    settings = {"GIT_SSH_COMMAND": command, "SSH_ASKPASS": str(askpass), "DISPLAY": ":0"}
    assert "Permission denied" in ana.run("sync", code=5, env=settings).err
    assert not (world.root / "asked").exists()


@pytest.mark.parametrize("padding", range(0, 40, 7))
def test_a_long_progress_meter_leaves_nothing_in_the_servers_words(padding):
    meter = "".join(f"remote: Resolving deltas: {n % 100}% ({n}/900)\r" for n in range(900))
    refusal = "No" + "!" * padding
    assert words_of(f"{meter}remote: {refusal}\n".encode()) == refusal
