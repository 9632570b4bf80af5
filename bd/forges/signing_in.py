"""Finding a remote's forge, and a token for it. Neither ever comes from the ledger."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bd.errors import InvalidInput, Refused
from bd.forges.client import TIMEOUT_SECONDS, Place, Token
from bd.forges.forge import Forge
from bd.git.credentials import Credential
from bd.git.http_settings import authorities_for
from bd.git.network import Limits, NeedsGit, Unreachable
from bd.git.repository import Repository
from bd.model import addresses
from bd.model.text import quoted
from bd.store.local.state import StateFolder

KINDS = ("github", "gitea")
_HOSTED = {"github.com": "github", "codeberg.org": "gitea", "gitea.com": "gitea"}
_OWN_VARIABLE = "BD_FORGE_TOKEN_"
_OF_GITHUB = ("GH_TOKEN", "GITHUB_TOKEN")
_OF_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def holds_token(variable: str) -> bool:
    others = (*_OF_GITHUB, *_OF_ENTERPRISE, "GITEA_TOKEN", "FORGEJO_TOKEN")
    return variable in others or variable.startswith(_OWN_VARIABLE)


def place_of(repository: Repository, remote: str | None) -> Place:
    """Raises Refused, with the code `no_forge`, if the remote is on none that bd knows."""
    urls = (repository.url_of(remote), repository.remotes[remote]) if remote else ()
    address = next((it for it in map(addresses.parse, urls) if it.host), None)
    parts = address.path.strip("/").removesuffix(".git").split("/") if address else []
    if address is None or len(parts) < 2 or not all(re.fullmatch(r"[\w.-]+", it) for it in parts):
        hint = "Pull requests need a remote such as https://github.com/OWNER/NAME."
        raise Refused("This clone's remote is not on a forge", hint, code="no_forge")
    host = re.sub(r":\d+$", "", address.host)
    host = "github.com" if host in ("ssh.github.com", "www.github.com") else host
    kind = _kind_at(repository, host)
    site = _site(repository, address, host, parts[:-2])
    return Place(kind, site, host, "/".join(parts[-2:]), authorities_for(repository, site))


def _kind_at(repository: Repository, host: str) -> str:
    usual = "github" if host.endswith(".ghe.com") else _HOSTED.get(host, "")
    kind = (repository.config("bd.forge") or usual).lower().replace("forgejo", "gitea")
    if kind not in KINDS:
        problem = f"bd.forge is {quoted(kind)}" if kind else f"bd does not know what {host} runs"
        hint = "Run `git config bd.forge github` or, for Forgejo too, `git config bd.forge gitea`."
        raise Refused(problem, hint, code="bad_forge" if kind else "no_forge")
    return kind


def _site(repository: Repository, address: addresses.Address, host: str, path: list[str]) -> str:
    """The address of the forge's web site. `path` is what comes before the repository's owner."""
    if address.scheme in ("http", "https") and host not in _HOSTED:
        return "/".join([f"{address.scheme}://{address.host}", *path])
    if not (chosen := repository.config("bd.forgeurl")):
        return f"https://{host}"
    named = addresses.parse(chosen)
    if named.user or re.sub(r":\d+$", "", named.host) != host or not chosen.startswith("http"):
        hint = f"The token goes only to the remote's own host. Write https://{host}:PORT/PATH."
        raise InvalidInput(f"bd.forgeUrl is no address on {host}", hint)
    return chosen.rstrip("/")


def connect(repository: Repository, remote: str | None) -> Forge:
    place = place_of(repository, remote)
    cache = StateFolder(os.path.join(repository.common_dir, "bd", "forge"), repository.shared_mode)
    if place.kind == "gitea":
        from bd.forges.gitea import Gitea

        return Gitea(place, _token(repository, remote, place), cache)
    try:
        from bd.forges.github import GitHub
    except ImportError as error:
        hint = "Install it with `pip install 'bd-ledger[github]'`."
        raise Refused(
            f"GitHub needs the package PyGithub ({error})", hint, code="missing_extra"
        ) from None
    app_id = repository.config("bd.github.appid")
    forge = GitHub(
        place, _app_key(repository) if app_id else _token(repository, remote, place), cache
    )
    forge.app_id = app_id or None
    return forge


def variables_for(place: Place, environment: Mapping[str, str]) -> list[str]:
    """The variables that may hold this host's token, the first choice first."""
    # Two hosts must not share a name, as git.example.com and git-example.com would.
    names = [_OWN_VARIABLE + re.sub(r"\W", "_", place.host.replace("-", "__")).upper()]
    if place.kind == "github" and place.is_hosted_by_github:
        return [*names, *_OF_GITHUB]
    named = re.sub(r":\d+$", "", environment.get("GH_HOST", "").lower())
    return [*names, *_OF_ENTERPRISE] if place.kind == "github" and named == place.host else names


def _token(repository: Repository, remote: str | None, place: Place) -> Token:
    variables = variables_for(place, os.environ)
    for name in variables:
        if secret := os.environ.get(name, "").strip():
            return _checked(Token(secret, name))
    if place.kind == "github" and (secret := _from_gh(place)):
        return _checked(Token(secret, "gh"))
    url = repository.url_of(str(remote))
    url = url if url.startswith(("http:", "https:")) else f"{place.site}/{place.repository}.git"
    with suppress(Unreachable, NeedsGit):
        found = Credential(repository, Limits(TIMEOUT_SECONDS, may_prompt=False), url, [])
        if found.secret:
            return Token(found.secret, "git's credential helper", found.authorization)
    ways = "run `gh auth login`, " if place.kind == "github" else ""
    raise Refused(
        f"There is no token for {place.host}",
        f"Set {variables[len(variables) > 1]}, {ways}or store one with git's credential helper.",
        code="no_token",
    )


def _checked(token: Token) -> Token:
    """An HTTP library would quote a value that no header can hold."""
    if not re.fullmatch(r"[!-~]+", token.secret):
        message = f"The token from {token.source} has spaces or other odd characters"
        raise Refused(message, "Copy it again.", code="no_token")
    return token


def _from_gh(place: Place) -> str:
    # gh would give a variable's token for any host.
    environment = {name: value for name, value in os.environ.items() if not holds_token(name)}
    command = ["gh", "auth", "token", "--hostname", addresses.parse(place.site).host]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=True,
        ).stdout.strip()
    return ""


def _app_key(repository: Repository) -> Token:
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    path = Path(repository.config("bd.github.appkey") or "").expanduser()
    try:
        load_pem_private_key(key := path.read_bytes(), None)
    except (OSError, ValueError, TypeError):
        hint = "Run `git config bd.github.appKey FILE`, with the App's .pem file."
        raise Refused(
            "The private key of the GitHub App cannot be read", hint, code="no_token"
        ) from None
    return Token(key.decode(), "the GitHub App")
