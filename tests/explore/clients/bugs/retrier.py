from contextlib import closing, suppress

from retrier import Retrier
from wire import Backoff, Failure, GiveUp, Http, network


class PostRetriedLikeGet(Retrier):
    def run(self, goal):
        self.http.call("POST", f"{self.agent}/run", {"goal": goal})


class FailedLookMeansNo(Retrier):
    def has_started(self):
        try:
            return len(self.http.once("GET", f"{self.agent}/turns")["turns"]) > self.turns
        except Failure:
            return False


class AppendRetried(Retrier):
    booking = "echo 1001,250.00 >> booked.csv"


class ExitCodeDefaultsToZero(Retrier):
    def execute(self, command):
        for event in self.http.events("POST", f"/sessions/{self.name}/exec", {"command": command}):
            if event["type"] == "error":
                raise GiveUp("the command failed")


class UploadNotAwaited(Retrier):
    def attach(self, filename, content):
        with suppress(Failure):
            self.http.once("PUT", f"{self.root}/files?path={filename}", content)


class ShortReadSaved(Retrier):
    def download(self, path):
        response = self.http.retry(lambda: self.http.open("GET", path))
        with closing(response), network(path):
            return b"".join(iter(lambda: response.read(8192), b""))  # sized reads never complain


class FailedListIsEmpty(Retrier):
    def artifacts(self):
        try:
            return self.http.once("GET", f"{self.root}/artifacts")["artifacts"]
        except Failure:
            return []


class TrustsExactlyOnce(Retrier):
    def is_new(self, event):
        return True


class CursorLostOnReconnect(Retrier):
    def subscribe(self):
        self.cursor = 0
        return super().subscribe()


class CursorFromIdLine(Retrier):
    def subscribe(self):
        parse = Http().parse

        def noting_ids(lines):
            for line in lines:
                if line.startswith("id:"):
                    self.seen = int(line.removeprefix("id:"))
                yield line

        self.cursor = max(self.cursor, getattr(self, "seen", 0))
        self.http.parse = lambda lines: parse(noting_ids(lines))
        return super().subscribe()


class QuestionsNotHandled(Retrier):
    def handle(self, event):
        self.show(event)


class NoTimeout(Retrier):
    class transport(Http):
        timeout = None


class RetriesWithoutPause(Retrier):
    class transport(Http):
        class backoff(Backoff):
            def delay(self, failure):
                return 0


class RetryAfterIgnored(Retrier):
    class transport(Http):
        class backoff(Backoff):
            def delay(self, failure):
                return min(0.05 * 2**self.failures, 1)


class UnnamedSessionRetried(Retrier):
    def create(self):
        self.name = self.http.call("POST", "/sessions", {})["session"]["name"]
