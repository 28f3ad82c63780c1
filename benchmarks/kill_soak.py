"""`python -m benchmarks.kill_soak [KILLS]` kills busy servers, and ends at the first loss."""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from mock_computer import MockComputer
from mock_computer.cli import main
from tests.support import Session
from tests.support.kills import kill_repeatedly
from tests.support.restarts import Server

KILLS_PER_FOLDER = 10  # each check reads all that came before, so a folder doesn't last long


def serve(output: int, flags: tuple[object, ...]) -> None:
    os.dup2(output, 1)
    sys.argv[1:] = ["serve", "--port=0", *map(str, flags)]
    main()


class ForkedServer(Server):
    """`serve` in a fork of this process, since its imports would take most of the soak's time."""

    @staticmethod
    @contextmanager
    def serving(*flags):
        reading, writing = os.pipe()
        process = multiprocessing.get_context("fork").Process(target=serve, args=(writing, flags))
        process.start()
        os.close(writing)
        with os.fdopen(reading) as output:
            try:
                yield SimpleNamespace(
                    url=output.readline().split()[-1],
                    kill=process.kill,
                    send_signal=lambda _: process.kill(),
                    wait=process.join,
                )
            finally:
                process.kill()
                process.join()


def warm_up() -> None:
    """Loads what a server otherwise loads when it first needs it."""
    with tempfile.TemporaryDirectory() as folder, MockComputer(data_dir=folder) as server:
        project = server.project()
        for generation in (1, 2):
            session = Session(project, f"v{generation}", generation)
            session.play("steps: [write: {path: a.txt, text: '{{ goal }}'}]")
            session.history()
            session.artifacts()


def soak(seed: int) -> str:
    with tempfile.TemporaryDirectory(prefix="kill-soak-") as folder:
        server = ForkedServer(Path(folder))
        reasons, files = kill_repeatedly(server, seed, KILLS_PER_FOLDER, range(1, 200))
    assert "coordinator_restarted" in reasons, "no kill met a turn"
    assert reasons <= {"completed", "coordinator_restarted"}, reasons
    return f"{seed * KILLS_PER_FOLDER} kills, nothing lost (seed {seed}, {files} files)"


if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 1000
    with ProcessPoolExecutor(4, initializer=warm_up) as pool:
        for line in pool.map(soak, range(1, -(-kills // KILLS_PER_FOLDER) + 1)):
            print(line, flush=True)
