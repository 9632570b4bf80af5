"""A real forge: Gitea on loopback, over TLS with a private authority."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import trustme
import urllib3

from support.servers import free_port, listening
from support.world import git, need

USER, PASSWORD = "mira", "correct-horse-battery"
SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = https://127.0.0.1:{port}/
LOCAL_ROOT_URL = https://127.0.0.1:{port}/
CERT_FILE = {folder}/server.pem
KEY_FILE = {folder}/server.pem
DISABLE_SSH = true
GRACEFUL_HAMMER_TIME = 1ms
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
; It hashes the password again for each request.
PASSWORD_HASH_ALGO = pbkdf2$1$50
SUCCESSFUL_TOKENS_CACHE_SIZE = 20
[log]
LEVEL = Error
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


class Gitea:
    def __init__(self, port, authority):
        self.url = f"https://127.0.0.1:{port}"
        self.authority = authority
        self._pool = urllib3.PoolManager(ca_certs=authority)
        self._numbers = itertools.count()

    def api(self, method, path, **body):
        headers = urllib3.make_headers(basic_auth=f"{USER}:{PASSWORD}")
        url = f"{self.url}/api/v1{path}"
        reply = self._pool.request(method, url, json=body or None, headers=headers)
        assert reply.status < 300, reply.data
        return reply.json() if reply.data else None

    def host(self, clone, name=None):
        """Move the clone's remote to a new private repository, and return its URL."""
        name = name or f"project-{next(self._numbers)}"
        self.api("POST", "/user/repos", name=name, private=True, default_branch="main")
        url = f"{self.url}/{USER}/{name}.git"
        git(clone.path, "config", "--global", f"http.{self.url}.sslCAInfo", self.authority)
        git(clone.path, "config", "--global", "credential.helper", "store")
        self.sign_in()
        clone.git("remote", "set-url", "origin", url)
        clone.git("push", "-q", "origin", "main", "ledger")
        return url

    def sign_in(self):
        """Give git's credential store a new token."""
        name, scopes = f"token-{next(self._numbers)}", ["write:repository"]
        self._token = self.api("POST", f"/users/{USER}/tokens", name=name, scopes=scopes)
        address = self.url.replace("//", f"//{USER}:{self._token['sha1']}@")
        Path("~/.git-credentials").expanduser().write_text(f"{address}\n")

    def expire_token(self):
        self.api("DELETE", f"/users/{USER}/tokens/{self._token['id']}")

    def protect(self, url, branch):
        name = url.rpartition("/")[2].removesuffix(".git")
        self.api("POST", f"/repos/{USER}/{name}/branch_protections", rule_name=branch)


@contextlib.contextmanager
def running():
    installed = Path(__file__).parents[2] / ".tools/gitea/bin"
    program = need(shutil.which("gitea", path=installed) or shutil.which("gitea"), "Gitea")
    # Gitea refuses to run as root, and pytest's folders are closed to other users.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder, port, authority = Path(name), free_port(), trustme.CA()
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        authority.cert_pem.write_to_path(folder / "authority.pem")
        (folder / "app.ini").write_text(SETTINGS.format(folder=folder, port=port))
        command = [shutil.copy(program, folder), "--config", folder / "app.ini"]
        for path in (folder, *folder.iterdir()) if user else ():
            shutil.chown(path, user)
        how = {"user": user, "cwd": folder, "env": {"HOME": name, "PATH": os.environ["PATH"]}}
        account = ["--username", USER, "--password", PASSWORD, "--email", "mira@example.com"]
        for step in (["migrate"], ["admin", "user", "create", "--admin", *account]):
            done = subprocess.run([*command, *step], capture_output=True, **how)
            assert not done.returncode, done
        with listening([*command, "web"], port, stdout=subprocess.DEVNULL, **how):
            yield Gitea(port, str(folder / "authority.pem"))
