"""Requests from a second OS user, which only root can make."""

import json
import os
import subprocess

import httpx
import pytest

from tests.support.skips import NOT_ROOT

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason=NOT_ROOT)


def as_nobody(url, token=None, *flags, body=None):
    """The response that curl gets. With a `body` the request is a POST."""
    command = ["curl", "-q", "-sSg", "--max-time", "60", "-w", "\n%{content_type}\n%{http_code}"]
    command += ["-H", f"Authorization: Bearer {token}"] if token else []
    command += [] if body is None else ["-d", json.dumps(body)]
    done = subprocess.run(
        [*command, *flags, url],
        env={"PATH": os.environ["PATH"]},
        user=NOBODY,
        cwd="/",
        check=True,
        stdout=subprocess.PIPE,
    )
    content, kind, status = done.stdout.rsplit(b"\n", 2)
    return httpx.Response(int(status), content=content, headers={"content-type": kind})
