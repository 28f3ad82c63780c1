"""The database by itself: a world goes in, and the same world comes out."""

import asyncio
import math
import sqlite3
from contextlib import closing

import pytest

from mock_computer.domain.events import Fact
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.project import AddedScenario
from mock_computer.domain.records import Receipt, Record
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run, Task
from mock_computer.runtime import codec, migrations
from mock_computer.runtime.data_folder import DATABASE
from mock_computer.runtime.database import CommitFailed, DataDirError
from tests.support.stored_state import bytes_in, load, play, run_sql, state_of


def start_work(world, name="main"):
    session = Session.open(world.projects["default"].first_sandbox(), name)
    work = Task.admit(session, Run(1, "Pay the invoice"), "default")
    work.begin()
    return work


async def one_turn(database, world):
    start_work(world)


def test_every_record_class_has_a_kind():
    assert set(codec.KINDS.values()) == set(Record.__subclasses__())


def test_project_options_come_back(tmp_path):
    options = ProjectConfig(
        seed=-(2**63),
        clock="manual",
        gaps=False,
        redeliver=0,
        keepalive="1001ms",
        max_sessions=3,
        unmatched="error",
    )

    async def change(database, world):
        world.create_project(options)

    play(tmp_path, change)
    _, project = load(tmp_path).projects.values()
    assert dict(project.options) == dict(options)
    assert project.options.keepalive == 1001


def test_any_text_comes_back_as_an_id_or_a_value(tmp_path):
    texts = ["", "a", "a/", "a/b", "a0", "a%2F", "'; --", "\0", "é😀", "\ud800", "a/receipt:b/"]

    async def change(database, world):
        project = world.projects["default"]
        for text in texts:
            AddedScenario(id=text, parent=project, text=text)
            answer = {text: [text, 2**70, math.inf]}
            Receipt(id=text, parent=project.computers[project.computer_id], answer=answer)
        await database.committed()
        project.scenarios["a"].remove()

    live = play(tmp_path, change)
    loaded = load(tmp_path)
    assert list(loaded.projects["default"].scenarios) == [text for text in texts if text != "a"]
    assert state_of(loaded) == state_of(live)


@pytest.mark.parametrize("commit_between", [False, True])
def test_a_record_made_anew_under_its_key_outlives_its_predecessor(tmp_path, commit_between):
    async def change(database, world):
        old = start_work(world)
        old.report("step", {"text": "old"})
        if commit_between:
            await database.committed()
        project = world.projects["default"]
        world.reset_project(project, project.options)
        new = start_work(world)
        assert codec.key_of(new) == codec.key_of(old)
        if commit_between:
            await database.committed()
        # What a player that hasn't yet noticed the reset may still do.
        old.goal = "stale"
        old.parent.log.append(Fact("step", 0, {}))
        old.leg.forget()
        old.session.forget()
        project.forget()

    live = play(tmp_path, change)
    assert state_of(load(tmp_path)) == state_of(live)


def test_removing_a_session_removes_all_below_it(tmp_path):
    async def change(database, world):
        work = start_work(world)
        await database.committed()
        work.session.destroy(clean=True)

    play(tmp_path, change)
    assert run_sql(tmp_path, "SELECT key FROM records WHERE key LIKE '%session:%'") == []
    assert run_sql(tmp_path, "SELECT * FROM events") == []


def test_committed_covers_changes_made_during_an_earlier_commit(tmp_path):
    async def change(database, world):
        clock = world.projects["default"].clock
        clock.advanced = 1
        await asyncio.sleep(0)  # the writer takes the first batch
        clock.advanced = 2
        impatient = asyncio.create_task(database.committed())
        await asyncio.sleep(0)
        impatient.cancel()
        assert database.pending
        await database.committed()
        assert not database.pending
        query = "SELECT json_extract(body, '$.advanced') FROM records WHERE kind = 'clock'"
        assert run_sql(tmp_path, query) == [(2,)]

    play(tmp_path, change)


@pytest.mark.parametrize("mended", [False, True])
def test_a_failed_commit_stores_none_of_its_batch_until_it_can_store_all(tmp_path, caplog, mended):
    load(tmp_path)
    refuse = "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'no room'); END"
    run_sql(tmp_path, refuse)

    async def change(database, world):
        work = start_work(world)
        for _ in range(3):
            with pytest.raises(CommitFailed, match="no room"):
                await database.committed()
            assert database.pending
            world.projects["default"].clock.advanced += 1  # which the trigger would let through
            work.report("step", {"text": "meanwhile"})
            await asyncio.sleep(0)
        if mended:
            run_sql(tmp_path, "DROP TRIGGER full")
            await database.committed()
            assert not database.pending

    live = play(tmp_path, change)
    assert [record.levelname for record in caplog.records] == ["ERROR", *["WARNING"] * mended]
    if mended:
        assert state_of(load(tmp_path)) == state_of(live)
    else:
        project = load(tmp_path).projects["default"]
        assert (project.first_sandbox().sessions, project.clock.advanced) == ({}, 0)


@pytest.mark.parametrize("leftover", [DATABASE, "lost+found", ".gitkeep"])
def test_a_folder_that_is_as_good_as_empty_is_taken(tmp_path, leftover):
    (tmp_path / leftover).touch()
    live = play(tmp_path, one_turn)
    assert state_of(load(tmp_path)) == state_of(live)


def assert_refused(folder, cause):
    before = bytes_in(folder)
    for _ in range(2):  # a refusal also gives the lock back
        with pytest.raises(DataDirError, match=cause) as refusal:
            load(folder)
    assert str(folder) in str(refusal.value)
    assert "\n" not in str(refusal.value)
    assert bytes_in(folder) == before


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 999", "format 999, which is newer"),
        ("PRAGMA application_id = 7", "another program's"),
        ("DROP TABLE events", "damaged.*no such table"),
        ("UPDATE records SET body = '{' WHERE kind = 'work'", "damaged.*work:"),
        ("UPDATE records SET body = x'ff' WHERE kind = 'work'", "damaged.*work:"),
        ("UPDATE records SET body = CAST(x'0aff' AS TEXT) WHERE kind = 'work'", "damaged.*UTF-8"),
        ("UPDATE records SET body = json_remove(body, '$.state')", "`state` is required"),
        ("UPDATE records SET body = json_set(body, '$.id', 'x')", "holds another record"),
        ("UPDATE records SET kind = 'novel' WHERE kind = 'leg'", "no known kind"),
        ("DELETE FROM records WHERE kind = 'session'", "parent is missing"),
        ("DELETE FROM records WHERE kind = 'browser'", "its browser is missing"),
        ("DELETE FROM records WHERE kind = 'clock'", "damaged.*clock"),
        ("DELETE FROM records WHERE kind = 'log'", "events without a log"),
        ("UPDATE events SET body = '[]'", "damaged.*log:"),
    ],
)
@pytest.mark.parametrize("killed", [False, True])
def test_a_newer_or_damaged_database_is_refused_untouched(tmp_path, statement, cause, killed):
    folder = tmp_path / "data"
    play(folder, one_turn)
    with closing(sqlite3.connect(folder / DATABASE, isolation_level=None)) as connection:
        connection.execute(statement)
        with_wal = bytes_in(folder)
    if killed:
        assert with_wal[f"{DATABASE}-wal"]
        for name, content in with_wal.items():
            (folder / name).write_bytes(content)
    assert_refused(folder, cause)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: b"not a database" * 100,
        lambda content: content[: len(content) // 2],
        lambda content: content[:-4096] + b"\xff" * 4096,
    ],
    ids=["emptied", "overwritten", "cut short", "bad page"],
)
def test_a_spoilt_file_is_refused_untouched(tmp_path, spoil):
    play(tmp_path, one_turn)
    (tmp_path / "files").mkdir()
    (tmp_path / DATABASE).write_bytes(spoil((tmp_path / DATABASE).read_bytes()))
    assert_refused(tmp_path, "is damaged")


def test_an_old_format_goes_through_the_later_migrations_once_and_in_order(tmp_path, monkeypatch):
    play(tmp_path, one_turn)
    later = [
        f"UPDATE records SET body = json_set(body, '$.label', json_extract(body, '$.label') || "
        f"'{mark}') WHERE kind = 'session'"
        for mark in "ab"
    ]
    monkeypatch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS + later)
    for _ in range(2):
        assert load(tmp_path).projects["default"].first_sandbox().session("main").label == "ab"
    assert run_sql(tmp_path, "PRAGMA user_version") == [(len(migrations.MIGRATIONS),)]
    monkeypatch.undo()
    assert_refused(tmp_path, "newer")


@pytest.mark.parametrize("last", ["DELETE FROM nowhere", "UPDATE records SET body = '{}'"])
def test_a_migration_that_goes_wrong_changes_nothing(tmp_path, monkeypatch, last):
    play(tmp_path, one_turn)
    later = ["DELETE FROM events", last]
    monkeypatch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS + later)
    assert_refused(tmp_path, "is damaged")
