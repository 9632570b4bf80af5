"""Plain HTTP requests, for what no forge's own client makes."""

from __future__ import annotations

import urllib.request
from collections.abc import Mapping

import urllib3

from bd.forges.forge import TIMEOUT_SECONDS, Place, Reply
from bd.model import addresses

_MOST_BYTES_KEPT = 16 << 20


def send(place: Place, method: str, url: str, headers: Mapping[str, str], body: object) -> Reply:
    """It follows no redirect, and never tries again. Of a huge reply, only the end is kept."""
    address = addresses.parse(url)
    proxy = None if urllib.request.proxy_bypass(address.host) else urllib.request.getproxies()
    through = proxy and proxy.get(address.scheme)
    try:
        manager = (
            urllib3.ProxyManager(_with_scheme(through), ca_certs=place.authorities)
            if through
            else urllib3.PoolManager(ca_certs=place.authorities)
        )
        with manager:
            reply = manager.request(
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


def _with_scheme(proxy: str) -> str:
    """Git takes a proxy's address without one."""
    return proxy if "://" in proxy else f"http://{proxy}"
