"""Formats a request as a curl command, with shell variables for its credentials."""

import shlex
from urllib.parse import urlencode

from mock_computer.domain.operations import STREAMS
from mock_computer.domain.world import LOCAL_KEY, LOCAL_TOKEN
from mock_computer.history.masking import MASK
from mock_computer.history.requests import RequestEntry

Fields = list[tuple[str, str]]

_CURLS_OWN = ("accept-encoding", "connection", "content-length", "expect", "transfer-encoding")
_TOKEN_HEADERS = ("authorization", "x-pine-auth")
_VARIABLES = {"ct_": "COMPUTER_TOKEN", "ps_": "SESSION_TOKEN", "pk_": "API_KEY"}
_NO_SECRETS = (LOCAL_KEY, LOCAL_TOKEN)


def curl_command(
    entry: RequestEntry, origin: str, path: str, query: Fields, headers: Fields, body: str | None
) -> str:
    """All parts come masked. A `body` that wasn't kept is left for a file to give."""
    assert entry.raw
    url = origin + path + (f"?{urlencode(query)}" if query else "")
    method = {"GET": "", "HEAD": " --head"}.get(entry.method, f" -X {shlex.quote(entry.method)}")
    lines = [f"curl{' -N' if entry.operation in STREAMS else ''}{method} {shlex.quote(url)}"]
    for name, value in headers:
        if name in _TOKEN_HEADERS:
            sent = entry.raw.headers[name.encode()].decode(errors="replace")
            lines.append(f"-H {_credential(name, value, sent)}")
        elif name not in _CURLS_OWN and not (name == "host" and origin == f"http://{value}"):
            lines.append(f"-H {shlex.quote(f'{name}: {value}' if value else f'{name};')}")
    if body is not None:
        lines.append(f"--data-raw {shlex.quote(body)}")
    elif has_body(entry):
        lines.append('--data-binary "@${BODY_FILE:?}"')
    return " \\\n  ".join(lines)


def has_body(entry: RequestEntry) -> bool:
    headers = entry.raw.headers if entry.raw else {}
    return headers.get(b"content-length", b"0") != b"0" or b"transfer-encoding" in headers


def _credential(name: str, masked: str, sent: str) -> str:
    scheme = "Bearer " if masked.lower().startswith("bearer ") else ""
    if (token := sent[len(scheme) :]) in _NO_SECRETS:
        return shlex.quote(f"{name}: {scheme}{token}")
    variable = _VARIABLES.get(masked[len(scheme) :].removesuffix(MASK), "TOKEN")
    return f'"{name}: {scheme}${{{variable}:?}}"'
