"""Which host names are this server's own."""

import ipaddress
from functools import lru_cache


def hostname(authority: str) -> str:
    """Of a `Host` header or a proxy request's target."""
    host = authority.lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.removesuffix(".")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_own(host: str) -> bool:
    return is_loopback(host) or host == "lvh.me" or host.endswith((".localhost", ".lvh.me"))


def may_tunnel(authority: str, own_port: int | None) -> bool:
    """Whether a `CONNECT` means this server, and plain HTTP.

    A zone's name may come with any port: SDKs drop it from the control host, and containers map it.
    """
    host, port = hostname(authority), authority.rpartition(":")[2]
    return port == str(own_port) if is_loopback(host) else is_own(host) and port != "443"
