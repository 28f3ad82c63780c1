"""Data directories as each format wrote them, which every later version must open."""

import dataclasses
import json
import math

import pytest
from pydantic import BaseModel

from mock_computer.domain.results import Ending
from mock_computer.domain.task import Run, Task
from mock_computer.domain.work_states import TRANSITIONS
from mock_computer.runtime import codec, migrations
from mock_computer.runtime.disk import Disk
from tests.runtime.samples.make import SAMPLES, describe_fields, unpack
from tests.support.stored_state import load, run_sql, state_of

CURRENT = SAMPLES / f"format-{migrations.current_format()}"
KIND_OF = {cls.__name__: kind for kind, cls in codec.KINDS.items()}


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


def test_attachments_of_format_1_are_still_news_in_their_order(tmp_path):
    unpack(SAMPLES / "format-1", tmp_path)
    names = ["z.csv", "a b%é.pdf", "12", '["x"]']
    listed = f"json('{json.dumps(names)}')"
    update = f"UPDATE records SET body = json_set(body, '$.new_attachments', {listed})"
    run_sql(tmp_path, f"{update} WHERE kind = 'session'")
    for _ in range(2):
        assert list(load(tmp_path).tokens["ct_local"].session("finished").new_attachments) == names


def editable_parts(value):
    if type(value) in (dict, list, set, bytearray):
        yield value
    elif dataclasses.is_dataclass(value) or isinstance(value, BaseModel):
        names = getattr(value, "__dataclass_fields__", None) or type(value).model_fields
        yield from editable_parts(tuple(getattr(value, name) for name in names))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from editable_parts(item)


def test_nothing_stored_can_be_edited_in_place(folder):
    world = load(folder)
    task = world.tokens["ct_local"].session("finished").task
    task.remember({"seen": [{"page": 1}]})
    work = Task.admit(task.parent, Run(1, "Again"), "default")
    work.stop(Ending("completed", "ok", "Done.", (("pages", [1]),)))

    for path, fields in state_of(world).items():
        if isinstance(path, tuple):
            stored = codec.stored_fields(KIND_OF[path[-2]]).keys() - {"options"}
            values = (*(fields[name] for name in stored), *fields.get("facts", ()))
            assert not list(editable_parts(values)), path
    assert not list(editable_parts(world.projects["default"].options))
    for edit in (task.memory.clear, task.memory["seen"].pop, task.memory["seen"][0].popitem):
        with pytest.raises(TypeError, match="Assign a changed copy"):
            edit()
    assert task.memory == {"seen": [{"page": 1}]}


def test_the_flags_of_format_1_become_states(tmp_path):
    """The release wrote this sample, with each session's work in the state that names it."""
    unpack(SAMPLES / "work-states-of-format-1", tmp_path)
    for _ in range(2):
        sessions = load(tmp_path).tokens["ct_local"].sessions
        states = {name: session.task.works[-1].state for name, session in sessions.items()}
        assert states == {state: state for state in TRANSITIONS}
        findings = dict(sessions["stopping"].work.stopping.findings)
        assert math.isnan(findings.pop("nan"))
        assert findings == {"odd": [math.inf, 2**70, "\ud800"]}


def test_format_2_gets_the_defaults_of_what_format_3_added(tmp_path):
    unpack(SAMPLES / "format-2", tmp_path)
    for _ in range(2):
        sandbox = load(tmp_path).tokens["ct_local"]
        added = sandbox.failed_state, sandbox.stop_id, sandbox.next_save_fails
        assert added == ("Failed", None, False)
        assert sandbox.parent.options.generations == ("v1", "v2")
