"""A job that a queue runs until it succeeds. It saves its progress, and may be killed any time."""

import json

from session import Session
from wire import GiveUp, save, scratch

GOALS = ("Total the ledger. [scenario:question]", "Find this week's customer report.")
PROGRESS = ("name", "cursor", "turns", "phase", "done", "saved", "failures")
MOST_FAILURES = 3


class Worker(Session):
    name = "invoice-1001"

    def __init__(self):
        super().__init__()
        self.phase = "idle"  # then "sending" and "following", for each turn
        self.done, self.saved, self.failures = 0, [], 0
        if (progress := scratch() / "progress.json").exists():
            vars(self).update(json.loads(progress.read_bytes()))

    def commit(self, **changes):
        vars(self).update(changes)
        save("progress.json", json.dumps({key: getattr(self, key) for key in PROGRESS}).encode())

    def main(self):
        if self.phase != "collected" and self.failures < MOST_FAILURES:
            try:
                self.work()
            except GiveUp as reason:
                self.commit(failures=self.failures + 1)
                if self.failures < MOST_FAILURES:
                    raise  # the next try goes on in the same session
                print(f"Failed for good: {reason}")
        self.destroy()
        if self.phase != "collected":
            raise GiveUp("this job has failed for good")
        print("The job is done.")

    def work(self):
        self.create()
        while self.done < len(GOALS):
            self.start(GOALS[self.done])
            self.check(self.follow())
        self.collect()
        self.commit(phase="collected")

    def start(self, goal):
        if self.phase == "sending" and self.has_started():
            self.commit(phase="following", turns=self.turns + 1)
        elif self.phase != "following":
            self.commit(phase="sending")
            self.run(goal)
            self.commit(phase="following")

    def advance(self, event):
        """The cursor is saved together with what its event means."""
        if event["type"] != "result":
            self.commit(cursor=event["event_id"])
            return
        completed = event["payload"]["terminal_reason"] == "completed"
        self.commit(cursor=event["event_id"], phase="idle", done=self.done + completed)

    def keep(self, artifact):
        if artifact["id"] not in self.saved:
            super().keep(artifact)
            self.commit(saved=[*self.saved, artifact["id"]])
