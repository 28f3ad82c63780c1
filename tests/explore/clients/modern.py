"""Speaks `/v2`. It streams one piece of work, which asks a question, and waits for another."""

import os

from session import Session


class Modern(Session):
    generation = "v2"

    def work(self):
        self.finish("Total the ledger. [scenario:question]", self.stream)
        self.finish("Find this week's customer report.", self.wait)
        self.collect()
        print("Both reports are ready.")

    def finish(self, goal, until_ended):
        """A question ends its turn, and the answer opens the next."""
        turn = self.run(goal)
        while (result := until_ended(turn))["terminal_reason"] == "needs_input":
            body = {"turn_id": turn["turn_id"], "answer": self.reply(result["summary"])}
            turn = self.http.call("POST", f"{self.agent}/answer", body)
        self.check(result)

    def run(self, goal):
        key = {"Idempotency-Key": os.urandom(16).hex()}
        return self.http.call("POST", f"{self.agent}/run", {"goal": goal}, key)

    def stream(self, turn):
        return self.follow()  # the cursor is at the previous result, so the next is this turn's

    def show(self, event):
        super().show(event)
        if event["type"] == "activity" and event["payload"]["state"] == "completed":
            print(event["payload"]["title"])

    def wait(self, turn):
        while (turn := self.read(turn))["state"] in ("running", "canceling"):
            pass  # the server holds each read
        return turn["result"]

    def read(self, turn):
        return self.http.call("GET", f"{self.agent}/turns/{turn['turn_id']}?wait_seconds=1")
