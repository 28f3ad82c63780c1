import os
import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder

from tests.support import CLEAN_ENV, ROOT

USE = """
import mock_computer
with mock_computer.MockComputer() as server:
    http = server.project().http
    http.post("/sessions", json={"name": "a"})
    http.post("/v1/sessions/a/agent/run", json={"goal": "[scenario:report]"})
    print(mock_computer.__file__)
    print("Wrote the report" in http.get("/v1/sessions/a/agent/events").text)
    print(http.get("/__mock/ui").status_code)
"""


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    wheel = next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    done = subprocess.run(
        [sys.executable, "-c", USE],
        cwd=tmp_path,
        env=CLEAN_ENV | {"PYTHONPATH": os.fspath(site)},
        capture_output=True,
        text=True,
    )
    expected = [str(site / "mock_computer" / "__init__.py"), "True", "200"]
    assert done.stdout.splitlines() == expected, done.stderr
