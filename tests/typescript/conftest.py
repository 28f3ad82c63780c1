import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import CLEAN_ENV, ROOT, cli

EXAMPLE = ROOT / "examples" / "typescript"


class NodeProject:
    """A folder with the printed client, the files of `suites` and the example's tools."""

    def __init__(self, folder):
        self.folder = folder
        programs = [Path(sys.executable).parent, folder / "node_modules/.bin", os.environ["PATH"]]
        self.env = CLEAN_ENV | {"PATH": os.pathsep.join(map(str, programs)), "NO_COLOR": "1"}

    def run(self, *command, env=None):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )

    def passes(self, *command, env=None):
        done = self.run(*command, env=env)
        assert done.returncode == 0, done.stdout
        return done.stdout


@pytest.fixture(scope="session")
def printed():
    done = cli("client", "typescript")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture
def node(tmp_path, printed):
    if not (EXAMPLE / "node_modules").exists():
        pytest.skip("needs `npm install` in examples/typescript")
    folder = shutil.copytree(Path(__file__).with_name("suites"), tmp_path / "my app")
    for name in ("package.json", "tsconfig.json", "eslint.config.js", "vitest.config.ts"):
        shutil.copy(EXAMPLE / name, folder)
    (folder / "node_modules").symlink_to(EXAMPLE / "node_modules")
    (folder / "mock-computer.ts").write_text(printed)
    return NodeProject(folder)
