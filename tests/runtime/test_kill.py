import pytest

from tests.support import Session, eventually, ok
from tests.support.kills import kill_repeatedly
from tests.support.restarts import Server


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_nothing_that_a_client_saw_is_lost_to_a_kill(tmp_path, seed):
    reasons, files = kill_repeatedly(Server(tmp_path), seed, kills=3, told_between=range(100, 500))
    assert reasons == {"completed", "coordinator_restarted"}
    assert files


def test_a_kill_between_two_files_of_a_delivery_registers_none_twice(tmp_path):
    with Server(tmp_path) as server:
        session = Session(server.start().project())
        session.sh("echo small > small; dd if=/dev/zero of=large bs=1048576 count=0 seek=40")
        session.start("result: {artifacts: [small, large]}")
        eventually(session.artifacts)
        server.restart()
        assert [artifact["filename"] for artifact in session.artifacts()] == ["large", "small"]
        ok(session.http.delete(f"{session.root}?clean=true"))
