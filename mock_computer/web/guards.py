"""This server runs real commands, so no web page and no other machine may reach it unasked."""

import hmac
import ipaddress

from starlette.responses import Response

from mock_computer.domain.problems import Problem
from mock_computer.web.call import Call
from mock_computer.web.hosts import is_own
from mock_computer.web.routing import Access


def check(call: Call) -> None:
    if not (call.reply.on_own_socket or call.world.api_key):
        _check_addresses(call)
    _check_host(call)
    origin = call.header(b"origin")
    if origin in call.services.settings.allow_origin:
        call.reply.headers += [
            (b"access-control-allow-origin", origin.encode("latin-1")),
            (b"access-control-allow-credentials", b"true"),
            (b"vary", b"Origin"),
        ]
        call.reply.exposes_headers = True
    elif origin and origin.partition("://")[2].lower() != call.header(b"host").lower():
        detail = "Pages of other origins can't call this server. Name yours with `--allow-origin`."
        raise Problem("forbidden", detail)


def preflight(call: Call) -> Response | None:
    """The answer to a browser's question ahead of a call from an origin that passed `check`."""
    if call.method != "OPTIONS" or not (method := call.header(b"access-control-request-method")):
        return None
    headers = {
        "access-control-allow-methods": method,
        "access-control-allow-headers": call.header(b"access-control-request-headers"),
        "access-control-max-age": "600",
    }
    return Response(status_code=204, headers=headers)


def _check_addresses(call: Call) -> None:
    """Another server doesn't tell us what it listens on, so each request has to show it."""
    # Ours too, since a forwarded header may have replaced the client's.
    for end in filter(None, (call.scope.get("client"), call.scope.get("server"))):
        try:
            address = ipaddress.ip_address(end[0])
        except ValueError:  # a Unix socket, or a client in this process
            continue
        if not (getattr(address, "ipv4_mapped", None) or address).is_loopback:
            raise Problem(
                "forbidden",
                "Without a key this server answers only on loopback. Start it with "
                "`MOCK_COMPUTER_API_KEY` set.",
            )


def _check_host(call: Call) -> None:
    ours = is_own(call.hostname)
    # The connection has answered each CONNECT that may pass.
    if call.scope["state"].get("proxied") and (call.method == "CONNECT" or not ours):
        raise Problem(
            "forbidden",
            "mock-computer is a proxy for plain HTTP to its own zones, and never forwards. Add "
            "this host to `NO_PROXY`, or use the endpoint `pine.lvh.me:<port>`.",
        )
    if not (ours or call.world.api_key):
        raise Problem(
            "forbidden",
            "Without a key this server answers only to loopback addresses, `localhost`, "
            "`*.localhost` and `*.lvh.me`. Use one of those, or start it with `--api-key`.",
        )


def _check_key(call: Call) -> None:
    key = call.world.api_key
    if key and not hmac.compare_digest(call.bearer.encode(), key.encode()):
        raise Problem("unauthorized", "Send the server's key as `Authorization: Bearer`.")
    if "id" in call.path_params:
        call.project = call.world.project(call.path_params["id"])


# Our own routes, which are never journaled and get no faults.
ADMIN = Access(_check_key, ("server_key",), observed=False)
PUBLIC = Access(lambda _: None, observed=False)
