"""`python -m benchmarks.kill_soak [KILLS]` kills busy servers, and ends at the first loss."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.runtime.kills import kill_repeatedly

KILLS_PER_FOLDER = 10  # each check reads all that came before, so a folder doesn't last long


def soak(seed: int) -> str:
    with tempfile.TemporaryDirectory(prefix="kill-soak-") as folder:
        reasons, files = kill_repeatedly(Path(folder), seed, KILLS_PER_FOLDER, range(1, 200))
    assert "coordinator_restarted" in reasons, "no kill met a turn"
    assert reasons <= {"completed", "coordinator_restarted"}, reasons
    return f"{seed * KILLS_PER_FOLDER} kills, nothing lost (seed {seed}, {files} files)"


if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 1000
    with ProcessPoolExecutor(2) as pool:
        for line in pool.map(soak, range(1, -(-kills // KILLS_PER_FOLDER) + 1)):
            print(line, flush=True)
