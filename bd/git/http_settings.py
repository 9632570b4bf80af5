"""Which of git's HTTP settings apply to a URL, and whether bd can honour them all."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from bd.git.process import text_of
from bd.git.repository import Repository

_ONLY_GIT_KNOWS_VARIABLES = (
    r"(?i)(https?|all)_proxy|GIT_(SSL_(?!CAINFO$)|HTTP_|CURL_|PROXY_).*|NETRC"
)
# These change nothing that bd's small requests depend on.
_HARMLESS = {"postbuffer", "version", "lowspeedlimit", "lowspeedtime", "maxrequests"}


class HttpSettings(NamedTuple):
    authorities: str | None  # a file of trusted certificates
    extra_header: str

    @property
    def has_authorization(self) -> bool:
        return self.extra_header.lower().startswith("authorization")


def settings_for(repository: Repository, url: str) -> HttpSettings | None:
    """None if git must carry the transfer: for a proxy, a client certificate or an unknown key."""
    variables = repository.environment
    if any(variables[name] and re.fullmatch(_ONLY_GIT_KNOWS_VARIABLES, name) for name in variables):
        return None
    if any(os.path.exists(os.path.expanduser(f"~/{name}")) for name in (".netrc", "_netrc")):
        return None
    keys = [key for key in repository.config_keys() if key.startswith("http.")]
    headers = [
        it for key in keys if key.endswith(".extraheader") for it in repository.config_values(key)
    ]
    found = _matching(repository, url)
    # Git sends every header that matches, but names only the last.
    if len(headers) > 1 or found.keys() - _HARMLESS - {"sslcainfo", "extraheader"}:
        return None
    return HttpSettings(_authorities(repository, found), found.get("extraheader", ""))


def authorities_for(repository: Repository, url: str) -> str | None:
    """The file of certificates that git trusts for the URL, if it is told of one."""
    return _authorities(repository, _matching(repository, url))


def _matching(repository: Repository, url: str) -> dict[str, str]:
    if not any(key.startswith("http.") for key in repository.config_keys()):
        return {}
    listing = text_of(repository.run("config", "-z", "--get-urlmatch", "http", url).stdout)
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return {key.removeprefix("http."): value for key, _, value in entries}


def _authorities(repository: Repository, settings: dict[str, str]) -> str | None:
    path = repository.environment.get("GIT_SSL_CAINFO") or settings.get("sslcainfo")
    return path and os.path.expanduser(path)
