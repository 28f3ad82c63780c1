"""The variables that point a program at a project, in a way that works on this machine."""

import _socket
import json
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PATIENCE_SECONDS = 1
_NODE_HOSTS = str(Path(__file__).with_name("hosts.cjs"))


@cache
def subdomains_resolve() -> bool:
    """Whether names under `.localhost` lead to this machine, as an SDK's data hosts must."""
    found: list[str] = []

    def resolve() -> None:
        with suppress(OSError):  # beneath `socket`, which a test may have patched
            found.append(_socket.gethostbyname("sandbox.computer.pine.localhost"))

    # A resolver that doesn't know the rule may wait long for a name server.
    lookup = threading.Thread(target=resolve, daemon=True)
    lookup.start()
    lookup.join(_PATIENCE_SECONDS)
    return found == ["127.0.0.1"]


def project_variables(
    url: str, project_id: str, api_key: str, token: str, *, proxy: bool | None = None
) -> dict[str, str]:
    return {
        "MOCK_COMPUTER_URL": url,
        "MOCK_COMPUTER_PROJECT": project_id,
        "MOCK_COMPUTER_TOKEN": token,
        **sdk_variables(url, api_key, proxy=proxy),
    }


def sdk_variables(url: str, api_key: str, *, proxy: bool | None = None) -> dict[str, str]:
    """Without a say in `proxy`, proxy mode is used where an SDK couldn't do without."""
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
    if proxy or not subdomains_resolve():
        variables["NODE_OPTIONS"] = _node_options()
    direct = [*_LOOPBACK, server.hostname or "localhost"]
    given = (os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or "").split(",")
    exempt = [name for name in map(str.strip, given) if name]
    if proxy:
        variables |= dict.fromkeys(("HTTP_PROXY", "http_proxy"), f"http://{control_host}")
        direct += [name for name in exempt if name != "*" and "lvh.me" not in name]
    elif os.environ.get("HTTP_PROXY") or os.environ.get("http_proxy"):
        direct += [".localhost", *exempt]  # or the data hosts would go to that other proxy
    else:
        return variables
    return variables | dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(dict.fromkeys(direct)))


def _node_options() -> str:
    """Node's `fetch` may ignore the proxy, so Node first loads a file that resolves our names."""
    ours = f"--require {json.dumps(_NODE_HOSTS, ensure_ascii=False)}"
    given = os.environ.get("NODE_OPTIONS", "")
    return given if ours in given else f"{ours} {given}".strip()
