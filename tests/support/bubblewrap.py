"""A mark for the tests of isolation."""

import os
import shutil
import subprocess

import pytest


def bubblewrap_works():
    if not shutil.which("bwrap") or (os.geteuid() == 0 and not shutil.which("setpriv")):
        return False
    trial = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--perms", "0", "--dir", "/dev/a"]
    return subprocess.run([*trial, "true"], capture_output=True).returncode == 0


needs_bubblewrap = pytest.mark.skipif(not bubblewrap_works(), reason="bubblewrap doesn't work here")
