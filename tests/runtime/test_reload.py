"""After any series of changes, however they fall into batches, the disk holds what memory does."""

import asyncio
import copy
import random
import shutil
from contextlib import suppress

import pytest

from mock_computer import MockComputer
from mock_computer.domain import calls_v1, calls_v2, ids
from mock_computer.domain.artifacts import Artifact, Blob, Orphan
from mock_computer.domain.author import AuthorRun
from mock_computer.domain.computer import CaptureKey, Computer
from mock_computer.domain.diagnostics import Diagnostic
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.problems import Problem
from mock_computer.domain.project import AddedScenario
from mock_computer.domain.records import Receipt
from mock_computer.domain.results import DeliveredFile, Ending, Tokens
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.store import Link
from mock_computer.domain.task import Run, Task
from mock_computer.domain.times import HOUR, MINUTE
from mock_computer.runtime import codec
from mock_computer.server import running
from mock_computer.settings import Settings
from tests import support
from tests.support.stored_state import load, play, run_sql, state_of

BLOB = Blob("blob", 3, "0" * 64)


class Walk:
    """Makes one random change at a time. A refused one is as good as any."""

    def __init__(self, world, seed):
        self.world = world
        self.random = random.Random(seed)

    def pick(self, things):
        return self.random.choice(list(things))

    def step(self):
        project = self.pick(self.world.projects.values())
        awake = [s for s in project.sandboxes.values() if s.state == "running"]
        if not awake or self.random.random() < 0.03:
            return self.change_project(project)
        sandbox = self.pick(awake)
        if not sandbox.sessions or self.random.random() < 0.2:
            return self.change_sandbox(sandbox)
        session = self.pick(sandbox.sessions.values())
        if session.busy and self.random.random() < 0.7:
            return self.change_work(session.work)
        return self.change_session(session)

    def change_project(self, project):
        name = self.pick("ab")
        changes = [
            lambda: self.world.create_project(ProjectConfig(clock="manual", seed=ord(name))),
            lambda: self.world.reset_project(project, project.options),
            lambda: project.id == "default" or project.close(),
            lambda: self.attach(project, name),
            lambda: self.attach(project, name),
            lambda: project.computer(self.pick(project.computers)).delete(),
            lambda: AddedScenario(id=name, parent=project, text=ids.random()),
            lambda: AddedScenario(id=name, parent=project, text="").remove(),
            lambda: project.clock.fire_next(project.clock.now() + HOUR),
        ]
        self.pick(changes)()

    def attach(self, project, computer_id):
        computer = Computer.register(project, computer_id, None, {"country": "US"})
        sandbox = Sandbox.start(project, Sandbox.new_id(), create_id="c", idle_timeout=MINUTE)
        grant = computer.grant(sandbox.id, "pod", "boot", CaptureKey("key", 1))
        Receipt(id=grant.id, parent=computer, answer={"binding_revision": grant.revision})
        sandbox.bind(computer, ids.random("ct_"), grant)

    def change_sandbox(self, sandbox):
        computer, name = sandbox.computer, self.pick("abc")
        store = computer.store
        changes = [
            lambda: Session.open(sandbox, name),
            lambda: Session.open(sandbox, None, browser=False),
            lambda: store.finish_upload(
                store.start_upload(name, "text/csv", {"a": "b"}, None), 3, "0" * 64
            ),
            lambda: store.get(name).remove(),
            lambda: Link(id=ids.random(), parent=sandbox, path=name, expires_at=0),
            lambda: Orphan.register(sandbox, name, BLOB),
            lambda: sandbox.orphans and self.pick(sandbox.orphans.values()).remove(),
            lambda: computer.skills.draft(name, "body", "reason", "learn"),
            lambda: computer.skills.activate(name, self.pick([1, 2])),
            lambda: Diagnostic.run(computer, name, ids.random()),
            sandbox.capture,
            sandbox.restart_services,
        ]
        self.pick(changes * 3 + [sandbox.stop, sandbox.pause])()

    def change_session(self, session):
        changes = [
            lambda: self.run(session),
            lambda: self.run(session),
            lambda: session.work and session.work.question and self.change_work(session.work),
            lambda: session.control.update("user_click", self.pick(["agent", "agent", "human"])),
            lambda: session.browser.open_tab("https://example.com/", "label"),
            lambda: session.browser.scroll_by(1, 2),
            lambda: session.add_attachment(self.pick("ab")),
            lambda: Artifact.register(session, "upload", "a.txt", "text/plain", BLOB),
            lambda: AuthorRun.learn(session),
            lambda: AuthorRun.teach(session, "goal", None),
            lambda: AuthorRun.refine(session, self.pick("abc"), 1, "shorter"),
            lambda: session.task and session.task.reset(),
        ]
        self.pick(changes * 3 + [lambda: session.destroy(clean=True)])()

    def run(self, session):
        run = Run(self.pick([1, 2]), "goal", context={"a": [1]}, key=ids.random())
        run.check_state(session)
        Task.admit(session, run, "default").begin()

    def change_work(self, work):
        session, files = work.session, (DeliveredFile("a.txt", "text/plain", 3, BLOB.sha256, 0),)
        if work.stopping:
            work.finish(work.stopping, files)
        elif work.question and session.task.generation == 1:
            calls_v1.answer(session, work.question.id, "yes", {})
        elif work.question:
            calls_v2.answer(session, work.leg.id, "yes", {})
        else:
            changes = [
                lambda: work.report("step", {"text": "step"}),
                lambda: work.spend(Tokens(input=1, cost=0.1)),
                lambda: work.ask("Sure?", {"options": ["yes"]}, files),
                lambda: work.steer("faster", {}),
                lambda: session.task.remember({self.pick("ab"): [self.random.random()]}),
                lambda: work.stop(Ending("completed", "ok", "", (("k", {"v": [1]}),))),
            ]
            self.pick(changes)()


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_state_reloaded_from_disk_equals_live_state(tmp_path, seed):
    copies = {}

    async def change(database, world):
        walk = Walk(world, seed)
        for stage in range(6):
            for _ in range(250):
                with suppress(Problem):
                    walk.step()
                if walk.random.random() < 0.2:
                    await walk.pick([lambda: asyncio.sleep(0), database.committed])()
            await database.committed()
            folder = shutil.copytree(tmp_path / "live", tmp_path / str(stage))
            copies[folder] = copy.deepcopy(state_of(world))

    play(tmp_path / "live", change)
    kinds = set()
    for folder, live in copies.items():
        assert state_of(load(folder)) == live
        kinds.update(kind for (kind,) in run_sql(folder, "SELECT kind FROM records"))
    assert kinds == set(codec.KINDS)


def play_every_bundled_scenario(url):
    with MockComputer.connect(url) as server:
        listed = support.ok(support.admin(server.project(), "GET", "/scenarios"))["scenarios"]
        for scenario in listed:
            project = server.project(clock="manual")  # since a scenario may end its Computer
            for generation in (1, 2):
                session = support.Session(project, f"{scenario['name']}-{generation}", generation)
                with suppress(*support.CUT):
                    session.run(f"[scenario:{scenario['name']}]", secrets={"TOKEN": "hunter2"})
            project.advance("5s")


def test_a_served_world_reloads_equal_after_every_bundled_scenario(tmp_path):
    async def serve():
        async with running(Settings(port=0, data_dir=tmp_path)) as server:
            await asyncio.to_thread(play_every_bundled_scenario, server.url)
        assert sum(len(sandbox.sessions) for sandbox in server.world.sandboxes.values()) > 40
        return server.world

    live = asyncio.run(serve())
    assert state_of(load(tmp_path)) == state_of(live)
