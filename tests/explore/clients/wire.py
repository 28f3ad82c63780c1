"""What all the clients share: single requests, retries, event streams and a place for files."""

import atexit
import json
import os
import time
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection, HTTPException
from pathlib import Path


class GiveUp(Exception):
    """The job can't go on."""


class Failure(GiveUp):
    """A request failed. Without a status, no whole answer came."""

    def __init__(self, what, status=None, problem=None, retry_after=0):
        problem = problem or {}
        self.status, self.retry_after = status, retry_after
        self.slug = problem.get("type", "").removeprefix("/errors/")
        self.may_have_applied = status is None or status == 408 or status >= 500
        self.transient = (
            self.may_have_applied
            or status == 429
            or problem.get("retryable", False)
            or self.slug == "control-not-held"  # the person will hand it back
        )
        super().__init__(f"{what}: {status or 'no answer'} {self.slug}".strip())


@contextmanager
def network(what):
    try:
        yield
    except (OSError, HTTPException) as error:
        raise Failure(f"{what} ({type(error).__name__})") from error


class Backoff:
    """Growing pauses for one request, until it has failed three times and for five seconds."""

    def __init__(self):
        self.failures, self.since = 0, None

    def pause(self, failure):
        self.failures += 1
        self.since = self.since or time.monotonic()
        if self.failures >= 3 and time.monotonic() - self.since > 5:
            raise failure
        time.sleep(self.delay(failure))

    def delay(self, failure):
        return max(failure.retry_after, min(0.025 * 2**self.failures, 1))


class Http:
    """One host and one credential. By default, the project's first Computer."""

    timeout = 2
    backoff = Backoff

    def __init__(self, token=None, host=None):
        self.address = os.environ["MOCK_COMPUTER_URL"].removeprefix("http://")
        token = os.environ["MOCK_COMPUTER_TOKEN"] if token is None else token
        # Naming a sandbox in `Host` needs neither DNS nor a proxy.
        self.headers = {"Host": host or self.address}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def send(self, method, path, body=None, headers=None, stream=False):
        """One attempt. Returns the response, whatever its status, with the body unread."""
        headers = self.headers | (headers or {})
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        connection = HTTPConnection(self.address, timeout=self.timeout)
        with network(f"{method} {path}"):
            connection.request(method, path, body, headers)
            socket = connection.sock
            response = connection.getresponse()
            if stream and response.status == 200:
                socket.settimeout(None)  # the agent may be quiet for as long as it likes
        return response

    def open(self, method, path, body=None, headers=None, stream=False):
        """One attempt, which must succeed."""
        response = self.send(method, path, body, headers, stream)
        if response.status < 300:
            return response
        with closing(response), network(f"{method} {path}"):
            content = response.read()
        problem = json.loads(content) if "json" in response.getheader("Content-Type", "") else {}
        retry_after = float(response.getheader("Retry-After", 0))
        raise Failure(f"{method} {path}", response.status, problem, retry_after)

    def read(self, method, path, body=None, headers=None):
        response = self.open(method, path, body, headers)
        with closing(response), network(f"{method} {path}"):
            return response.read()

    def once(self, method, path, body=None, headers=None):
        return json.loads(self.read(method, path, body, headers) or "{}")

    def call(self, method, path, body=None, headers=None, fine=()):
        """For requests that are safe to repeat. A refusal named in `fine` returns None."""
        try:
            return self.retry(lambda: self.once(method, path, body, headers))
        except Failure as failure:
            if failure.slug not in fine:
                raise
        return None

    def retry(self, attempt, took_effect=None):
        """Repeats `attempt`. If that isn't safe, `took_effect` looks whether it is needed."""
        backoff = self.backoff()
        while True:
            try:
                return attempt()
            except Failure as failure:
                if not self.worth_retrying(failure):
                    raise
                backoff.pause(failure)
                if took_effect and failure.may_have_applied and took_effect():
                    return None

    def worth_retrying(self, failure):
        return failure.transient

    def events(self, method, path, body=None, cursor=0):
        """The events of one stream, until it ends. Raises if it breaks."""
        headers = {"Last-Event-ID": str(cursor)} if cursor else {}
        response = self.open(method, path, body, headers, stream=True)
        with closing(response), network(f"{method} {path}"):
            yield from self.parse(self.lines(iter(lambda: response.read1(65536), b"")))

    def lines(self, chunks):
        rest = b""
        for chunk in chunks:
            *whole, rest = (rest + chunk).split(b"\n")
            yield from (line.decode() for line in whole)

    def parse(self, lines):
        data = ""
        for line in lines:
            if line.startswith("data:"):
                data += line.removeprefix("data:")
            elif data and not line:  # only the blank line proves that an event is whole
                yield json.loads(data)
                data = ""


@cache
def scratch():
    """Where outputs and progress go. Only `explore` hands one out."""
    if folder := os.environ.get("MOCK_COMPUTER_SCRATCH"):
        return Path(folder)
    from tempfile import TemporaryDirectory

    temporary = TemporaryDirectory()
    atexit.register(temporary.cleanup)
    return Path(temporary.name)


def save(filename, content):
    """Writes all of a file or none of it."""
    draft = scratch() / ".draft"
    draft.write_bytes(content)
    draft.replace(scratch() / Path(filename).name)
