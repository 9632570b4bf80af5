"""Which account on this machine is at the other end of a connection. Only Linux tells."""

from __future__ import annotations

import socket
import struct
import sys
from ipaddress import ip_address

# See sock_diag(7). One question by netlink is far quicker than reading all of /proc/net/tcp.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST = 1
_ANY = 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")  # nlmsghdr: length, type, flags, sequence and sender
_ANSWER = struct.Struct("=16x4x4s56xII")  # of inet_diag_msg: both ports, the user id and the inode


def account_of(client: tuple[str, int] | None, server: tuple[str, int] | None) -> int | None:
    """The user id that owns the client's socket. None if the client is elsewhere, or unknown."""
    if sys.platform != "linux" or not client or not server:
        return None
    source, target = (ip_address(host).packed for host, _ in (client, server))
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    ports = struct.pack("!HH", client[1], server[1])
    question = struct.pack(  # inet_diag_req_v2
        "=BBxxI4s16s16sIII", family, socket.IPPROTO_TCP, _ANY, ports, source, target, 0, _ANY, _ANY
    )
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + question)
            answer = kernel.recv(4096)
    except OSError:
        return None
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    found_ports, user, inode = _ANSWER.unpack_from(answer)
    # The kernel may answer with a listener on that port. A closed socket has no inode or owner.
    return int(user) if found_ports == ports and inode else None
