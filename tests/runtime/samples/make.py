"""Writes the sample of the current format: `python -m tests.runtime.samples.make`.

A sample is a data directory as text: `dump.sql`, its `files`, and in `fields.txt` what is stored.
`--replace` overwrites one, which is right only while its format hasn't been released.
"""

import asyncio
import dataclasses
import hashlib
import itertools
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints
from unittest.mock import patch

from pydantic import BaseModel

from mock_computer.domain import ids
from mock_computer.domain.author import AuthorRun
from mock_computer.domain.computer import CaptureKey
from mock_computer.domain.diagnostics import Diagnostic
from mock_computer.domain.events import Fact
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.project import AddedScenario
from mock_computer.domain.records import Receipt
from mock_computer.domain.results import Ending, Tokens
from mock_computer.domain.session import Session
from mock_computer.domain.store import Link
from mock_computer.domain.task import Run, Task
from mock_computer.domain.times import DAY
from mock_computer.domain.world import World
from mock_computer.runtime import codec, migrations
from mock_computer.runtime.data_folder import DATABASE
from mock_computer.runtime.database import Database
from mock_computer.runtime.machine import Machine

SAMPLES = Path(__file__).parent


def unpack(sample, folder):
    folder.mkdir(parents=True, exist_ok=True)
    if (sample / "files").exists():
        shutil.copytree(sample / "files", folder / "files")
    with closing(sqlite3.connect(folder / DATABASE)) as connection:
        connection.executescript((sample / "dump.sql").read_text())


def describe_fields():
    """One line for each stored field, with its type spelled out down to JSON."""
    kinds = {kind: codec.stored_fields(kind) for kind in codec.KINDS}
    kinds["event"] = get_type_hints(Fact)
    lines = [
        f"{kind}.{name}: {_describe(hint)}\n"
        for kind, fields in kinds.items()
        for name, hint in fields.items()
    ]
    return "".join(sorted(lines))


def _describe(hint):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return " | ".join(sorted(map(repr, arguments)))
    if origin in (Union, UnionType):
        return " | ".join(map(_describe, arguments))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_describe, arguments))}]"
    if dataclasses.is_dataclass(hint):
        fields = get_type_hints(hint)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        fields = {name: field.annotation for name, field in hint.model_fields.items()}
    else:
        return {...: "...", type(None): "None"}.get(hint) or hint.__name__
    return "{" + ", ".join(f"{name}: {_describe(fields[name])}" for name in sorted(fields)) + "}"


async def _populate(world, machine):
    project = world.projects["default"]
    sandbox = project.first_sandbox()
    computer = sandbox.computer
    AddedScenario(id="greet", parent=project, text="result: {summary: Hello again.}\n")

    finished = Session.open(sandbox, "finished")
    work = Task.admit(finished, Run(1, "Write the report"), "report")
    work.begin()
    work.spend(Tokens(input=12, output=3, cost=0.25))
    with machine.disk.staging() as staged:
        staged.write(b"quarter,total\nQ3,42\n")
        machine.workspace(finished).write("report.csv", staged)
    files = await machine.workspace(finished).deliver(["report.csv"], work.turn_id)
    work.stop(Ending("completed", "ok", "Wrote it.", (("total", 42),)))
    work.finish(work.ending, files)
    finished.control.update("user_click", "human")
    finished.control.update("user_click", "agent")
    AuthorRun.learn(finished)
    computer.skills.activate("write-the-report", 1)

    running = Session.open(sandbox, "running")
    work = Task.admit(running, Run(2, "Pay the invoice", key="pay-once"), "question")
    work.begin()
    work.ask("Which one?", {}, ())
    work.answer("The first", {})
    running.add_attachment("invoice.pdf")

    machine.land_download(sandbox, None, "stray.txt", b"stray\n")
    upload = computer.store.start_upload("notes/a.txt", "text/plain", {"pine-note": "kept"}, 5)
    machine.disk.store_folder(computer).mkdir(parents=True, exist_ok=True)
    machine.disk.file_of(upload).write_bytes(b"note\n")
    computer.store.finish_upload(upload, 5, hashlib.sha256(b"note\n").hexdigest())
    Link(id=ids.random(), parent=sandbox, path=upload.path, expires_at=project.clock.now() + DAY)
    sandbox.capture()
    Diagnostic.run(computer, None, "check-once")
    grant = computer.grant(sandbox.id, sandbox.pod_uid, sandbox.boot_id, CaptureKey("A" * 43, 1))
    Receipt(id="attach-1", parent=computer, answer={"binding_revision": grant.revision})


async def _fill(folder):
    database = await Database.open(folder)
    world = World(ProjectConfig(clock="manual"), None, changes=database)
    await database.load(world)
    machine = Machine(world, folder / "files", database=database)
    try:
        world.open_default_project()
        await _populate(world, machine)
    finally:
        await machine.close()
        await database.close()


def _pack(folder, sample):
    for path in folder.glob("files/**/*"):
        if path.is_file():
            copy = sample / path.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    with closing(sqlite3.connect(folder / DATABASE)) as connection:
        pragmas = [
            f"PRAGMA {name} = {connection.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        (sample / "dump.sql").write_text("\n".join([*pragmas, *connection.iterdump(), ""]))
    (sample / "fields.txt").write_text(describe_fields())


def main():
    sample = SAMPLES / f"format-{migrations.current_format()}"
    if sample.exists() and sys.argv[1:] != ["--replace"]:
        sys.exit(f"{sample.name} exists. Add a migration first, or pass --replace.")
    counter = itertools.count(1)

    def predictable(prefix="", size=16):  # so that a new sample differs only where it must
        return f"{prefix}{next(counter):0{2 * size}x}"

    with tempfile.TemporaryDirectory() as folder, patch.object(ids, "random", predictable):
        asyncio.run(_fill(Path(folder)))
        shutil.rmtree(sample, ignore_errors=True)
        _pack(Path(folder), sample)


if __name__ == "__main__":
    main()
