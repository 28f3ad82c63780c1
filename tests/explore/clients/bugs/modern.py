import os
import time

from modern import Modern


class NewKeyEachAttempt(Modern):
    def run(self, goal):
        def attempt():
            key = {"Idempotency-Key": os.urandom(16).hex()}
            return self.http.once("POST", f"{self.agent}/run", {"goal": goal}, key)

        return self.http.retry(attempt)


class WaitsOnlyOnce(Modern):
    def wait(self, turn):
        return self.read(turn).get("result") or {"terminal_reason": "completed"}


class EndOfStreamIsDone(Modern):
    def ended_early(self):
        return {"terminal_reason": "completed"}


class QuestionIsNoEnding(Modern):
    def wait(self, turn):
        while (turn := self.read(turn))["state"] not in ("completed", "failed", "canceled"):
            time.sleep(0.1)
        return turn["result"]
