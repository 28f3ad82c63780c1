"""The careful way to use one session. The clients take from it what their style needs."""

import sys
from contextlib import closing

from wire import Failure, GiveUp, Http, save

TURN_MOVED_ON = ("no-pending-request", "no-active-task", "stale-turn")
OUT_OF_REACH = ("sandbox-not-found", "unauthorized", "lease-expired")


class TurnFailed(GiveUp):
    def __init__(self, result):
        self.reason = result["terminal_reason"]
        super().__init__(f"the turn ended with {self.reason}")


class Session:
    name = "job"  # nobody else uses it, so a session of this name is ours
    generation = "v1"
    transport = Http
    secrets = None

    def __init__(self):
        self.http = self.transport()
        self.cursor = 0
        self.turns = 0

    @property
    def root(self):
        return f"/v1/sessions/{self.name}"

    @property
    def agent(self):
        return f"/{self.generation}/sessions/{self.name}/agent"

    def main(self):
        try:
            self.create()  # even one that fails may have made the session
            self.work()
        finally:
            self.destroy()

    def create(self):
        self.http.call("POST", "/sessions", {"name": self.name}, fine=["session-name-taken"])

    def destroy(self):
        try:
            self.http.call("DELETE", f"/sessions/{self.name}", fine=["session-not-found"])
        except Failure as failure:
            if failure.slug not in OUT_OF_REACH:
                raise
            print(f"The session is out of reach: {failure}", file=sys.stderr)

    def attach(self, filename, content):
        self.http.call("PUT", f"{self.root}/files?path={filename}", content)

    def with_secrets(self, body):
        """Every message carries them, since a restart between two turns leaves no sign."""
        return body | {"secrets": self.secrets} if self.secrets else body

    def turn(self, goal):
        """Has the agent do one piece of work, and returns its result."""
        self.run(goal)
        result = self.follow()
        self.check(result)
        return result

    def check(self, result):
        if result["terminal_reason"] != "completed":
            raise TurnFailed(result)

    def run(self, goal):
        """The same goal sent twice is two turns, so a lost `run` calls for a look first."""
        self.http.retry(lambda: self.send_run(goal), took_effect=self.has_started)
        self.turns += 1

    def send_run(self, goal):
        return self.http.once("POST", f"{self.agent}/run", self.with_secrets({"goal": goal}))

    def has_started(self):
        return len(self.http.call("GET", f"{self.agent}/turns")["turns"]) > self.turns

    def steer(self, turn_id, text):
        """A steer has no key either, but the log shows whether it arrived."""

        def has_arrived():
            sent = (event for event in self.history() if event["turn_id"] == turn_id)
            return any(e["type"] == "input" and e["payload"]["text"] == text for e in sent)

        try:
            self.http.retry(lambda: self.send_steer(turn_id, text), took_effect=has_arrived)
        except Failure as failure:
            if failure.slug not in TURN_MOVED_ON:
                raise
            print("The turn ended before it could be steered.")

    def send_steer(self, turn_id, text):
        body = self.with_secrets({"text": text, "expected_turn_id": turn_id})
        return self.http.once("POST", f"{self.agent}/steer", body)

    def history(self):
        after = 0
        while True:
            page = self.http.call("GET", f"{self.agent}/events/page?after={after}")
            yield from page["events"]
            if (after := page["next_after"]) >= page["latest_event_id"]:
                return

    def answer(self, event):
        """Safe to repeat, since it names its question."""
        question = event["payload"]
        body = {"request_id": question["request_id"], "answer": self.reply(question["question"])}
        self.http.call("POST", f"{self.agent}/answer", self.with_secrets(body), fine=TURN_MOVED_ON)

    def reply(self, question):
        return "Q2" if "Which quarter" in question else "Use your own judgement."

    def follow(self):
        """Handles each event once, up to the turn's result, and returns that."""
        backoff = self.http.backoff()
        while True:
            try:
                with closing(self.subscribe()) as events:
                    for event in filter(self.is_new, events):
                        self.handle(event)
                        self.advance(event)
                        if event["type"] == "result":
                            return event["payload"]
                        backoff = self.http.backoff()
                return self.ended_early()
            except Failure as failure:
                if not self.http.worth_retrying(failure):
                    raise
                backoff.pause(failure)

    def subscribe(self):
        return self.http.events("GET", f"{self.agent}/events", cursor=self.cursor)

    def ended_early(self):
        raise Failure("the stream ended before the result")

    def is_new(self, event):
        return event["event_id"] > self.cursor

    def advance(self, event):
        self.cursor = event["event_id"]

    def handle(self, event):
        # Requests come first: if one fails, the event is handled again and still shown once.
        if event["type"] == "needs_input":
            self.answer(event)
        self.show(event)

    def show(self, event):
        if event["type"] in ("reasoning", "step", "progress"):
            print(event["payload"]["text"])

    def shell(self, command):
        """For commands that are safe to repeat. Returns the output."""

        def attempt():
            try:
                return self.execute(command)
            except Failure as failure:
                if failure.slug != "terminal-lost":
                    raise
            self.http.call("POST", f"/sessions/{self.name}/terminal/recreate")
            return self.execute(command)

        return self.http.retry(attempt)

    def execute(self, command):
        output = []
        for event in self.http.events("POST", f"/sessions/{self.name}/exec", {"command": command}):
            if event["type"] == "stdout":
                output.append(event["text"])
            elif event["type"] == "error":
                raise GiveUp(f"the command failed: {event['error']['evalue']}")
            elif event["type"] == "execution_complete":
                return output
        raise Failure("the stream ended before the command")

    def collect(self):
        """Saves the agent's outputs and the browser's downloads."""
        for artifact in self.artifacts():
            if artifact["created_by"] != "upload":
                self.keep(artifact)

    def artifacts(self):
        """Oldest first, so that the newest of one name is the one that stays."""
        return self.http.call("GET", f"{self.root}/artifacts")["artifacts"][::-1]

    def keep(self, artifact):
        save(artifact["filename"], self.download(f"{self.root}/artifacts/{artifact['id']}"))

    def download(self, path):
        return self.http.retry(lambda: self.http.read("GET", path))
