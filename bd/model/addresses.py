"""The addresses of git repositories: which one they name, and what lies beside it."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

_URL = r"(?P<scheme>[a-zA-Z][\w+]*)://(?:(?P<user>[^/]*)@)?(?P<host>[^/]*)(?P<path>/.*)?"
_LIKE_SCP = r"(?:(?P<user>[^/:]*)@)?(?P<host>[^/:]{2,}):(?P<path>.*)"
# An export from GitHub that has no URLs gives references such as `gh-12`.
BY_NUMBER = "gh-"


class Address(NamedTuple):
    start: str  # all that comes before the path. A folder on this machine has none.
    path: str
    scheme: str = ""
    user: str = ""  # with any password
    host: str = ""  # with any port

    @property
    def url(self) -> str:
        return self.start + self.path

    @property
    def port(self) -> int | None:
        digits = self.host.partition(":")[2]
        return int(digits) if re.fullmatch("[1-9][0-9]{0,4}", digits) else None

    @property
    def login(self) -> str:
        """The user and host as they were written, without the port, as in `git@example.com`."""
        return re.sub(r"^[^:]*://|:$", "", self.start).removesuffix(f":{self.port}")

    @property
    def server(self) -> tuple[str, str]:
        """The scheme and host, which decide whether a credential may be sent."""
        return self.scheme, self.host

    @property
    def repository(self) -> str:
        """A name that is the same over SSH and HTTPS, as in `github.com/acme/api`."""
        host = re.sub(r"^(ssh|www)\.|:(22|443)$", "", self.host)
        path = posixpath.normpath(f"/{self.path.lstrip('/')}")
        path = path.removesuffix("/.git").removesuffix(".git")
        return f"{host}{path}".lower() if host else path


def parse(url: str) -> Address:
    found = re.fullmatch(_URL, url) or re.fullmatch(_LIKE_SCP, url)
    if found is None:
        return Address("", url)
    path, scheme = found["path"] or "", found.groupdict().get("scheme", "ssh").lower()
    start = url[: len(url) - len(path)]
    return Address(start, path, scheme, found["user"] or "", found["host"].lower())


def is_relative(url: str) -> bool:
    return url.startswith(("./", "../"))


def resolve(url: str, base: Address) -> Address | None:
    """As git resolves a submodule's URL. None if it climbs out of the base's host."""
    if not is_relative(url):
        return parse(url)
    path = posixpath.normpath(f"{base.path.lstrip('/').removesuffix('/.git')}/{url}")
    found = base._replace(path=f"/{path}" if base.path.startswith("/") else path)
    # Git would read `host::a` as a remote helper, and ssh `-a` as an option.
    if path.split("/")[0] in (".", "..") or path[0] in ":-":
        return None
    return found if parse(found.url) == found else None


def numbered(reference: str) -> str | None:
    """For the URL of a forge's issue: its number and repository, as in `#12 github.com/a/b`."""
    found = re.fullmatch(r"(https?://.+?)(/-)?/issues/([0-9]{1,9})/?", reference)
    return found and f"#{found[3]} {parse(found[1]).repository}"


def by_number(number: int) -> str:
    """The reference to a forge's issue whose repository is not known."""
    return f"{BY_NUMBER}{number}"
