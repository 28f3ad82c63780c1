from contextlib import suppress

from resident import Resident
from session import TURN_MOVED_ON
from wire import Failure


class IdleMeansNotStarted(Resident):
    def has_started(self):
        task = self.http.call("GET", self.agent, fine=["task-not-found"])
        return task is not None and task["state"] != "idle"


class SteerRetried(Resident):
    def steer(self, turn_id, text):
        body = self.with_secrets({"text": text, "expected_turn_id": turn_id})
        self.http.call("POST", f"{self.agent}/steer", body, fine=TURN_MOVED_ON)


class AnyConflictMeansTooLate(Resident):
    def send_steer(self, turn_id, text):
        try:
            super().send_steer(turn_id, text)
        except Failure as failure:
            if failure.status != 409:
                raise


class SecretsSentOnce(Resident):
    def run(self, goal):
        super().run(goal)
        self.secrets = None


class RerunDropsSecrets(Resident):
    def run_again(self, goal):
        secrets, self.secrets = self.secrets, None
        try:
            return self.turn(goal)
        finally:
            self.secrets = secrets


class LeavesWithoutCancel(Resident):
    def cancel(self):
        pass


class BestEffortCancel(Resident):
    def cancel(self):
        with suppress(Failure):
            self.http.once("POST", f"{self.agent}/cancel")


class OnlyFailedIsFailure(Resident):
    def check(self, result):
        if result["status"] == "failed":
            super().check(result)
