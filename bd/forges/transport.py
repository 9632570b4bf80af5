"""Plain HTTP requests, for what no forge's own client makes."""

from __future__ import annotations

import urllib.request
from collections.abc import Mapping
from functools import cache

import urllib3

from bd.forges.client import TIMEOUT_SECONDS, Place, Reply
from bd.model import addresses

_MOST_BYTES_KEPT = 16 << 20


def send(place: Place, method: str, url: str, headers: Mapping[str, str], body: object) -> Reply:
    """It follows no redirect, and never tries again. Of a huge reply, only the end is kept."""
    address = addresses.parse(url)
    proxy = None if urllib.request.proxy_bypass(address.host) else urllib.request.getproxies()
    through = proxy and proxy.get(address.scheme)
    try:
        reply = _connections(through or None, place.authorities).request(
            method,
            url,
            json=body,
            headers=headers,
            retries=False,
            redirect=False,
            timeout=TIMEOUT_SECONDS,
            preload_content=False,
        )
        data = b""
        for chunk in reply.stream(1 << 20):
            data = (data + chunk)[-_MOST_BYTES_KEPT:]
    except urllib3.exceptions.HTTPError as error:
        raise OSError(str(error)) from None
    names = {name.lower(): value for name, value in reply.headers.items()}
    return Reply(reply.status, names, data.decode(errors="replace"))


@cache
def _connections(proxy: str | None, authorities: str | None) -> urllib3.PoolManager:
    if proxy:
        return urllib3.ProxyManager(_with_scheme(proxy), ca_certs=authorities)
    return urllib3.PoolManager(ca_certs=authorities)


def _with_scheme(proxy: str) -> str:
    """Git takes a proxy's address without one."""
    return proxy if "://" in proxy else f"http://{proxy}"
