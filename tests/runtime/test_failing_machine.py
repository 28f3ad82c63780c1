"""Files vanish or shrink, and disks fill: each gets a clear error, and ends with its cause."""

import os
import re
import shutil
import stat
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

from mock_computer import MockComputer
from tests.support import CLEAN_ENV, CLI, CUT, Session, admin, eventually, ok, problem, serving
from tests.support.bubblewrap import needs_bubblewrap
from tests.support.os_error_cases import Store, orphan
from tests.support.skips import NOT_ROOT

BWRAP = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
REPORT = "steps: [write: {path: a.txt, text: abc}]\nresult: {artifacts: [a.txt]}"
SHOW_KEY = '. "$SESSION_SECRETS" && touch here ~/there && rm "$(mktemp)" && echo $KEY'


@contextmanager
def own_server(tmp_path, monkeypatch, **options):
    """A session on a new server, and that server's folder."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with MockComputer(**options) as server:
        (root,) = tmp_path.iterdir()
        yield Session(server.project(clock="manual")), root


@pytest.fixture
def own(tmp_path, monkeypatch):
    with own_server(tmp_path, monkeypatch) as session_and_root:
        yield session_and_root


def upload(session, name, content):
    return ok(session.http.post(f"{session.v1}/artifacts?filename={name}", content=content))["id"]


def file_with(root, content):
    (found,) = (path for path in root.rglob("*") if path.is_file() and path.read_bytes() == content)
    found.chmod(0o644)
    return found


def remove_files(root):
    for path in [path for path in root.rglob("*") if not path.is_dir()]:
        path.unlink()


FIRST_USES = {
    "session": lambda session: Session(session.project, "new"),
    "command": lambda session: session.sh("true"),
    "secrets": lambda session: session.play("{}", secrets={"MORE": "more"}),
    "attachment": lambda session: ok(session.http.put(f"{session.v1}/files?path=a", content=b"a")),
    "store": lambda session: Store(session).stored(),
}


@pytest.mark.parametrize(
    ("clean", "first", "isolate"),
    [
        *((shutil.rmtree, first, False) for first in FIRST_USES),
        (remove_files, "command", False),
        pytest.param(shutil.rmtree, "secrets", True, marks=needs_bubblewrap),
        pytest.param(remove_files, "command", True, marks=needs_bubblewrap),
    ],
)
def test_all_goes_on_once_the_temporary_folder_is_cleaned(
    tmp_path, monkeypatch, clean, first, isolate
):
    with own_server(tmp_path, monkeypatch, isolate=isolate) as (old, root):
        old.play(REPORT, secrets={"KEY": "hunter2"})
        old.sh("true")
        clean(root)

        FIRST_USES[first](old)
        assert stat.S_IMODE(root.stat().st_mode) == 0o700
        new = Session(old.project, "newer")
        new.play("{}", secrets={"KEY": "hunter2"})
        for session in (old, new):
            assert session.sh(SHOW_KEY) == "hunter2"
            assert session.play(REPORT)[-1]["payload"]["terminal_reason"] == "completed"
            newest = session.artifacts()[0]["id"]
            assert session.http.get(f"{session.v1}/artifacts/{newest}").content == b"abc"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason=NOT_ROOT)
def test_a_folder_that_another_user_put_in_its_place_gets_no_secret(own):
    session, root = own
    shutil.rmtree(root)
    root.mkdir()
    os.chown(root, 12345, 12345)
    refused = session.post("run", goal="Log in", secrets={"KEY": "hunter2"})
    assert "Another user" in problem(refused, 500, "internal")
    assert list(root.iterdir()) == []


@pytest.mark.parametrize("target", ["files?path=a", "artifacts?filename=a"])
def test_cleaning_during_an_upload_is_not_blamed_on_the_client(own, target):
    session, root = own

    def body():
        yield b"begun"
        eventually(lambda: list((root / "tmp").iterdir()))
        shutil.rmtree(root)
        yield b"ended"

    method, url = "PUT" if "path" in target else "POST", f"{session.v1}/{target}"
    assert "cleaned" in problem(session.http.request(method, url, content=body()), 500, "internal")
    assert session.artifacts() == []
    ok(session.http.request(method, url, content=b"again"))


DAMAGES = {
    "is missing": lambda file: file.unlink(),
    "has 4 bytes, where 9 were stored": lambda file: file.write_bytes(b"old "),
    "has 10 bytes, where 9 were stored": lambda file: file.write_bytes(b"old bytes!"),
}
OTHER_BYTES = "has other bytes than were stored"


def artifact_readers(session):
    upload(session, "sound.txt", b"sound")
    made = upload(session, "a.txt", b"old bytes")
    paths = (f"{session.v1}/artifacts/{made}", f"{session.v1}/artifacts/zip")
    return f"artifact {made} (`a.txt`)", [partial(session.http.get, path) for path in paths]


def download_readers(session):
    path = orphan(session, "old bytes")
    return "(`a.csv`)", [partial(session.http.post, f"{path}/claim", json={"session_name": "main"})]


def store_readers(session):
    store = Store(session)
    path = store.stored()
    return "stored object `a`", [
        partial(store.request, "GET", f"{path}?alt=media"),
        partial(store.request, "POST", f"{path}/rewriteTo/{store.bucket}/{store.prefix}b"),
        partial(admin, session.project, "GET", "/store/a"),
    ]


@pytest.mark.parametrize("said", DAMAGES)
@pytest.mark.parametrize("readers_of", [artifact_readers, download_readers, store_readers])
def test_a_damaged_file_is_named_until_it_is_put_back(own, caplog, readers_of, said):
    session, root = own
    name, readers = readers_of(session)
    file = file_with(root, b"old bytes")
    DAMAGES[said](file)
    for read in readers:
        refusal = read()
        assert refusal.status_code == 500
        assert f"{name} is damaged: its file on the server {said}." in refusal.text
    assert f"{file} {said}" in caplog.text

    file.write_bytes(b"old bytes")
    assert all(read().is_success for read in readers)


@pytest.mark.parametrize("content", [b"small", b"large" * 300_000], ids=["small", "large"])
def test_other_bytes_of_the_same_size_are_never_served(own, content):
    session, root = own
    http, store = session.http, Store(session)
    made = upload(session, "a.txt", content)
    session.project.store_write("a", content + b"!")
    readers = [
        partial(http.get, f"{session.v1}/artifacts/{made}"),
        partial(http.get, f"{session.v1}/artifacts/zip"),
        partial(admin, session.project, "GET", "/store/a"),
    ]
    assert all(read().is_success for read in readers)
    for stored in (content, content + b"!"):
        file_with(root, stored).write_bytes(stored.upper())
    for read in readers:
        assert OTHER_BYTES in problem(read(), 500, "artifact-error")

    path = store.stored()  # by a resumable upload
    file_with(root, b"old bytes").write_bytes(b"new bytes")
    part = store.request("GET", f"{path}?alt=media")
    assert (part.status_code, OTHER_BYTES in part.text) == (500, True)


@pytest.mark.parametrize("damaged", [b"old ", b"new bytes"])
def test_the_agent_does_not_read_a_damaged_object(own, damaged):
    session, root = own
    session.project.store_write("a", b"old bytes")
    file_with(root, b"old bytes").write_bytes(damaged)
    reader = Session(session.project, "reader", artifact_access="read_only")
    ending = reader.play("steps: [read_store: {path: a, as: text}]")[-1]["payload"]
    assert ending["terminal_reason"] == "error"
    assert "stored object `a` is damaged" in ending["summary"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["client typescript", "scenarios list"])
def test_no_room_for_a_commands_output_gets_one_line(command):
    with Path("/dev/full").open("w") as full:
        streams = {"stdout": full, "stderr": subprocess.PIPE}
        done = subprocess.run([*CLI, *command.split()], env=CLEAN_ENV, timeout=120, **streams)
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, "No space left" in line) == (1, True)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_file_that_shrinks_while_it_is_sent_cuts_the_answer_and_is_logged(own, caplog, zipped):
    session, root = own
    content = os.urandom(24 * 1024 * 1024)  # more than the sockets hold
    made = upload(session, "a.bin", content)
    file = file_with(root, content)
    with session.http.stream("GET", f"{session.v1}/artifacts/{'zip' if zipped else made}") as sent:
        os.truncate(file, 5)
        with pytest.raises(CUT):
            sent.read()
    assert f"{sent.headers['x-request-id']} was cut" in caplog.text
    assert "shortened" in caplog.text


def on_a_small_disk(folder, size):
    """A command's prefix that gives it a file system of its own at `folder`."""
    return [*BWRAP, "--size", str(size), "--tmpfs", str(folder)]


@needs_bubblewrap
@pytest.mark.parametrize("stored", [False, True])
def test_a_full_disk_is_named_and_all_works_once_there_is_room(tmp_path, stored):
    flags = ["--data-dir", tmp_path / "data"] if stored else []
    prefix = on_a_small_disk(tmp_path, 4 * 1024 * 1024)
    with (
        serving(*flags, env={"TMPDIR": str(tmp_path)}, prefix=prefix) as jail,
        MockComputer.connect(jail.url) as server,
    ):
        session = Session(server.project(clock="manual"))
        ok(session.http.put(f"{session.v1}/files?path=a", content=b"old"))
        (inside,) = psutil.Process(jail.pid).children()
        ballast = Path(f"/proc/{inside.pid}/root{tmp_path}/ballast")
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(8 * 1024 * 1024))

        calls = [
            partial(session.http.put, f"{session.v1}/files?path=a", content=b"new"),
            partial(session.http.post, f"{session.v1}/artifacts?filename=a", content=b"new"),
            partial(session.post, "run", goal="Log in", secrets={"KEY": "hunter2"}),
            partial(session.http.post, f"{session.root}/exec", json={"command": "true"}),
        ]
        for call in calls:
            assert "No space left on device" in problem(call(), 500, "internal")
        assert session.http.get(f"{session.v1}/files?path=attachments/a").content == b"old"
        assert session.artifacts() == []
        if stored:
            for name, outcome in (("first", "may have taken effect"), ("later", "changed nothing")):
                refusal = session.http.post("/sessions", json={"name": name})
                assert re.search(f"disk is full.*{outcome}", problem(refusal, 500, "internal"))

        ballast.unlink()
        assert all(call().is_success for call in calls)
        names = [info["name"] for info in ok(session.http.get("/sessions"))["sessions"]]
        assert sorted(names) == (["first", "main"] if stored else ["main"])


def refused_start(prefix, *flags, **env):
    command = [*prefix, *CLI, "serve", "--port=0", "--until-stdin-closes", *map(str, flags)]
    done = subprocess.run(
        command, input="", capture_output=True, text=True, env=CLEAN_ENV | env, timeout=120
    )
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    (line,) = done.stderr.splitlines()
    return line


@needs_bubblewrap
@pytest.mark.parametrize("pages", [1, 4, 12])  # so that it fails at different writes
def test_no_room_for_a_new_data_directory_gets_one_line(tmp_path, pages):
    line = refused_start(on_a_small_disk(tmp_path, pages * 4096), "--data-dir", tmp_path)
    assert re.search("data directory.*disk", line)


@needs_bubblewrap
def test_a_data_directory_that_cannot_be_written_or_copied_gets_one_line(tmp_path):
    folder, small = tmp_path / "data", tmp_path / "small"
    small.mkdir()
    with MockComputer(data_dir=folder):
        pass
    read_only = [*BWRAP, "--ro-bind", folder, folder]
    assert f"Can't use {folder}" in refused_start(read_only, "--data-dir", folder)
    line = refused_start(on_a_small_disk(small, 4096), "--data-dir", folder, TMPDIR=str(small))
    assert re.search("No space left on device. Set TMPDIR", line)


@needs_bubblewrap
def test_no_temporary_folder_gets_one_line():
    assert "Set TMPDIR" in refused_start(["bwrap", "--ro-bind", "/", "/", "--dev", "/dev"])
