"""Real git servers on loopback."""

import base64
import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.world import need, until

USER, PASSWORD = "mira", "secret"
AUTHORIZATION = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
HELPER = f"!f() {{ echo username={USER}; echo password={PASSWORD}; }}; f"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _answers(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def listening(command, port, **options):
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, **quiet, **options)
    try:
        until(lambda: _answers(port) or process.poll() is not None)
        assert process.poll() is None, f"{command} ended"
        yield
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def git_daemon(remote):
    port = free_port()
    programs = subprocess.check_output(["git", "--exec-path"], text=True).strip()
    options = ["--listen=127.0.0.1", f"--port={port}", "--export-all", "--enable=receive-pack"]
    with listening([f"{programs}/git-daemon", *options, f"--base-path={remote.parent}"], port):
        yield f"git://127.0.0.1:{port}/{remote.name}"


@contextlib.contextmanager
def open_ssh(remote):
    """Yields the URL, and the ssh command that gets in."""
    sshd = need(shutil.which("sshd") or shutil.which("sshd", path="/usr/sbin"), "OpenSSH's sshd")
    folder, port = remote.parent / "ssh", free_port()
    folder.mkdir()
    if os.geteuid() == 0:  # as root, sshd needs this folder, which only its service makes
        with contextlib.suppress(OSError):
            os.makedirs("/run/sshd", exist_ok=True)
        need(os.path.isdir("/run/sshd"), "sshd's folder /run/sshd")
    for key in ("host", "client"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/client.pub\nPasswordAuthentication no\nUsePAM no\n"
        "KexAlgorithms curve25519-sha256\nAcceptEnv GIT_PROTOCOL\n"
        f"SetEnv HOME={folder}\n"
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"IdentityFile {folder}/client\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\nHost forge\n HostName 127.0.0.1\n Port {port}\n"
    )
    with listening([sshd, "-D", "-e", "-f", folder / "sshd_config"], port):
        yield f"ssh://{getpass.getuser()}@127.0.0.1:{port}{remote}", f"ssh -F {folder}/config"


class _GitHttp(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.client_address[1], self.command, self.path))
        if self.server.failures:
            return self.reply(*self.server.failures.pop(), b"")
        if self.headers.get("Authorization") != AUTHORIZATION:
            return self.reply(401, ['WWW-Authenticate: Basic realm="git"'], b"")
        path, _, query = self.path.partition("?")
        environment = {
            **os.environ,
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "REMOTE_USER": USER,
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        answer = subprocess.run(
            ["git", "http-backend"], input=body, env=environment, capture_output=True
        )
        if path.endswith("git-receive-pack") and self.server.replies_to_drop:
            self.server.replies_to_drop -= 1
            return self.reply(502, [], b"")
        head, _, content = answer.stdout.partition(b"\r\n\r\n")
        return self.reply(200, head.decode().splitlines(), content)

    do_POST = do_GET

    def reply(self, status, headers, content):
        self.send_response(status)
        for header in [*headers, f"Content-Length: {len(content)}"]:
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def http_backend(remote):
    """Yields a server that wants a password. Its `url` leads to the remote."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _GitHttp) as server:
        server.root, server.replies_to_drop = remote.parent, 0
        server.requests = []  # the client's port, the method and the path of each
        server.failures = []  # the status and headers of the next replies
        server.url = f"http://127.0.0.1:{server.server_port}/{remote.name}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
