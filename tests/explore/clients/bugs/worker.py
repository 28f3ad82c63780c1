import os

from wire import save
from worker import Worker


class RunRecordedAfterwards(Worker):
    def start(self, goal):
        if self.phase != "following":
            self.run(goal)
            self.commit(phase="following")


class NewSessionEachTry(Worker):
    def create(self):
        if not self.turns and self.phase == "idle":
            self.name = f"invoice-{os.urandom(4).hex()}"
        super().create()


class MarkedSavedTooEarly(Worker):
    def keep(self, artifact):
        if artifact["id"] not in self.saved:
            self.commit(saved=[*self.saved, artifact["id"]])
            save(artifact["filename"], self.download(f"{self.root}/artifacts/{artifact['id']}"))


class CursorSavedPerTurn(Worker):
    def advance(self, event):
        self.cursor = event["event_id"]
        if event["type"] == "result":
            super().advance(event)


class OutputBufferedPastCursor(Worker):
    def follow(self):
        self.buffer = []
        result = super().follow()
        for event in self.buffer:
            super().show(event)
        return result

    def show(self, event):
        self.buffer.append(event)
