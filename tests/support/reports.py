"""Runs `explore` as a user would, and reads its report."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import cli


def explore(*flags, command, **options):
    """The finished process, with its JSON report as `report`."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        done = cli("explore", "--json", path, *flags, "--", *command, timeout=1500, **options)
        assert path.exists(), done.stderr
        done.report = json.loads(path.read_text())
    return done


def found(done):
    return {(finding["harm"], finding["operation"]) for finding in done.report["findings"]}


def outcomes(done):
    return {case["id"]: case["outcome"] for case in done.report["cases"]}
