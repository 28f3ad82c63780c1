"""Which host names are this server's own."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit


@lru_cache(maxsize=64)
def host_and_port(authority: str) -> tuple[str, int | None]:
    """Splits a `Host` header or a proxy request's target. A malformed one has an empty host."""
    try:
        url = urlsplit(f"//{authority}")
        # `urlsplit` would drop a path or a user's name, and an authority has neither.
        if url.netloc == authority and url.username is None:
            return (url.hostname or "").removesuffix("."), url.port
    except ValueError:
        pass
    return "", None


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


def is_own(host: str) -> bool:
    return is_loopback(host) or host == "lvh.me" or host.endswith((".localhost", ".lvh.me"))


def may_tunnel(authority: str, own_port: int | None) -> bool:
    """Whether a `CONNECT` request asks for plain HTTP to this server.

    A zone's name may come with any port: SDKs drop it from the control host, and containers map it.
    """
    host, port = host_and_port(authority)
    return port == own_port if is_loopback(host) else is_own(host) and port != 443
