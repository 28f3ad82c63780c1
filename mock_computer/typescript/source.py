"""The file that `mock-computer client typescript` prints."""

import json
import re
from importlib.resources import files

from mock_computer import __version__
from mock_computer.app import App
from mock_computer.domain.operations import OPERATIONS
from mock_computer.settings import Settings
from mock_computer.typescript.declarations import Declarations, union_of_texts

# They share one scope, and the first has the imports.
_PARTS = (
    "header",
    "environment",
    "admin",
    "turn",
    "project",
    "server",
    "printed",
    "suite",
    "fixtures",
)


def source() -> str:
    folder = files("mock_computer.typescript")
    code = "\n".join((folder / f"{part}.ts").read_text(encoding="utf-8") for part in _PARTS)
    declarations = Declarations(App(Settings()).openapi())
    called = sorted(set(re.findall(r'"((?:GET|PUT|POST|DELETE) /[^"]*)"', code)))
    types = [
        "// The rest is generated from the server's OpenAPI document.",
        declarations.routes(called),
        union_of_texts("Operation", sorted(OPERATIONS)),
        *declarations.schemas(),
    ]
    hosts = (files("mock_computer.testing") / "hosts.cjs").read_text(encoding="utf-8")
    lines = "".join(f"  {json.dumps(line)},\n" for line in hosts.splitlines())
    code = code.replace('"$HOSTS_SCRIPT"', f'[\n{lines}].join("\\n")')
    return code.replace("$VERSION", __version__) + "\n" + "\n\n".join(types) + "\n"
