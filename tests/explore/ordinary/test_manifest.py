"""The planted bugs stay in step with the clients that they change."""

from pathlib import Path

from tests.explore.ordinary import manifest


def test_every_bug_can_be_planted(tmp_path):
    clients = {**manifest.CLIENTS, "service": manifest.SERVICE}
    failures = {*manifest.FAULTS, *manifest.TURN_FAILURES, *manifest.SIGNALS}
    for bug in manifest.BUGS + manifest.SERVICE_BUGS:
        variant = Path(manifest.write_variant(bug, tmp_path / bug.name)[-1])
        assert variant.read_bytes() != clients[bug.client].source.read_bytes(), bug.name
        assert bug.failure in failures, bug.name
