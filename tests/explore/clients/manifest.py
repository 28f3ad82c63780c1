"""The yardstick for `explore`: correct clients, and bugs planted in them one at a time.

None has an assertion, and each passes a clean run. A correct client must get no finding. A bug
must be reported under its `harm`, and may cause others too. Its `family` and `operation` say which
disturbance should expose it: for a surprise in a turn, that is the turn's `agent.run`.

A bug is a subclass in bugs/CLIENT.py. The bugs and their labels are model-written, from Pine's
guides and from public reports on SSE clients, retry libraries and sandbox SDKs.
"""

import sys
from dataclasses import dataclass
from pathlib import Path


def _command(client, *bug):
    # `-S` starts faster, but hides the `cryptography` that a bind needs.
    python = (sys.executable,) if client == "owner" else (sys.executable, "-S")
    return (*python, str(Path(__file__).with_name("main.py")), client, *bug)


@dataclass(frozen=True)
class Client:
    name: str
    style: str
    flags: tuple[str, ...] = ()  # for `explore`

    @property
    def command(self):
        return _command(self.name)


@dataclass(frozen=True)
class Bug:
    client: Client
    name: str
    harm: str
    family: str
    operation: str
    mistake: str

    @property
    def command(self):
        return _command(self.client.name, self.name)

    @property
    def flags(self):
        return self.client.flags


CLIENTS = (
    RETRIER := Client("retrier", "retries everything, safely"),
    QUITTER := Client("quitter", "gives up at the first error, and cleans up"),
    POLLER := Client("poller", "polls, and never streams"),
    RESIDENT := Client("resident", "keeps its Computer and its session"),
    LOGGER := Client("logger", "logs a lot"),
    WORKER := Client("worker", "saves its progress, and is restarted", ("--restart",)),
    MODERN := Client("modern", "speaks /v2"),
    OWNER := Client("owner", "creates, binds and stops its own Computer"),
)

# fmt: off
BUGS = (
    Bug(RETRIER, "post-retried-like-get", "work-repeated", "network", "agent.run",
        "The retry layer resends `run` as it would any request."),
    Bug(RETRIER, "failed-look-means-no", "work-repeated", "pairs", "agent.turns",
        'After a lost `run` it looks first, but takes a look that fails for "not started".'),
    Bug(RETRIER, "append-retried", "work-repeated", "network", "exec",
        "A command that appends to a file is sent again when its stream breaks."),
    Bug(RETRIER, "exit-code-defaults-to-zero", "false-success", "network", "exec",
        "A command's stream that ends without an error event counts as success."),
    Bug(RETRIER, "upload-not-awaited", "false-success", "network", "files.write",
        "Nobody looks at the outcome of the attachment's upload."),
    Bug(RETRIER, "short-read-saved", "false-success", "network", "artifacts.read",
        "It copies a download in blocks until one is empty, and never checks the length."),
    Bug(RETRIER, "failed-list-is-empty", "false-success", "network", "artifacts.list",
        "A listing that fails is returned as an empty list."),
    Bug(RETRIER, "trusts-exactly-once", "event-repeated", "legal", "agent.events",
        "It resumes from its cursor, but never skips an event that it has seen."),
    Bug(RETRIER, "cursor-lost-on-reconnect", "event-repeated", "network", "agent.events",
        "The cursor belongs to the connection, so a new one starts from nothing."),
    Bug(RETRIER, "cursor-from-id-line", "event-missed", "network", "agent.events",
        "The cursor moves at the `id:` line, before the event is whole."),
    Bug(RETRIER, "questions-not-handled", "hang", "agent", "agent.run",
        "It reads on until the result, and has no branch for a question."),
    Bug(RETRIER, "no-timeout", "hang", "silence", "sessions.create",
        "It keeps the HTTP library's default, which is no timeout."),
    Bug(RETRIER, "retries-without-pause", "retry-storm", "overload", "sessions.create",
        "It retries until a deadline, with no pause between attempts."),
    Bug(RETRIER, "retry-after-ignored", "retry-too-soon", "overload", "sessions.create",
        "It backs off on its own schedule, whatever `Retry-After` says."),
    Bug(RETRIER, "unnamed-session-retried", "session-leaked", "network", "sessions.create",
        "It lets the server name the session, so a resent create makes a second."),
    Bug(QUITTER, "no-finally", "session-leaked", "network", "agent.run",
        "The session is destroyed on the last line, which an error never reaches."),
    Bug(QUITTER, "create-before-try", "session-leaked", "network", "sessions.create",
        "It assumes that a create which failed made nothing."),
    Bug(QUITTER, "best-effort-destroy", "session-leaked", "network", "sessions.destroy",
        "It tries to destroy the session once, and swallows the error."),
    Bug(QUITTER, "cancel-blocks-destroy", "session-leaked", "network", "artifacts.list",
        "Its error path cancels first, which throws when no turn is running."),
    Bug(QUITTER, "chunk-is-whole-lines", "brittle", "legal", "agent.events",
        "It splits each read into lines, and keeps no remainder for the next."),
    Bug(QUITTER, "chunks-decoded-alone", "brittle", "legal", "agent.events",
        "It decodes each read by itself, though one can end inside a character."),
    Bug(QUITTER, "every-frame-has-data", "brittle", "legal", "agent.events",
        "It parses the data of every frame, and a keep-alive has none."),
    Bug(POLLER, "waits-for-completed", "hang", "agent", "agent.run",
        "It polls until the turn is `completed`, which a failed one never is."),
    Bug(POLLER, "idle-means-success", "failure-ignored", "agent", "agent.run",
        "It prints the summary once the task is idle, and never reads how the turn ended."),
    Bug(POLLER, "turn-id-taken-at-once", "brittle", "legal", "agent.run",
        "It expects `current_turn_id` in the first status after `run`."),
    Bug(POLLER, "continue-skips-sleep", "retry-storm", "overload", "agent.status",
        "An error takes the polling loop back to its top, past the sleep."),
    Bug(POLLER, "any-error-means-not-yet", "retry-of-refusal", "computer", "agent.status",
        'It takes every failed poll for "not ready", even a 401 or a 404.'),
    Bug(POLLER, "error-page-saved-as-zip", "false-success", "overload", "artifacts.zip",
        "It saves the body of a download without a look at the status."),
    Bug(RESIDENT, "idle-means-not-started", "work-repeated", "network", "agent.run",
        "After a lost `run` it resends if the task is idle, as it is after a quick turn."),
    Bug(RESIDENT, "steer-retried", "work-repeated", "network", "agent.steer",
        "It believes that `expected_turn_id` makes a steer safe to repeat."),
    Bug(RESIDENT, "any-conflict-means-too-late", "false-success", "agent", "agent.run",
        "It drops a steer on any 409, also when a person merely has control."),
    Bug(RESIDENT, "secrets-sent-once", "secret-lost", "computer", "agent.run",
        "It sends its secrets with the session's first `run` only."),
    Bug(RESIDENT, "rerun-drops-secrets", "secret-lost", "computer", "agent.run",
        "The `run` that it repeats after a restart has the goal alone."),
    Bug(RESIDENT, "leaves-without-cancel", "turn-abandoned", "agent", "agent.run",
        "It exits at a question that it can't answer, and leaves it open."),
    Bug(RESIDENT, "best-effort-cancel", "turn-abandoned", "pairs", "agent.cancel",
        "On its way out it tries to cancel once, and swallows the error."),
    Bug(RESIDENT, "only-failed-is-failure", "failure-ignored", "agent", "agent.run",
        "It checks for `failed`, and a turn that ran out of budget is `partial`."),
    Bug(LOGGER, "retry-after-as-milliseconds", "retry-too-soon", "overload", "sessions.create",
        "It takes the seconds of `Retry-After` for milliseconds."),
    Bug(LOGGER, "retries-every-status", "retry-of-refusal", "computer", "agent.run",
        "Its retry layer repeats whatever isn't 2xx, a rejected token included."),
    Bug(LOGGER, "closed-set-of-types", "brittle", "legal", "agent.events",
        "It looks each event's type up in a table of the documented ones."),
    Bug(LOGGER, "unknown-fields-refused", "brittle", "legal", "agent.events",
        "Its model of an event forbids extra fields."),
    Bug(WORKER, "run-recorded-afterwards", "work-repeated", "crash", "agent.run",
        "It records a `run` only once it is answered, so the next try sends it again."),
    Bug(WORKER, "new-session-each-try", "session-leaked", "crash", "sessions.create",
        "It makes up the session's name, and saves it only after the create."),
    Bug(WORKER, "marked-saved-too-early", "false-success", "crash", "artifacts.read",
        "It records an artifact as saved before it downloads it."),
    Bug(WORKER, "cursor-saved-per-turn", "event-repeated", "crash", "agent.answer",
        "It prints events as they come, but saves its cursor only at a result."),
    Bug(WORKER, "output-buffered-past-cursor", "event-missed", "crash", "agent.answer",
        "It saves its cursor at each event, but holds their text in memory until the result."),
    Bug(MODERN, "new-key-each-attempt", "work-repeated", "network", "agent.run",
        "The idempotency key is made inside the retry loop."),
    Bug(MODERN, "waits-only-once", "false-success", "legal", "agent.run",
        "It takes the return of one held read for the end of the turn."),
    Bug(MODERN, "end-of-stream-is-done", "false-success", "network", "agent.events",
        "A stream that ends in good order counts as a finished turn."),
    Bug(MODERN, "question-is-no-ending", "hang", "agent", "agent.run",
        "It waits for `completed`, `failed` or `canceled`, but `needs_input` ends a turn too."),
    Bug(OWNER, "create-without-id", "computer-leaked", "network", "sandboxes.create",
        "It resends a create that has no `create_id`, and stops only the second sandbox."),
    Bug(OWNER, "stops-only-after-http-errors", "computer-leaked", "agent", "agent.run",
        "Its clean-up catches failed requests, and a failed turn is another exception."),
    Bug(OWNER, "best-effort-stop", "computer-leaked", "network", "sandboxes.stop",
        "It tries to stop the sandbox once, and swallows the error."),
    Bug(OWNER, "destroy-blocks-stop", "computer-leaked", "computer", "agent.run",
        "It destroys the session first, and never gets to the stop if that is refused."),
)
# fmt: on
