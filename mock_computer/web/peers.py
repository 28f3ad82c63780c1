"""Finds out which OS user is at the other end of a loopback connection."""

import os
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

Address = tuple[str, int]
# Takes the client's address and the server's. It is true if the client's socket belongs to the
# user of this process, or to root. It is false if the system doesn't say.
OwnerCheck = Callable[[Address, Address], bool]

# Linux's sock_diag(7) describes these.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_NO_COOKIE = 2**64 - 1
_REQUEST = struct.Struct("=IHH8x BB6x HH16s16s4xQ")  # nlmsghdr, inet_diag_req_v2
_RESPONSE = struct.Struct("=4xH10x xB62xII")  # the message's type; the state, uid and inode
_CONNECTED = (1, 4, 5)  # ESTABLISHED, and FIN_WAIT 1 and 2 for a client that only stopped sending


@contextmanager
def owner_check() -> Iterator[OwnerCheck | None]:
    """Yields None if this system can't tell who owns a connection."""
    with ExitStack() as stack:
        try:
            check: OwnerCheck = _in_own_process
            if sys.platform == "linux":
                kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)
                stack.enter_context(kernel).setblocking(False)
                check = partial(_ask_kernel, kernel)
            with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as client:
                client.connect(listener.getsockname())
                works = check(client.getsockname(), listener.getsockname())
        except OSError:
            works = False
        yield check if works else None


def _ask_kernel(kernel: socket.socket, client: Address, server: Address) -> bool:
    family = socket.AF_INET6 if ":" in server[0] else socket.AF_INET
    header = _REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, family, socket.IPPROTO_TCP
    try:
        ports = socket.htons(client[1]), socket.htons(server[1])
        hosts = socket.inet_pton(family, client[0]), socket.inet_pton(family, server[0])
        kernel.send(_REQUEST.pack(*header, *ports, *hosts, _NO_COOKIE))
        kind, state, uid, inode = _RESPONSE.unpack_from(kernel.recv(_RESPONSE.size))
    except (OSError, struct.error):
        return False
    # A socket that its client has closed reports uid 0 and inode 0. And if there is no such
    # connection, the kernel describes a socket that listens on the client's port instead.
    is_open = kind == _SOCK_DIAG_BY_FAMILY and state in _CONNECTED and inode != 0
    return is_open and uid in (0, os.geteuid())


def _in_own_process(client: Address, server: Address) -> bool:
    """For macOS, where a user can list only the sockets of their own processes."""
    import psutil

    for pid in reversed(psutil.pids()):  # a client is usually a young process
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.uids().effective == os.geteuid():
                for found in process.net_connections("tcp"):
                    if found.raddr and _plain(found.laddr, found.raddr) == _plain(client, server):
                        return True
    return False


def _plain(*addresses: Address) -> list[Address]:
    """Java connects to an IPv4 address through an IPv6 socket."""
    return [(host.removeprefix("::ffff:"), port) for host, port in addresses]
