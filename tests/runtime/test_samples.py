"""Data directories as each format wrote them, which every later version must open."""

import pytest

from mock_computer.runtime import codec, migrations
from mock_computer.runtime.disk import Disk
from tests.runtime.samples.make import SAMPLES, describe_fields, unpack
from tests.runtime.stored_state import load, run_sql, state_of

CURRENT = SAMPLES / f"format-{migrations.current_format()}"


@pytest.fixture(params=range(1, migrations.current_format() + 1))
def folder(request, tmp_path):
    unpack(SAMPLES / f"format-{request.param}", tmp_path)
    assert run_sql(tmp_path, "PRAGMA user_version") == [(request.param,)]
    return tmp_path


def test_stored_fields_change_only_with_the_format():
    assert describe_fields() == (CURRENT / "fields.txt").read_text(), (
        "What is stored has changed. Add a script to mock_computer/runtime/migrations.py, "
        "then run `python -m tests.runtime.samples.make`."
    )


def test_the_current_sample_has_every_kind_of_record(tmp_path):
    unpack(CURRENT, tmp_path)
    assert {kind for (kind,) in run_sql(tmp_path, "SELECT kind FROM records")} == set(codec.KINDS)


def test_a_sample_opens_whole(folder):
    world = load(folder)

    records = [fields for path, fields in state_of(world).items() if isinstance(path, tuple)]
    events = sum(len(fields.get("facts", ())) for fields in records)
    counts = "SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM events)"
    assert run_sql(folder, counts) == [(len(records), events)]
    assert run_sql(folder, "PRAGMA user_version") == [(migrations.current_format(),)]

    sandbox, disk = world.tokens["ct_local"], Disk(folder / "files")
    session = sandbox.session("finished")
    assert session.task.works[0].leg.result.ending.findings == (("total", 42),)
    owners = (session.artifacts, sandbox.orphans, sandbox.computer.store.objects)
    contents = [disk.file_of(record).read_bytes() for owner in owners for record in owner.values()]
    assert contents == [b"quarter,total\nQ3,42\n", b"stray\n", b"note\n"]
