"""Merges a server's variables with this process's environment. `environment.ts` does the same."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

_NODE_HOSTS = str(Path(__file__).resolve().with_name("hosts.cjs"))


def merged(supplied: Mapping[str, str]) -> dict[str, str]:
    """The variables to set for a child process, on top of those that it inherits."""
    variables = {**replaced_keys(supplied["PINE_SANDBOX_API_KEY"]), **supplied}
    variables["NODE_OPTIONS"] = _node_options()
    direct = variables.pop("NO_PROXY").split(",")
    del variables["no_proxy"]
    given = (os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or "").split(",")
    exempt = [name for name in map(str.strip, given) if name]
    if "HTTP_PROXY" in supplied:
        exempt = [name for name in exempt if name != "*" and "lvh.me" not in name]
    elif not (os.environ.get("HTTP_PROXY") or os.environ.get("http_proxy")):
        return variables
    hosts = ",".join(dict.fromkeys(direct + exempt))
    return variables | dict.fromkeys(("NO_PROXY", "no_proxy"), hosts)


def replaced_keys(api_key: str) -> dict[str, str]:
    """With a real key, a program that has Pine's endpoint as a constant starts billed Computers."""
    return {
        name: api_key
        for name, value in os.environ.items()
        if "PINE" in name.upper() and value.strip().startswith("pk_")
    }


def _node_options() -> str:
    """Ours comes first. Next.js keeps only the last of two equal options, which is the user's."""
    ours = f"--require={json.dumps(_NODE_HOSTS, ensure_ascii=False)}"
    given = os.environ.get("NODE_OPTIONS", "")
    return given if ours in given else f"{ours} {given}".strip()
