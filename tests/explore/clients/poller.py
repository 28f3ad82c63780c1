"""Polls, and never opens a stream. It steers one turn, and takes its files as a zip."""

import time

from session import Session
from wire import save


class Poller(Session):
    name = "nightly"
    direction = None

    def work(self):
        self.direction = "Use the Q4 row instead."
        print(self.turn("Check the ledger. [scenario:steerable]")["summary"])
        print(self.turn("Find this week's customer report.")["summary"])
        save("outputs.zip", self.download(f"{self.root}/artifacts/zip"))

    def follow(self):
        while not self.is_over(task := self.status()):
            self.attend(task)
            time.sleep(0.05)
        self.direction = None
        return self.http.call("GET", f"{self.agent}/result")

    def status(self):
        return self.http.call("GET", self.agent)

    def is_over(self, task):
        return task["state"] == "idle"

    def attend(self, task):
        if task.get("reason") == "needs_input":
            self.answer([event for event in self.history() if event["type"] == "needs_input"][-1])
        elif self.direction and task.get("current_turn_id"):  # absent until the turn has begun
            self.steer(task["current_turn_id"], self.direction)
            self.direction = None
