import time
from contextlib import closing

from poller import Poller
from wire import Failure, network


class WaitsForCompleted(Poller):
    def is_over(self, task):
        return self.http.call("GET", f"{self.agent}/turns")["turns"][-1]["state"] == "completed"


class IdleMeansSuccess(Poller):
    def check(self, result):
        pass


class TurnIdTakenAtOnce(Poller):
    def follow(self):
        if self.direction:
            self.steer(self.status()["current_turn_id"], self.direction)
            self.direction = None
        return super().follow()


class ContinueSkipsSleep(Poller):
    def status(self):
        while True:
            try:
                return self.http.once("GET", self.agent)
            except Failure as failure:
                if not failure.transient:
                    raise


class AnyErrorMeansNotYet(Poller):
    def status(self):
        for _ in range(10):
            try:
                return self.http.once("GET", self.agent)
            except Failure as failure:
                time.sleep(max(0.2, failure.retry_after))
        return super().status()


class ErrorPageSavedAsZip(Poller):
    def download(self, path):
        def attempt():
            with closing(self.http.send("GET", path)) as response, network(path):
                return response.read()

        return self.http.retry(attempt)
