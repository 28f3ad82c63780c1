"""The environment variables that point a program at a project.

They assume an empty environment. `testing/environment.py` merges them with the caller's own.
"""

import socket
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from mock_computer.domain.project import ProjectState

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LOOKUP_SECONDS = 1


@cache
def subdomains_resolve() -> bool:
    """Whether names under `.localhost` lead to this machine, as an SDK's data hosts must."""
    found: list[str] = []

    def resolve() -> None:
        with suppress(OSError):
            found.append(socket.gethostbyname("sandbox.computer.pine.localhost"))

    # A resolver that doesn't know `.localhost` may wait a long time for a name server.
    lookup = threading.Thread(target=resolve, daemon=True)
    lookup.start()
    lookup.join(_LOOKUP_SECONDS)
    return found == ["127.0.0.1"]


def project_variables(
    url: str, project: ProjectState, folder: Path, *, proxy: bool | None
) -> dict[str, str]:
    return {
        "MOCK_COMPUTER_URL": url,
        "MOCK_COMPUTER_PROJECT": project.id,
        "MOCK_COMPUTER_TOKEN": project.token,
        **sdk_variables(url, project.api_key, proxy=proxy),
        **state_variables(folder),
    }


def state_variables(folder: Path) -> dict[str, str]:
    """Pine's command-line tool and starter app save their Computer on disk, whatever the endpoint.

    Pointed at a mock, they would take a real Computer for stopped and erase its record.
    """
    return {
        "PINE_COMPUTER_HOME": str(folder / "pine-computer"),
        "STARTER_DATA_DIR": str(folder / "starter"),
    }


def sdk_variables(url: str, api_key: str, *, proxy: bool | None = None) -> dict[str, str]:
    """If `proxy` is None, proxy mode is used only where an SDK needs it."""
    server = urlsplit(url)
    port = server.port or 80
    local = server.hostname in ("localhost", "127.0.0.1", "0.0.0.0")
    control_host = f"127.0.0.1:{port}" if local else server.netloc
    if proxy is None:
        proxy = not (local and subdomains_resolve())
    variables = {
        "PINE_SANDBOX_ENDPOINT": f"pine.{'lvh.me' if proxy else 'localhost'}:{port}",
        "PINE_SANDBOX_API_KEY": api_key,
        "PINE_SANDBOX_CONTROL_HOST": control_host if local else f"api.pine.lvh.me:{port}",
    }
    direct = [*_LOOPBACK, server.hostname or "localhost"]
    if proxy:
        variables |= dict.fromkeys(("HTTP_PROXY", "http_proxy"), f"http://{control_host}")
    else:
        direct.append(".localhost")  # or the data hosts would go to the caller's own proxy
    return variables | dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(dict.fromkeys(direct)))
