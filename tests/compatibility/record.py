"""Records a release: `python -m tests.compatibility.record CHECKOUT VERSION`.

It runs the code in that checkout, and writes the folder VERSION here. That folder never changes
afterwards.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mock_computer import MockComputer
from tests.compatibility.probes import HERE, play, read_everything
from tests.runtime.samples.make import _pack, unpack
from tests.support import CLEAN_ENV, Session, admin, cli, ok, serving
from tests.support.calls import cancel, play_out
from tests.support.restarts import Project, Server, Store

RULES = """
agent.* lose_response | agent.run lose_response how=reset session=main skip=2 times=always
* lose_request how=close times=9007199254740992 | exec hang | agent.run delay by=1h30m
agent.run delay by=0.25 | agent.run error status=599 applied=true retry_after=2s
agent.run error problem=session-busy | agent.run error problem=/errors/internal status=400
artifacts.read truncate | files.read truncate after_bytes=10 how=reset | exec drop_stream
agent.* drop_stream after_events=2 mid_event=true how=reset | control.events stall_stream
author.events stall_stream after_events=3 | exec duplicate_events | agent.events rewind_stream
agent.events rewind_stream events=2 | * rewind_stream events=all | health fragment
agent.events fragment bytes=7 | agent.run error status=502 problem=null session=null
"""
UNFINISHED = {
    "held": "steps: [write: {path: part.txt, text: So far}, hold: never]\n"
    "result: {artifacts: [part.txt]}",
    "asking": "steps: [ask: Which one?]",
    "starting": "start_after: 1h",
}


def write(path, entries):
    lines = (json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries.items())
    path.write_text("".join(lines))


def record_surface(checkout, release):
    env = CLEAN_ENV | {"PYTHONPATH": str(checkout)}
    # The release's own script, since it imports private modules that may have moved.
    script = checkout / "tests/compatibility/surface.py"
    listed = subprocess.check_output([sys.executable, script], env=env)
    write(release / "surface.jsonl", json.loads(listed))


def record_fault_rules(project, release):
    def value(text):
        return json.loads(text) if re.fullmatch(r"[\d.]+|true|null", text) else text

    answers = {}
    for operation, effect, *options in map(str.split, re.split(r"[|\n]", RULES.strip())):
        rule = {"operation": operation, "effect": effect}
        rule |= {name: value(text) for name, text in (option.split("=") for option in options)}
        answers[json.dumps(rule)] = ok(admin(project, "POST", "/faults", json=rule))
    write(release / "fault-rules.jsonl", answers)


def collect_scenarios(checkout, server, folder):
    """Those that the release shipped, showed in its docs and wrote, and one with every key."""
    shutil.copytree(checkout / "scenarios", folder / "shipped")
    shutil.copytree(HERE / "every_key", folder / "every_key")
    for name in ("documented", "imported"):
        (folder / name).mkdir()
    page = "".join(path.read_text() for path in sorted(checkout.glob("docs/**/scenarios.md")))
    for number, text in enumerate(re.findall(r"```yaml\n([^#].*?)```", page, re.DOTALL), 1):
        (folder / f"documented/example-{number}.yaml").write_text(text)
    for name in ("report", "question", "takeover", "unknown-event"):
        for generation in (1, 2):
            session = Session(server.project(clock="manual"), generation=generation)
            session.run(f"[scenario:{name}]")
            capture = json.dumps({"events": play_out(session)})
            imported = cli("scenarios", "import", "-", input=capture, check=True).stdout
            (folder / f"imported/{name}-from-v{generation}.yaml").write_text(imported)


def record_plays(release):
    folder = release / "scenarios"
    with serving("--quiet", "--scenarios", folder) as process:
        server = MockComputer.connect(process.url)
        names = sorted(path.stem for path in folder.glob("*/*.yaml"))
        plays = {
            f"{name} v{generation}": play(server.project(clock="manual"), name, generation)
            for name in names
            for generation in (1, 2)
        }
    write(release / "plays.jsonl", plays)


def record_data(release, scratch):
    """A directory whose server was killed with turns in every state, and its next answers."""
    with Server(scratch / "written") as server:
        server.start("--clock", "manual")
        default = Project(server, ok(server.client("none").get("/__mock/projects/default")))
        _finish_work(server, default)
        _leave_work_unfinished(server.project(seed=7, keepalive="90s", max_sessions=9))
        server.end()
    _pack(server.folder, release / "data")
    (release / "data/fields.txt").unlink()  # of this checkout's records, not the release's
    unpack(release / "data", scratch / "read")
    with Server(scratch / "read") as server:
        write(release / "data-answers.jsonl", read_everything(server.start()))


def _session(project, name, generation):
    session = Session(project, f"v{generation}-{name}", generation, label="é")
    ok(session.http.put(f"{session.v1}/files?path=in.txt", content=b"attached"))
    return session


def _finish_work(server, project):
    http = project.http
    for generation in (1, 2):
        session = _session(project, "finished", generation)
        ok(http.post(f"{session.v1}/artifacts?filename=up.txt", content=b"uploaded"))
        ok(http.post(f"{session.root}/tabs", json={"url": "https://example.com/"}))
        for name in ("question", "takeover", "agent-error", "download", "report"):
            session.run(f"[scenario:{name}]")
            play_out(session)
        session.start("steps: [remember: {colour: teal}, hold: never]", secrets={"KEY": "hunter2"})
        project.advance(0)
        cancel(session)
        project.advance(0)
        ok(http.post(f"/v{generation}/sessions/{session.name}/learn"))
    project.advance(0)
    skill = ok(http.get("/v1/skills/drafts"))["drafts"][0]["name"]
    ok(http.post(f"/v1/skills/{skill}/activate", json={"version": 1}))
    orphan = {"kind": "download", "filename": "stray.txt", "text": "stray"}
    ok(admin(project, "POST", "/incidents", json=orphan))
    Store(server, project).put("notes/a.txt", b"stored")
    ok(http.post("/v1/coord/capture"))
    project.add_scenario("recall", "result: {summary: '{{ memory.colour }}'}")


def _leave_work_unfinished(project):
    for generation in (1, 2):
        for name, scenario in UNFINISHED.items():
            _session(project, name, generation).start(scenario)
        taken = _session(project, "taken", generation)
        taken.start(UNFINISHED["held"])
        project.advance(0)
        taken.set_controller("human")
    ok(project.http.post("/v1/coord/capture"))


def main(checkout, version):
    os.chdir(checkout)  # so that `python -m mock_computer` is the release
    release = HERE / version
    release.mkdir()
    record_surface(checkout, release)
    with serving("--quiet") as process, MockComputer.connect(process.url) as server:
        record_fault_rules(server.project(), release)
        collect_scenarios(checkout, server, release / "scenarios")
    record_plays(release)
    with tempfile.TemporaryDirectory() as scratch:
        record_data(release, Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
