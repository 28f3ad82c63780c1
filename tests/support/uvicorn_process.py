"""Runs an app under uvicorn. `users_app:extended` is ours with a user's additions."""

import re
import subprocess
import sys
from contextlib import contextmanager

from tests.support import CLEAN_ENV, eventually

EXTENDED = """
from fastapi import HTTPException
from mock_computer import create_app

def extended():
    app = create_app()

    @app.middleware("http")
    async def stamp(request, call_next):
        response = await call_next(request)
        response.headers["x-stamp"] = "mine"
        return response

    @app.get("/mine/{number}")
    def mine(number: int) -> int:
        if not number:
            raise HTTPException(418)
        return number + 1

    @app.put("/sessions")
    def beside_ours() -> str:
        return "mine"

    return app
"""


@contextmanager
def uvicorn(factory, folder, **variables):
    """The process has `url`, and `log`, which reads all that it has written."""
    (folder / "users_app.py").write_text(EXTENDED)
    command = [sys.executable, "-m", "uvicorn", "--factory", factory, "--port", "0"]
    env = CLEAN_ENV | {f"MOCK_COMPUTER_{name.upper()}": text for name, text in variables.items()}
    (folder / "tmp").mkdir()
    env["TMPDIR"] = str(folder / "tmp")
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            process.log = (folder / "log").read_text
            process.url = eventually(lambda: re.search(r"http://\S+", process.log()), 60)[0]
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            finally:
                process.kill()
