"""A project with something behind most routes, and how to aim a generated request at it."""

from tests.support import Session, admin, bearer, ok
from tests.support.sdk import uuid7

DELIVERS = "{steps: [write: {path: a.txt, text: a}], result: {artifacts: [a.txt]}}"
IN_PROGRESS = {
    "agent.steer": "steps: [hold: never]",
    "agent.cancel": "steps: [hold: never]",
    "agent.answer": "steps: [ask: Which]",
}


class Target:
    def __init__(self, server, operation):
        self.project = server.project(clock="manual")
        self.operation = operation
        self.known = {}  # by the name of a parameter, a header or a field of the body
        self.tokens = {"api_key": self.project.api_key}
        session = self._furnish_session()
        self._furnish_computer(session)
        self._begin_turn(session)

    def _furnish_session(self):
        session = Session(self.project, "main", self.operation.generation)
        http = session.http
        session.play(DELIVERS)
        session.set_controller("human")
        session.set_controller("agent")
        skill = {"name": "main", "skill_md": "Use it", "reason": "Seeded"}
        ok(http.post(f"{session.v1}/skills", json=skill))
        ok(http.post("/v1/skills/main/activate", json={"version": 1}))
        download = {"kind": "download", "filename": "b.txt", "text": "b"}
        self.known |= {
            "name": "main",
            "session": "main",
            "session_name": "main",
            "version": 1,
            "path": "a.txt",
            "file": "a.txt",
            "actor_type": "user_click",
            "target_id": session.info["browser"]["primary_tab_id"],
            "handoff_id": ok(http.get(f"{session.v1}/handoffs"))["handoffs"][0]["handoff_id"],
            "author_id": ok(http.post(f"{session.v1}/learn"))["author_id"],
            "guid": ok(admin(self.project, "POST", "/incidents", json=download))["guid"],
        }
        self.project.add_scenario("main", DELIVERS)
        return session

    def _furnish_computer(self, session):
        http, portal = session.http, bearer(self.project.api_key)
        computer = ok(admin(self.project, "GET"))["computer"]
        ok(http.post("/v1/coord/capture"))
        store = ok(http.post(f"/v1/computers/{computer['id']}/artifacts/token", headers=portal))
        self.tokens["store_token"] = store["access_token"]
        self.tokens["control_token"] = ok(http.post("/v1/control-token", headers=portal))["token"]
        stored = store["prefix"] + "a.txt"

        def begin_upload():
            return http.post(
                f"/upload/storage/v1/b/{store['bucket']}/o",
                params={"uploadType": "resumable", "name": stored},
                headers=bearer(store["access_token"]),
            ).headers["location"]

        ok(http.put(begin_upload(), content="a"))
        link = ok(http.post("/v1/artifacts/links", json={"path": "a.txt"}))["url"]
        ids = {
            "admin": self.project.id,
            "artifacts": session.artifacts()[0]["id"],
            "handoffs": self.known["handoff_id"],
            "sandboxes": computer["sandbox_id"],
        }
        group = self.operation.name.partition(".")[0]
        self.known |= {
            "id": ids.get(group, computer["id"]),
            "computer_id": uuid7(),
            "sandbox_id": computer["sandbox_id"],
            "link": link.rpartition("/")[2],
            "upload_id": begin_upload().rpartition("=")[2],
            "prefix": store["prefix"],
            **dict.fromkeys(("bucket", "target_bucket"), store["bucket"]),
            **dict.fromkeys(("object", "target"), stored.replace("/", "%2F")),
        }
        if group == "store":
            self.known["name"] = stored

    def _begin_turn(self, session):
        if scenario := IN_PROGRESS.get(self.operation.name):
            session.start(scenario)
        last = session.history()[-1]
        turn_id = last["turn_id"] or ok(session.get("/turns"))["turns"][-1]["turn_id"]
        self.known |= {
            "turn_id": turn_id,
            "expected_turn_id": turn_id,
            "expected_task_id": last["task_id"],
            "request_id": last["payload"].get("request_id", "none"),
            "wait_seconds": 0,
        }

    def aim(self, case, *, wholly):
        """Fills in what random data would never hit, and returns the headers with a token.

        Unless `wholly`, it fills in only enough to get past the access check.
        """
        parts = [case.path_parameters]
        if wholly:
            parts += [case.query, case.headers, case.body]
        for part in parts:
            if hasattr(part, "keys"):
                part.update({name: self.known[name] for name in part if name in self.known})
        schemes = (self.tokens.get(name) for name in self.operation.access.schemes)
        token = next(schemes, None) or self.project.token
        return bearer(token) | {"X-Pine-Auth": token} | ({"If-Match": "*"} if wholly else {})
