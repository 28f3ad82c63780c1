"""Gives up at the first error or question. It insists only on cleaning up."""

from contextlib import closing

from wire import GiveUp, Http, save

SESSION = "/sessions/one-shot"


class Quitter:
    transport = Http

    def __init__(self):
        self.http = self.transport()

    def main(self):
        try:
            self.create()
            self.work()
        finally:
            self.clean_up()

    def create(self):
        self.http.once("POST", "/sessions", {"name": "one-shot"})

    def clean_up(self):
        self.http.call("DELETE", SESSION, fine=["session-not-found", "sandbox-not-found"])

    def work(self):
        self.book()
        goal = "Find the customer report for Café Zoë. [scenario:find-report]"
        self.http.once("POST", f"/v1{SESSION}/agent/run", {"goal": goal})
        result = self.follow()
        if result["status"] != "ok":
            raise GiveUp(f"the turn ended with {result['terminal_reason']}")
        for artifact in self.http.once("GET", f"/v1{SESSION}/artifacts")["artifacts"]:
            content = self.http.read("GET", f"/v1{SESSION}/artifacts/{artifact['id']}")
            save(artifact["filename"], content)
        print(result["summary"])

    def book(self):
        events = self.http.events("POST", f"{SESSION}/exec", {"command": "echo 1 >> visits.txt"})
        if "execution_complete" not in [event["type"] for event in events]:
            raise GiveUp("the command didn't complete")

    def follow(self):
        cursor = 0
        with closing(self.http.events("GET", f"/v1{SESSION}/agent/events")) as events:
            for event in events:
                if event["event_id"] <= cursor:
                    continue
                cursor = event["event_id"]
                if event["type"] == "step":
                    print(event["payload"]["text"])
                elif event["type"] == "needs_input":
                    raise GiveUp("the agent has a question, and nobody is here to answer it")
                elif event["terminal"]:
                    return event["payload"]
        raise GiveUp("the stream ended before the result")
