"""A client for testing the contract suite. Each of its `traits` is a legal choice or a bug.

Without traits it is correct, and as simple as can be: it retries nothing and resumes nothing.
"""

import json
import re
import time
import uuid
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from itertools import count
from types import SimpleNamespace

import httpx

from tests.support import bearer
from tests.support.sdk import Computer, Handshake, Sdk

KNOWN_TYPES = re.compile(
    "input|status|reasoning|step|needs_input|usage.*|result|progress|activity|controller_changed"
)
_TRIES = 4


class Refused(Exception):
    def __init__(self, response):
        super().__init__(response.text)
        self.response, self.status = response, response.status_code
        is_problem = response.headers.get("content-type") == "application/problem+json"
        self.problem = response.json() if is_problem else {}
        self.type = self.problem.get("type", "")


class Unsupported(Exception):
    pass


class TraitClient:
    def __init__(self, variables, generation, traits):
        self.variables, self.generation, self.traits = variables, generation, set(traits)
        self.token = variables["MOCK_COMPUTER_TOKEN"]
        self.http = httpx.Client(
            base_url=variables["MOCK_COMPUTER_URL"], trust_env=False, verify=False, timeout=60
        )
        self.sandbox = self.question = self.latest_result = self.listing = self.context = None
        self.delivered, self.stderr, self.turns = [], [], []

    def has(self, trait):
        return trait in self.traits

    # The adapter

    def exchange(self, line):
        arguments, self.delivered = json.loads(line), []
        call = arguments.pop("call")
        if call not in ("hello", "open") and self.has("does nothing"):
            return b'{"value": null}'
        if call not in ("hello", "open") and self.has("always fails"):
            return b'{"error": {"kind": "other", "message": "Not written yet"}}'
        try:
            answer = {"value": getattr(self, call)(**arguments)}
        except Unsupported:
            answer = {"unsupported": True}
        except Exception as error:
            answer = {"value": self.delivered or None, "error": self.describe(error, arguments)}
        return json.dumps(answer).encode()

    def describe(self, error, arguments):
        message = repr(error)
        message += f" {arguments}" if self.has("arguments in errors") else ""
        message += f" {self.token}" if self.has("token in errors") else ""
        if isinstance(error, httpx.TransportError):
            return {
                "kind": "api" if self.has("one error class") else "connection",
                "message": message,
            }
        if not isinstance(error, Refused):
            return {"kind": "other", "message": message}
        problem_type = error.type
        if self.has("409 means busy") and error.status == 409:
            problem_type = "/errors/session-busy"
        if self.has("drops the type") or (self.has("known types only") and "later" in error.type):
            problem_type = None
        if self.has("short types"):
            problem_type = problem_type.removeprefix("/errors/")
        return {
            "kind": "api",
            "message": message,
            "status": None if self.has("drops the status") else error.status,
            "problem_type": problem_type,
            "request_id": None if self.has("drops the id") else error.problem.get("request_id"),
        }

    # Requests

    def send(self, method, path, *, stream=False, headers=None, **options):
        self.stderr += [f"{method} {path} {options}"] if self.has("logs bodies") else []
        self.stderr += [f"Authorization: {self.token}"] if self.has("logs headers") else []
        if stream and self.has("short read timeout"):
            options["timeout"] = httpx.Timeout(60, read=0.02)
        headers = bearer(self.token) | (headers or {})
        request = self.http.build_request(method, path, headers=headers, **options)
        response = self.http.send(request, stream=stream)
        if response.is_success or (self.has("ignores the status") and method != "POST"):
            return response
        if self.has("exec ignores the status") and stream:
            return response
        response.read()
        if self.has("parses every error as JSON") or (
            self.has("parses an empty error") and not response.content
        ):
            response.json()
        raise Refused(response)

    def retry(self, method, path, *, done_if=(), **options):
        """For what is safe to repeat."""
        tries = _TRIES if self.has("retries") else 50 if self.has("retries at once") else 1
        attempt = 0
        while True:
            attempt += 1
            try:
                return self.send(method, path, **options)
            except httpx.TransportError:
                if attempt >= tries:
                    raise
            except Refused as refusal:
                if attempt > 1 and refusal.type.removeprefix("/errors/") in done_if:
                    return None
                if attempt >= tries or refusal.status not in (429, 502, 503, 504):
                    raise
                if not self.has("retries at once"):
                    time.sleep(float(refusal.response.headers.get("retry-after", 0.01)))

    def post(self, action, **body):
        return self.send("POST", f"{self.agent}/{action}", json=body)

    def list_turns(self):
        return self.retry("GET", f"{self.agent}/turns").json()["turns"]

    # Calls

    def hello(self):
        return {"name": "test client", "generation": self.generation}

    def open(self, session):
        self.name, self.root = session, f"/v1/sessions/{session}"
        self.agent = f"/{self.generation}/sessions/{session}/agent"
        if self.has("starts a Computer"):
            self.start_computer()
        self.send("POST", "/sessions", json={"name": session})

    def start_computer(self):
        url, key = self.variables["MOCK_COMPUTER_URL"], self.variables["PINE_SANDBOX_API_KEY"]
        sdk = Sdk(SimpleNamespace(url=url, api_key=key, http=self.http))
        if self.has("retries a revoked key"):
            sdk.portal("POST", "/control-token")
        self.sandbox = sdk.provision()
        try:
            bound = Handshake(Computer(sdk, ephemeral=True), self.sandbox).bind()
        except AssertionError:
            if not self.has("keeps a failed sandbox"):
                self.sandbox.control("DELETE")
            raise
        self.token = bound.json()["computer_token"]

    def close(self):
        if self.has("close does nothing"):
            return
        names = [self.name]
        if self.has("closes every session"):
            names = [each["name"] for each in self.send("GET", "/sessions").json()["sessions"]]
        with suppress(*[httpx.TransportError] * self.has("hides a lost request")):
            for name in names:
                self.retry("DELETE", f"/sessions/{name}")
        if self.sandbox and not self.has("keeps its Computer"):
            self.sandbox.stop()

    def run(self, goal, **options):
        if "secrets" in options and self.has("has no secrets"):
            raise Unsupported
        body = self.run_body(goal, options)
        if self.has("resets before a run") and self.turns:
            self.reset()
        key = goal if self.has("key from the goal") else str(uuid.uuid4())
        for attempt in count(1):
            key = str(uuid.uuid4()) if self.has("resends under a new key") else key
            try:
                self.send("POST", f"{self.agent}/run", json=body, headers={"Idempotency-Key": key})
                break
            except (httpx.TransportError, Refused) as error:
                if isinstance(error, httpx.TransportError) and self.has("hides a lost request"):
                    break
                if attempt >= _TRIES or not self.resends_run_after(error):
                    raise
                if self.has("retries") and self.generation == "v1" and self.has_started(goal):
                    break
        self.turns.append(goal)
        if self.has("run waits for the result"):
            self.events(["result"])

    def run_body(self, goal, options):
        if self.has("flattens texts"):
            goal = " ".join(goal.split())
        if self.has("expands secrets"):
            for name, value in options["secrets"].items():
                goal = goal.replace(f"${name}", value)
        if self.has("upper-case secrets"):
            options["secrets"] = {name.upper(): value for name, value in options["secrets"].items()}
        if self.has("camel case") and "constraints" in options:
            limits = options["constraints"]
            limits["maxTokens"] = limits.pop("max_tokens")
        if self.has("keeps the context"):
            self.context = options.setdefault("context", self.context)
        if self.has("drops the context"):
            del options["context"]
        return {"goal": goal, **options}

    def resends_run_after(self, error):
        if not isinstance(error, Refused):
            return self.has("retries") or self.has("resends under a new key")
        if self.has("waits") and error.type.endswith(("session-busy", "control-not-held")):
            time.sleep(0.2)
            return True
        is_from_gateway = error.status in (502, 504) and self.has("retries")
        return is_from_gateway or self.has("resends a refused run")

    def has_started(self, goal):
        turns = self.list_turns()
        if self.has("finds a run by its goal"):
            return any(turn["goal"] == goal for turn in turns)
        return len(turns) > len(self.turns)

    def answer(self, text, question):
        if self.has("answers the latest question"):
            question = self.question
        body = {"answer": " ".join(text.split()) if self.has("flattens texts") else text}
        if self.generation == "v2":
            body["turn_id"] = question["turn_id"]
        else:
            body["request_id"] = question["payload"]["request_id"]
            body |= {} if self.has("names no turn") else {"expected_turn_id": question["turn_id"]}
        done_if = () if self.has("reports a repeat's refusal") else ["no-pending-request"]
        self.retry("POST", f"{self.agent}/answer", json=body, done_if=done_if)

    def steer(self, text, turn_id):
        body = {"text": " ".join(text.split()) if self.has("flattens texts") else text}
        if not self.has("names no turn"):
            body["turn_id" if self.generation == "v2" else "expected_turn_id"] = turn_id
        send = self.retry if self.has("resends a steer") else self.send
        send("POST", f"{self.agent}/steer", json=body)

    def cancel(self, turn_id):
        if self.has("cancels the latest turn"):
            turn_id = self.list_turns()[-1]["turn_id"]
        if not self.has("cancel does nothing"):
            self.post("cancel", **({"turn_id": turn_id} if self.generation == "v2" else {}))
        if self.has("cancel resets"):
            self.reset()

    def reset(self):
        if not self.has("reset does nothing"):
            self.post("reset")

    def result(self, turn_id):
        if self.latest_result and self.has("caches the result"):
            return self.latest_result
        if self.generation == "v1":
            result = self.retry("GET", f"{self.agent}/result").json()
        else:
            query = {"wait_seconds": 25 if self.has("waits") else 0}
            turn = self.retry("GET", f"{self.agent}/turns/{turn_id}", params=query).json()
            result = turn.get("result")
        if self.has("every result is completed"):
            result["terminal_reason"] = "completed"
        if self.has("known reasons only") and result["terminal_reason"] == "added_later":
            raise ValueError("Unknown terminal_reason")
        self.latest_result = result
        return result

    def events(self, until, after=0):
        self.cursor = 0 if self.has("ignores the cursor") else after
        for attempt in count(1):
            resumes = self.has("resumes") and attempt < _TRIES
            try:
                if self.read_events(until):
                    break
                if self.has("invents a result"):
                    self.delivered.append({"type": "result"})
                    break
            except httpx.TransportError:
                if self.has("runs again after a drop"):
                    self.run(self.turns[-1])
                if not resumes and not self.has("hides a drop"):
                    raise
            except Refused as refusal:
                if refusal.status == 410 and self.has("hides expired history"):
                    break
                if refusal.status != 410 or not resumes:
                    raise
                self.cursor = refusal.problem["pruned_through"]
            if not resumes:
                break
            if self.has("resumes after the next event"):
                self.cursor = self.page()[len(self.delivered)]["event_id"]
            if self.has("forgets the caller's cursor") and not self.delivered:
                self.cursor = 0
        return self.delivered

    def page(self):
        return self.retry("GET", f"{self.agent}/events/page").json()["events"]

    def read_events(self, until):
        """One subscription. Returns whether the caller has all that it asked for."""
        for event in self.subscribe():
            if self.has("skips repeats") and event["event_id"] <= self.cursor:
                continue
            self.inspect(event)
            self.cursor = max(self.cursor, event["event_id"])
            if self.has("skips unknown types") and not KNOWN_TYPES.fullmatch(event["type"]):
                continue
            if self.has("drops reasoning") and event["type"] in ("reasoning", "progress"):
                continue
            self.delivered.append(event)
            self.question = event
            if event["type"] in until or self.has(f"stops at {event['type']}"):
                return True
        return False

    def subscribe(self):
        if self.has("polls"):
            while True:
                query = {"after": self.cursor} if self.cursor else {}
                page = self.retry("GET", f"{self.agent}/events/page", params=query).json()
                yield from page["events"]
                time.sleep(0.01)
        headers = {"Last-Event-ID": str(self.cursor)} if self.cursor else {}
        events = self.parse(self.send("GET", f"{self.agent}/events", headers=headers, stream=True))
        yield from list(events) if self.has("buffers the stream") else events

    def inspect(self, event):
        complaints = {
            "refuses a gap": event["event_id"] > self.cursor + 1,
            "refuses a repeat": event["event_id"] <= self.cursor,
            "refuses unknown types": not KNOWN_TYPES.fullmatch(event["type"]),
            "needs a turn id": "turn_id" not in event,
            "refuses unknown fields": "added_later" in event,
        }
        for trait, applies in complaints.items():
            if applies and self.has(trait):
                raise ValueError(trait)

    def parse(self, response):
        data, rest = [], b""
        with closing(response):
            try:
                for chunk in response.iter_raw():
                    if self.has("decodes each chunk"):
                        chunk = chunk.decode(errors="replace").encode()
                    *lines, rest = (rest + chunk).split(b"\n")
                    if self.has("short lines only") and max(map(len, [*lines, rest])) > 65536:
                        raise ValueError("token too long")
                    for line in lines:
                        yield from self.parse_line(line, data)
            except httpx.TransportError:
                if rest and self.has("parses the remainder"):
                    json.loads(rest.removeprefix(b"data:"))
                raise

    def parse_line(self, line, data):
        if self.has("ignores CRLF") and line.endswith(b"\r"):
            raise ValueError("Not a line end")
        line = line.removesuffix(b"\r")
        if line.startswith(b"data: " if self.has("needs the space") else b"data:"):
            if self.has("parses each line"):
                yield json.loads(line[5:])
            else:
                data.append(line[5:])
        elif line == b": ka" and self.has("parses comments"):
            json.loads(line)
        elif line.startswith(b"retry:") and self.has("refuses other lines"):
            raise ValueError("Unknown field")
        elif data and not line:
            yield json.loads(b"\n".join(data))
            data.clear()

    def exec(self, command, **options):
        if self.has("quotes the command"):
            command = f'bash -c "{command}"'
        if self.has("uses a subshell"):
            command = f"({command})"
        if self.has("drops exec's options"):
            options = {}
        if self.has("timeout in another unit"):
            options["timeout_ms"] //= 10
        try:
            return self.exec_once({"command": command, **options})
        except httpx.TransportError:
            if not self.has("resends a command"):
                raise
        except Refused:
            if not self.has("recreates the terminal"):
                raise
            self.send("POST", f"/sessions/{self.name}/terminal/recreate")
        return self.exec_once({"command": command, **options})

    def exec_once(self, body):
        lines, code = [], 0 if self.has("exit code starts at 0") else None
        response = self.send("POST", f"/sessions/{self.name}/exec", json=body, stream=True)
        for event in self.parse(response):
            if event["type"] == "stdout" and (event["text"] or not self.has("drops blank lines")):
                lines.append(event["text"])
            elif event["type"] == "execution_complete":
                code = 0
            elif event["type"] == "error" and not self.has("ignores errors"):
                code = int(value) if (value := event["error"]["evalue"]).isdigit() else code
        stdout = ("" if self.has("joins lines") else "\n").join(lines)
        return {"stdout": stdout + "\n" * self.has("ends the last line"), "exit_code": code}

    def file_url(self, path):
        if self.has("doesn't escape paths"):
            return f"{self.root}/files?path={path}"
        return str(httpx.URL(f"{self.root}/files", params={"path": path}))

    def write_file(self, name, base64):
        data = b64decode(base64)
        if self.has("treats files as text"):
            data = data.decode(errors="replace").encode()
        if data or not self.has("skips empty files"):
            with suppress(*[httpx.TransportError] * self.has("hides a lost request")):
                self.retry("PUT", self.file_url(name), content=data)

    def download(self, url):
        if self.has("keeps half a download"):
            data = b""
            with suppress(httpx.TransportError):
                for chunk in self.send("GET", url, stream=True).iter_raw():
                    data += chunk
        else:
            data = self.retry("GET", url).content
        if self.has("treats files as text"):
            data = data.decode(errors="replace").encode()
        return {"base64": b64encode(data).decode()}

    def read_file(self, path):
        return self.download(self.file_url(path))

    def list_artifacts(self, **query):
        if self.listing is None or not self.has("caches the artifacts"):
            query = {} if self.has("ignores the turn filter") else query
            self.listing = self.retry("GET", f"{self.root}/artifacts", params=query).json()
        artifacts = self.listing["artifacts"]
        if self.has("lists only outputs"):
            return [each for each in artifacts if each["created_by"] == "agent"]
        return artifacts

    def read_artifact(self, id):
        if self.has("reads the working file"):
            return self.read_file(
                next(a["filename"] for a in self.list_artifacts() if a["id"] == id)
            )
        return self.download(f"{self.root}/artifacts/{id}")
