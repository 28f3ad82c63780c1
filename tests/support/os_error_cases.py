"""Operations to fail. Each sets its scene, and returns the call, which returns what it showed."""

from mock_computer.runtime import pictures
from tests.support import admin, bearer, ok
from tests.support.os_errors import REASONS

CASES = {}
SECRETS = {"KEY": "hunter2"}
HOLD = "steps: [hold: never]"


class Refused(Exception):
    """The server said that its machine failed."""


class TurnFailed(Exception):
    """The turn said so."""


def case(*, shell=False):
    """With `shell`, a command also looks at the outcome."""

    def register(function):
        CASES[function.__name__] = function, shell
        return function

    return register


def answer(response):
    if response.status_code == 500 and any(reason in response.text for reason in REASONS):
        raise Refused
    assert response.is_success, response.text
    return response.content


def computer_id(project):
    return ok(admin(project, "GET"))["computer"]["id"]


def incident(session, kind, /, **fields):
    return lambda: answer(
        admin(session.project, "POST", "/incidents", json={"kind": kind, **fields})
    )


def orphan(session, text="a,b"):
    body = {"kind": "download", "filename": "a.csv", "text": text}
    return (
        f"/downloads/orphans/{ok(admin(session.project, 'POST', '/incidents', json=body))['guid']}"
    )


def in_use(session):
    """Gives it a secret, a turn, an artifact, a file and a background job."""
    session.start(HOLD, secrets=SECRETS)
    session.history()
    ok(session.http.post(f"{session.v1}/artifacts?filename=a.txt", content=b"a"))
    session.sh("echo kept > kept; sleep 30 >/dev/null 2>&1 &")


def settled(session, action, **body):
    def call():
        answer(session.post(action, **body))
        session.history()

    return call


def turn(session, scenario):
    session.project.add_scenario("steps", scenario)

    def call():
        started = session.post("run", goal="[scenario:steps]")
        answer(started)
        session.project.advance("1s")
        events = session.history()
        result = events[-1]["payload"]
        if result["terminal_reason"] == "error":
            assert any(reason in result["summary"] for reason in REASONS), result
            assert "operating system call failed" in result["summary"]
            delivered = [a for a in session.artifacts() if a["created_by"] == "agent"]
            assert len(delivered) == len(result["artifacts"])
            raise TurnFailed
        files = [(file["relative_path"], file["sha256"]) for file in result["artifacts"]]
        return result["summary"], files, {a["sha256"] for a in session.artifacts()}

    return call


class Store:
    def __init__(self, session):
        project = session.project
        path = f"/v1/computers/{computer_id(project)}/artifacts/token"
        grant = ok(session.http.post(path, headers=bearer(project.api_key)))
        self._http, self._headers = session.http, bearer(grant["access_token"])
        self.bucket, self.prefix = f"b/{grant['bucket']}/o", grant["prefix"].replace("/", "%2F")

    def send(self, method, path, content=None):
        return answer(self.request(method, path, content))

    def request(self, method, path, content=None):
        return self._http.request(method, path, headers=self._headers, content=content)

    def upload(self, content):
        path = f"/upload/storage/v1/{self.bucket}?uploadType=resumable&name={self.prefix}a"
        url = self._http.post(path, headers=self._headers).headers["location"]
        return lambda: self.send("PUT", url, content)

    def stored(self):
        self.upload(b"old bytes")()
        return f"/storage/v1/{self.bucket}/{self.prefix}a"


@case()
def create_session(session):
    return lambda: bool(answer(session.http.post("/sessions", json={})))


@case(shell=True)
def destroy_session(session):
    in_use(session)
    return lambda: answer(session.http.delete(f"{session.root}?clean=true"))


@case(shell=True)
def first_run_with_secrets(session):
    session.project.add_scenario("hold", HOLD)
    return settled(session, "run", goal="[scenario:hold]", secrets=SECRETS)


@case(shell=True)
def steer_with_secrets(session):
    session.start(HOLD, secrets=SECRETS)
    session.history()
    return settled(session, "steer", text="Faster", secrets={"KEY": "new", "MORE": "more"})


@case(shell=True)
def answer_with_secrets(session):
    asked = session.play("steps: [ask: Which, hold: never]")[-1]["payload"]["request_id"]
    return settled(session, "answer", request_id=asked, answer="A", secrets=SECRETS)


@case(shell=True)
def run_over_a_question_on_v2(session):
    session.agent = session.agent.replace("/v1", "/v2")
    session.start("steps: [ask: Which]")
    session.history()
    return settled(session, "run", goal="[scenario:for-main]", secrets=SECRETS)


@case(shell=True)
def attach(session):
    path = f"{session.v1}/files?path=a.txt"
    session.sh("true")
    ok(session.http.put(path, content=b"old"))
    return lambda: answer(session.http.put(path, content=b"new bytes"))


@case()
def list_and_read_files(session):
    ok(session.http.put(f"{session.v1}/files?path=a.txt", content=b"bytes"))
    paths = ("/list", "/list?path=attachments", "?path=attachments/a.txt")
    return lambda: [answer(session.http.get(f"{session.v1}/files{path}")) for path in paths]


@case()
def upload_artifact(session):
    return lambda: answer(
        session.http.post(f"{session.v1}/artifacts?filename=a.txt", content=b"ab")
    )


@case()
def read_artifacts(session):
    made = ok(session.http.post(f"{session.v1}/artifacts?filename=a.txt", content=b"ab"))
    paths = (made["id"], "zip")
    return lambda: [answer(session.http.get(f"{session.v1}/artifacts/{path}")) for path in paths]


@case()
def claim_download(session):
    path = f"{orphan(session)}/claim"
    return lambda: answer(session.http.post(path, json={"session_name": "main"}))


@case()
def discard_download(session):
    path = orphan(session)
    return lambda: answer(session.http.delete(path))


@case()
def replace_in_store(session):
    store = Store(session)
    store.stored()
    return store.upload(b"new bytes")


@case()
def copy_in_store(session):
    store = Store(session)
    path = f"{store.stored()}/rewriteTo/{store.bucket}/{store.prefix}b"
    return lambda: store.send("POST", path)


@case()
def delete_from_store(session):
    store = Store(session)
    path = store.stored()
    return lambda: store.send("DELETE", path)


@case()
def observe(session):
    pictures.of_page.cache_clear()
    return lambda: answer(session.http.post(f"{session.v1}/observe"))


@case(shell=True)
def execute(session):
    body = {"command": "echo once >> ~/runs", "cwd": "~"}
    return lambda: (
        b"execution_complete" in answer(session.http.post(f"{session.root}/exec", json=body))
    )


@case()
def download_incident(session):
    return incident(session, "download", session="main", filename="a.csv", text="a,b")


@case(shell=True)
def restart_services(session):
    in_use(session)
    restart = incident(session, "restart_services")
    return lambda: (restart(), session.project.advance(0))


@case()
def lose_terminal(session):
    in_use(session)
    return incident(session, "lose_terminal", session="main")


@case()
def lose_sandbox(session):
    in_use(session)
    return incident(session, "lose_sandbox")


@case()
def delete_computer(session):
    Store(session).stored()
    path, key = f"/v1/computers/{computer_id(session.project)}", session.project.api_key
    return lambda: answer(session.http.delete(path, headers=bearer(key)))


@case()
def create_project(session):
    return lambda: bool(answer(session.http.post("/__mock/projects", json={})))


@case()
def add_scenario(session):
    return lambda: answer(admin(session.project, "PUT", "/scenarios/a", content=HOLD))


@case()
def reset_project(session):
    in_use(session)
    return lambda: bool(answer(admin(session.project, "POST", "/reset")))


@case()
def delete_project(session):
    in_use(session)
    return lambda: answer(admin(session.project, "DELETE"))


@case(shell=True)
def write_and_deliver(session):
    session.sh("echo b > b.txt")
    steps = "steps: [write: {path: deep/er/a.txt, text: abc}]"
    return turn(session, f"{steps}\nresult: {{artifacts: [deep/er/a.txt, b.txt]}}")


@case(shell=True)
def shell_step(session):
    steps = "steps: [shell: {run: echo hello, as: ran}]"
    return turn(session, f"{steps}\nresult: {{summary: '{{{{ ran.output }}}}'}}")


@case()
def late_download_step(session):
    return turn(session, "steps: [download: {filename: a.csv, text: ab, after: 500ms}]")
