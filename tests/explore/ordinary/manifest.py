"""Four ordinary clients of Pine's API, the example service, and bugs to plant in them.

A model wrote the clients, the bugs and their labels. It worked from Pine's guides and the
description of the API, without seeing how `explore` judges a client.

The files are correct as they stand. `write_variant` writes a copy that has one bug. Each copy
works as long as nothing fails. A bug's `cost` is the main harm that its `failure` causes. Other
failures may expose the same bug, and at another cost.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[2] / "examples" / "service"


@dataclass(frozen=True)
class Client:
    interpreter: str
    source: Path

    @property
    def command(self):
        return [self.interpreter, str(self.source)]


CLIENTS = {
    "ledger": Client(sys.executable, HERE / "ledger.py"),
    "batch": Client(sys.executable, HERE / "batch.py"),
    "assistant": Client("node", HERE / "assistant.mjs"),
    "invoices": Client("ruby", HERE / "invoices.rb"),
}
SERVICE = Client(sys.executable, EXAMPLE / "service.py")
DRIVER = Client(sys.executable, EXAMPLE / "driver.py")

# The failures that a fault rule can inject.
FAULTS = {
    "lost-request": {"effect": "lose_request"},
    "lost-response": {"effect": "lose_response"},
    "no-response": {"effect": "hang"},
    "gateway-error": {"effect": "error", "status": 502},
    "outage": {"effect": "error", "status": 503, "times": "always"},
    "rate-limit": {"effect": "error", "status": 429, "retry_after": 1},
    "refusal": {"effect": "error", "problem": "forbidden", "times": "always"},
    "truncated-body": {"effect": "truncate", "after_bytes": 10},
    "dropped-stream": {"effect": "drop_stream", "after_events": 2},
    "dropped-mid-event": {"effect": "drop_stream", "after_events": 2, "mid_event": True},
    "stalled-stream": {"effect": "stall_stream", "after_events": 1},
    "repeated-events": {"effect": "duplicate_events"},
    "split-events": {"effect": "fragment", "bytes": 1},
}
# These happen in the turn that the operation starts.
TURN_FAILURES = {"failed-turn", "question", "services-restart"}
# The service gets this signal while it waits for the operation, and after SIGKILL it starts again.
SIGNALS = {"sigterm", "sigkill"}


@dataclass(frozen=True)
class Bug:
    name: str
    client: str
    cost: str
    description: str
    replacements: list[tuple[str, str]]
    operation: str
    failure: str
    skip: int = 0  # Requests of that operation that succeed before the failure.

    @property
    def fault(self):
        """The rule for `run --fault`, or None if the failure is not a fault."""
        if self.failure not in FAULTS:
            return None
        return {"operation": self.operation, "skip": self.skip, **FAULTS[self.failure]}


def write_variant(bug, folder):
    """Writes the bug's client to the folder with the bug planted, and returns its command."""
    client = SERVICE if bug.client == "service" else CLIENTS[bug.client]
    text = client.source.read_text(encoding="utf-8")
    for old, new in bug.replacements:
        if text.count(old) != 1:
            raise ValueError(f"{bug.name}: {old!r} must occur once in {client.source.name}")
        text = text.replace(old, new)
    variant = Path(folder) / client.source.name
    variant.parent.mkdir(parents=True, exist_ok=True)
    variant.write_text(text, encoding="utf-8")
    return Client(client.interpreter, variant).command


BUGS = [
    Bug(
        "ledger-resends-run",
        "ledger",
        "work-repeated",
        "It resends a run without checking whether the turn started.",
        [
            (
                "            # The turn may have started although we got no response.\n"
                '            if len(json.loads(call("GET", '
                'f"{self.agent}/turns"))["turns"]) > self.turns:\n'
                "                return\n",
                "",
            )
        ],
        "agent.run",
        "no-response",
        skip=1,
    ),
    Bug(
        "ledger-takes-old-turn-for-new",
        "ledger",
        "hang",
        "It takes any turn as proof that its run arrived, and waits for events that never come.",
        [('["turns"]) > self.turns:', '["turns"]) > 0:')],
        "agent.run",
        "lost-request",
        skip=1,
    ),
    Bug(
        "ledger-stores-duplicates",
        "ledger",
        "event-repeated",
        "It stores every event that arrives, even one that it already has.",
        [('            if event["event_id"] <= self.cursor:\n                continue\n', "")],
        "agent.events",
        "repeated-events",
    ),
    Bug(
        "ledger-sends-secrets-once",
        "ledger",
        "secret-lost",
        "It sends its secrets only with the session's first run.",
        [('"secrets": SECRETS}', '"secrets": {} if self.turns else SECRETS}')],
        "agent.run",
        "services-restart",
    ),
    Bug(
        "ledger-looks-for-error-field",
        "ledger",
        "failure-ignored",
        "It looks for an error field, which a failed result doesn't have.",
        [('if result["status"] != "ok":', 'if result.get("error"):')],
        "agent.run",
        "failed-turn",
    ),
    Bug(
        "ledger-cleans-up-on-success",
        "ledger",
        "session-leaked",
        "It destroys its session only if the job succeeds.",
        [
            (
                "        finally:\n",
                "        except JobError:\n"
                '            log.error("giving up on session %s", self.session)\n'
                "            raise\n"
                "        else:\n",
            )
        ],
        "agent.run",
        "failed-turn",
    ),
    Bug(
        "ledger-ignores-retry-after",
        "ledger",
        "retry-too-soon",
        "It uses its own backoff whatever Retry-After says.",
        [('    delay = max(delay, getattr(error, "retry_after", 0))\n', "")],
        "sessions.create",
        "rate-limit",
    ),
    Bug(
        "ledger-fails-on-resent-answer",
        "ledger",
        "brittle",
        "It fails when a resent answer is refused because the first one arrived.",
        [(', done_if=["no-pending-request", "no-active-task"]', "")],
        "agent.answer",
        "lost-response",
    ),
    Bug(
        "ledger-expects-json-errors",
        "ledger",
        "brittle",
        "It parses every error as JSON, and crashes on a gateway's plain text.",
        [
            (
                'if response.headers.get_content_type() == "application/problem+json":',
                "if self.status != 429:",
            )
        ],
        "artifacts.list",
        "gateway-error",
    ),
    Bug(
        "ledger-reconnects-at-once",
        "ledger",
        "retry-storm",
        "It reopens a failed event stream without a pause or a limit.",
        [
            (
                'back_off("event stream", error, failures)',
                "if isinstance(error, ApiError) and error.status < 500:\n"
                '                    back_off("event stream", error, failures)',
            )
        ],
        "agent.events",
        "outage",
    ),
    Bug(
        "ledger-has-no-timeout",
        "ledger",
        "hang",
        "Its requests have no timeout.",
        [("urlopen(request, timeout=TIMEOUT)", "urlopen(request)")],
        "artifacts.list",
        "no-response",
    ),
    Bug(
        "batch-new-key-per-try",
        "batch",
        "work-repeated",
        "It makes a new idempotency key for each try.",
        [
            ('    if key:\n        headers["Idempotency-Key"] = key\n', ""),
            (
                "    for attempt in range(MAX_TRIES):\n",
                "    for attempt in range(MAX_TRIES):\n"
                "        if key:\n"
                '            headers["Idempotency-Key"] = str(uuid.uuid4())\n',
            ),
        ],
        "agent.run",
        "lost-response",
    ),
    Bug(
        "batch-always-exits-zero",
        "batch",
        "false-success",
        "It records a job as failed, and still exits with 0.",
        [("    sys.exit(main())", "    main()")],
        "agent.run",
        "outage",
    ),
    Bug(
        "batch-skips-failed-download",
        "batch",
        "false-success",
        "It logs a download that failed, and reports the job as ok.",
        [
            (
                '        content = request("GET", f"{path}/{artifact[\'id\']}")\n',
                "        try:\n"
                '            content = request("GET", f"{path}/{artifact[\'id\']}")\n'
                "        except PineError as error:\n"
                '            log.warning("skipping %s: %s", artifact["filename"], error)\n'
                "            continue\n",
            )
        ],
        "artifacts.read",
        "outage",
    ),
    Bug(
        "batch-accepts-any-ending",
        "batch",
        "failure-ignored",
        "It takes every ended turn for a completed one.",
        [('elif turn["state"] == "completed":', 'elif turn["state"] != "needs_input":')],
        "agent.run",
        "failed-turn",
    ),
    Bug(
        "batch-lets-server-name-session",
        "batch",
        "session-leaked",
        "It lets the server name the session, so a retry creates a second one.",
        [
            (
                "        create_session(session)\n",
                '        session = api("POST", "/sessions", {"label": name})["session"]["name"]\n',
            )
        ],
        "sessions.create",
        "lost-response",
    ),
    Bug(
        "batch-destroys-once",
        "batch",
        "session-leaked",
        "It tries only once to destroy a session, and logs the failure.",
        [
            (
                '        request("DELETE", f"/sessions/{session}?clean=true")\n'
                "    except PineError as error:\n"
                "        if error.status != 404:\n"
                "            raise\n",
                '        exchange("DELETE", f"/sessions/{session}?clean=true", None, '
                '{"X-Pine-Auth": TOKEN})\n'
                "    except (OSError, http.client.HTTPException) as error:\n"
                '        log.warning("could not destroy %s: %s", session, error)\n',
            )
        ],
        "sessions.destroy",
        "lost-request",
    ),
    Bug(
        "batch-retries-client-errors",
        "batch",
        "retry-of-refusal",
        "It retries a 4xx response as it does a 5xx.",
        [
            (
                "            if response.status < 500 and response.status not in (408, 429):\n"
                "                raise failure\n",
                "",
            )
        ],
        "agent.run",
        "refusal",
    ),
    Bug(
        "batch-pauses-only-when-told",
        "batch",
        "retry-storm",
        "It tries 100 times, and pauses only if the response has Retry-After.",
        [
            ("MAX_TRIES = 5", "MAX_TRIES = 100"),
            ("pause = 0.05 * 2**attempt + random.uniform(0, 0.025)", "pause = 0"),
        ],
        "artifacts.list",
        "outage",
    ),
    Bug(
        "assistant-decodes-each-chunk",
        "assistant",
        "brittle",
        "It decodes each chunk alone, which garbles a split character in the "
        "transcript. Node may merge the pieces, so some runs do not show it.",
        [("decoder.decode(chunk, { stream: true })", "decoder.decode(chunk)")],
        "agent.events",
        "split-events",
        skip=1,
    ),
    Bug(
        "assistant-moves-cursor-early",
        "assistant",
        "event-missed",
        "It resumes after the last id that it saw, although that event never arrived whole.",
        [
            ("    onChunk();\n", ""),
            (
                "    buffer = frames.pop();\n",
                "    buffer = frames.pop();\n"
                "    onChunk(Number(/^id: (\\d+)\\n/.exec(buffer)?.[1] ?? 0));\n",
            ),
            (
                "    let response;\n",
                "    let response;\n"
                "    let lastId = 0;\n"
                "    const onChunk = (id) => {\n"
                "      watchdog.refresh();\n"
                "      lastId = id;\n"
                "    };\n",
            ),
            ("() => watchdog.refresh())", "onChunk)"),
            (
                "      const wentQuiet",
                "      cursor = Math.max(cursor, lastId);\n      const wentQuiet",
            ),
        ],
        "agent.events",
        "dropped-mid-event",
    ),
    Bug(
        "assistant-forgets-cursor",
        "assistant",
        "event-repeated",
        "It starts from the turn's first event on every connection.",
        [
            ("  let cursor = turn.first_event_id - 1;\n", ""),
            (
                "    let response;\n",
                "    let cursor = turn.first_event_id - 1;\n    let response;\n",
            ),
        ],
        "agent.events",
        "dropped-stream",
    ),
    Bug(
        "assistant-never-cancels",
        "assistant",
        "turn-abandoned",
        "It gives up without canceling its turn.",
        [("  await cancelOpenTurn();\n", "")],
        "agent.events",
        "outage",
    ),
    Bug(
        "assistant-exits-before-cancel",
        "assistant",
        "turn-abandoned",
        "It exits without waiting for the cancellation.",
        [
            (
                "  process.exitCode = 1;\n  await cancelOpenTurn();\n",
                "  cancelOpenTurn();\n  process.exit(1);\n",
            )
        ],
        "agent.answer",
        "outage",
    ),
    Bug(
        "assistant-retry-after-in-ms",
        "assistant",
        "retry-too-soon",
        "It reads Retry-After as milliseconds.",
        [
            (
                '1000 * (Number(response.headers.get("retry-after")) || 0)',
                'Number(response.headers.get("retry-after")) || 0',
            )
        ],
        "agent.run",
        "rate-limit",
    ),
    Bug(
        "assistant-settles-downloads",
        "assistant",
        "false-success",
        "It waits for its downloads with allSettled, and never looks at the outcomes.",
        [("Promise.all(", "Promise.allSettled(")],
        "artifacts.read",
        "outage",
    ),
    Bug(
        "assistant-accepts-any-result",
        "assistant",
        "failure-ignored",
        "It takes every result but a question for a success.",
        [('result.terminal_reason === "completed"', 'result.terminal_reason !== "needs_input"')],
        "agent.run",
        "failed-turn",
    ),
    Bug(
        "assistant-retries-forbidden",
        "assistant",
        "retry-of-refusal",
        "It retries 401 and 403 with the same token.",
        [("[408, 429]", "[401, 403, 408, 429]")],
        "agent.run",
        "refusal",
    ),
    Bug(
        "assistant-stops-watchdog",
        "assistant",
        "hang",
        "Its stream has a timeout only until the headers arrive.",
        [
            (
                "      for await (const event of parseEvents(response.body, () => "
                "watchdog.refresh())) {",
                "      clearTimeout(watchdog);\n"
                "      for await (const event of parseEvents(response.body, () => {})) {",
            )
        ],
        "agent.events",
        "stalled-stream",
    ),
    Bug(
        "invoices-resends-run",
        "invoices",
        "work-repeated",
        "It retries a run like any other request.",
        [
            (
                "      next if attempt > 1 && "
                '@pine.get("#{@base}/agent/turns")["turns"].size > @turns\n'
                "\n",
                "",
            )
        ],
        "agent.run",
        "lost-response",
    ),
    Bug(
        "invoices-resends-command",
        "invoices",
        "work-repeated",
        "It resends a command that appends to a file, without looking for its effect.",
        [("      next if attempt > 1 && booked?\n\n", "")],
        "exec",
        "lost-response",
    ),
    Bug(
        "invoices-assumes-command-ran",
        "invoices",
        "false-success",
        "It assumes that an interrupted command ran.",
        [
            (
                '      shell("echo #{MONTH} >> booked.log")\n',
                '      shell("echo #{MONTH} >> booked.log")\n'
                "    rescue Pine::Interrupted => e\n"
                '      LOG.warn("exec: #{e.message}; the command keeps running on the '
                'Computer")\n',
            )
        ],
        "exec",
        "lost-request",
    ),
    Bug(
        "invoices-trusts-download",
        "invoices",
        "false-success",
        "It skips the checksum, so it saves a download that was cut short.",
        [
            (
                '        raise Pine::Interrupted, "bad checksum" if '
                'Digest::SHA256.hexdigest(bytes) != artifact["sha256"]\n',
                "",
            )
        ],
        "artifacts.read",
        "truncated-body",
    ),
    Bug(
        "invoices-restarts-without-secrets",
        "invoices",
        "secret-lost",
        "It starts over after a restart without sending its secrets again.",
        [
            (
                'starting over")\n      result = turn(goal: GOAL, secrets: SECRETS)',
                'starting over")\n      result = turn(goal: GOAL)',
            )
        ],
        "agent.run",
        "services-restart",
    ),
    Bug(
        "invoices-buffers-text",
        "invoices",
        "brittle",
        "It buffers the stream as UTF-8 text, and fails on a split character.",
        [
            ('buffer = "".b', 'buffer = +""'),
            ("buffer << chunk", 'buffer << chunk.force_encoding("UTF-8")'),
        ],
        "agent.events",
        "split-events",
    ),
    Bug(
        "invoices-skips-to-result",
        "invoices",
        "event-missed",
        "It reads the result when the stream breaks, and never stores the remaining events.",
        [
            (
                '        @pine.back_off("events", e, failures += 1)\n',
                '        @pine.back_off("events", e, failures += 1)\n'
                '        result = @pine.call(:get, "#{@base}/agent/result", done_if: '
                "%w[task-not-ready])\n"
                '        return { "type" => "result", "payload" => result } if result\n',
            )
        ],
        "agent.events",
        "dropped-stream",
    ),
    Bug(
        "invoices-ignores-questions",
        "invoices",
        "hang",
        "It waits for a result while the agent waits for an answer.",
        [('%w[needs_input result].include?(event["type"])', 'event["terminal"]')],
        "agent.run",
        "question",
    ),
    Bug(
        "invoices-fails-on-resent-destroy",
        "invoices",
        "brittle",
        "It fails when a resent DELETE finds that the session is already gone.",
        [(", done_if: %w[session-not-found]", "")],
        "sessions.destroy",
        "lost-response",
    ),
    Bug(
        "invoices-checks-wrong-status",
        "invoices",
        "failure-ignored",
        "It compares the status with `error`, but a failed turn's status is `failed`.",
        [('unless result["status"] == "ok"', 'if result["status"] == "error"')],
        "agent.run",
        "failed-turn",
    ),
]

SERVICE_BUGS = [
    Bug(
        "service-exits-before-clean-up",
        "service",
        "session-leaked",
        "It exits on SIGTERM without waiting for its worker.",
        [("    worker.join()\n", "")],
        "agent.run",
        "sigterm",
    ),
    Bug(
        "service-assumes-jobs-finished",
        "service",
        "false-success",
        "At its start it marks running jobs as done, although Pine may never have got them.",
        [
            (
                '    for job in sql("SELECT * FROM jobs WHERE NOT',
                "    sql(\"UPDATE jobs SET state = 'done' WHERE state = 'running'\")\n"
                '    for job in sql("SELECT * FROM jobs WHERE NOT',
            )
        ],
        "sessions.create",
        "sigkill",
    ),
    Bug(
        "service-forgets-its-key",
        "service",
        "work-repeated",
        "Its idempotency key is only in memory, so it runs a job again after a crash.",
        [('key=job["id"]', "key=os.urandom(16).hex()")],
        "agent.answer",
        "sigkill",
    ),
    Bug(
        "service-stores-outcome-last",
        "service",
        "work-repeated",
        "It destroys the session before it stores the outcome, so a crash "
        "between them repeats the job.",
        [
            (
                "        # Store the outcome first, because Pine forgets the turn and "
                "its key with the session.\n",
                '        pine("DELETE", f"/sessions/{session}?clean=true", done_if=404)\n',
            ),
            ('summary)\n    pine("DELETE"', 'summary)\n    else:\n        pine("DELETE"'),
        ],
        "sessions.destroy",
        "sigkill",
    ),
    Bug(
        "service-resumes-only-queued",
        "service",
        "hang",
        "After a crash it resumes only queued jobs, so a running job never ends.",
        [("WHERE NOT cleaned_up", "WHERE state = 'queued'")],
        "agent.run",
        "sigkill",
    ),
]
