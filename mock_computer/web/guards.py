"""This server runs real commands. The guards keep out web pages, other machines and other users."""

import hmac
import ipaddress

from starlette.responses import Response

from mock_computer.domain.problems import Problem
from mock_computer.domain.world import LOCAL_KEY, LOCAL_TOKEN
from mock_computer.web.call import Call
from mock_computer.web.hosts import is_loopback, is_own
from mock_computer.web.routing import Access

_SECRET_IS_IN_THE_URL = ("store.read_link", "store.upload")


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


def check_user(call: Call) -> None:
    """Without a server key, a request that carries no secret must come from the server's user.

    It runs after the access check has found the request's project.
    """
    if call.world.api_key or _carries_secret(call):
        return
    if not call.connection.is_from_owner(call.app.owner_check):
        raise Problem(
            "forbidden",
            "This server has no key, so it serves this request only to the OS user who started "
            "it. It could not confirm that this connection is that user's. Start the server with "
            "`MOCK_COMPUTER_API_KEY` set and send that key, or use a created project's own token.",
        )


def _carries_secret(call: Call) -> bool:
    operation, project = call.operation, call.known_project
    if operation and not operation.access.observed:
        return False
    if project is None:  # it reaches nothing, and an expired token must still get its 401
        return call.refusal is not None
    token, key = call.header(b"x-pine-auth") or call.bearer, call.bearer
    is_unknown_key = key.startswith("pk_") and key not in call.world.projects_by_key
    if token == LOCAL_TOKEN or key == LOCAL_KEY or is_unknown_key:  # whichever project they reach
        return False
    if project.api_key != LOCAL_KEY:  # otherwise only random credentials lead there
        return True
    # Anyone can sign this project's control and store tokens, because its key is well known.
    if operation and operation.name in _SECRET_IS_IN_THE_URL:
        return call.refusal is None
    takes_token = operation is not None and "token" in operation.access.schemes
    return takes_token and token in call.world.tokens


def preflight(call: Call) -> Response | None:
    """The response to a browser's CORS preflight request, whose origin has passed `check`."""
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
            ipaddress.ip_address(end[0])
        except ValueError:  # a Unix socket, or a client in this process
            continue
        if not is_loopback(end[0]):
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
            "`*.localhost` and `*.lvh.me`. Use one of those, or start it with a key: "
            "`MOCK_COMPUTER_API_KEY` or `--api-key`.",
        )


def _check_key(call: Call) -> None:
    key = call.world.api_key
    if key and not hmac.compare_digest(call.bearer.encode(), key.encode()):
        raise Problem("unauthorized", "Send the server's key as `Authorization: Bearer`.")


def _check_key_and_project(call: Call) -> None:
    _check_key(call)
    if "id" in call.path_params:
        call.project = call.world.project(call.path_params["id"])


# Our own routes, which are never journaled and get no faults.
ADMIN = Access(_check_key_and_project, ("server_key",), observed=False)
ADMIN_WITHOUT_PROJECT = Access(_check_key, ("server_key",), observed=False)
PUBLIC = Access(lambda _: None, observed=False)
