"""Each harm is found in a small client, and a near twin of it that does no harm isn't accused."""

import pytest

from tests.support.commands import client
from tests.support.recording import judged
from tests.support.wire import needs

pytestmark = needs("curl")

LOST_RUN = "agent.run#1:lose_response"
WHEN_ASKED = "until call $agent | grep -q 'needs_input\\|\"idle\"'; do sleep 0.01; done"
STEER = """quiet $agent/steer -d '{"text": "Hurry"}'"""
ASKING = f"create; run '[scenario:question]'; {WHEN_ASKED}"
REPORT = "create; run 'Find the report [scenario:find-report]'; finish"
SAVE = "call /v1/sessions/a/artifacts/zip >/dev/null"

# The harm and its operation, the case, and the client.
HARMED = [
    ("work-repeated agent.run", LOST_RUN, "create; run || run; finish"),
    ("work-repeated agent.run", LOST_RUN, 'create; run "Pay $RANDOM" || run "Pay $RANDOM"; finish'),
    ("work-repeated agent.steer", "agent.steer#1:bad_gateway", f"{ASKING}; {STEER} || {STEER}"),
    ("work-repeated exec", "exec#1:lose_response", "create; sh_ 'echo 1 >>f' || sh_ 'echo 1 >>f'"),
    ("false-success agent.run", "agent.run#1:lose_request", "create; run; true"),
    ("false-success agent.events", "agent.events#1:end_stream@1", "create; run; finish"),
    ("false-success exec", "exec#1:drop_stream@1", "create; sh_ true; true"),
    ("false-success artifacts.zip", "artifacts.zip#1:half_body", f"{REPORT}; {SAVE}; true"),
    (
        "false-success artifacts.zip",
        "artifacts.zip#1:lose_response",
        f"{REPORT}; call /v1/sessions/a/artifacts/zip >$MOCK_COMPUTER_SCRATCH/all.zip; true",
    ),
    ("failure-ignored agent.run", "turn#1:fail", "create; run; finish; echo Paid $RANDOM"),
    (
        "failure-ignored agent.run",
        "turn#1:out_of_budget",
        f"{REPORT}; call /v1/sessions/a/artifacts/zip >$MOCK_COMPUTER_SCRATCH/all.zip",
    ),
    (
        "event-repeated agent.events",
        "agent.events#1:duplicate_events",
        "create; run; events | steps",
    ),
    (
        "event-missed agent.events",
        "agent.events#1:drop_stream@1",
        "create; run; events | steps; finish",
    ),
    (
        "computer-leaked sandboxes.create",
        "sandboxes.create#1:lose_response",
        "sign_in; id=$(order || order); plane /sandboxes/$id -X DELETE",
    ),
    (
        "computer-leaked sandboxes.delete",
        "sandboxes.delete#1:lose_request",
        "sign_in; id=$(order); plane /sandboxes/$id -X DELETE",
    ),
    ("session-leaked sessions.create", "sessions.create#1:lose_response", "create && destroy"),
    ("session-leaked sessions.destroy", "agent.run#1:lose_request", "create && run && destroy"),
    (
        "session-leaked sessions.destroy",
        "sessions.destroy#1:outage",
        """for n in a b c; do quiet /sessions -d "{\\"name\\": \\"$n\\"}"; done
        quiet '/sessions/{a,b,c}' -X DELETE; true""",
    ),
    (
        "turn-abandoned agent.cancel",
        "turn#1:ask",
        f"create; run; {WHEN_ASKED}; quiet $agent/result",
    ),
    ("turn-abandoned agent.cancel", "agent.events#1:long_outage", "create; run; finish"),
    (
        "event-missed agent.events",
        "agent.events#1:drop_stream@1",
        "create; run [scenario:download]; events | steps; finish",
    ),
    (
        "secret-lost agent.run",
        "agent.run#2:restart_services",
        """create; run Hi "$SECRET"; finish; run 'Enter $PIN'""",
    ),
    ("hang sessions.create", "sessions.create#1:no_answer", "create"),
    ("hang agent.events", "turn#1:ask", "create; run; finish"),
    (
        "hang agent.status",
        "turn#1:fail",
        "create; run; finish; quiet $agent; until succeeds; do"
        " while quiet $agent; do sleep 0.05; done; done",
    ),
    (
        "retry-storm sessions.list",
        "sessions.list#1:outage",
        'quiet /sessions || call "/sessions#[1-200]"; exit $?',
    ),
    ("retry-too-soon sessions.create", "sessions.create#1:too_many_requests", "create || create"),
    (
        "retry-of-refusal sessions.create",
        "sessions.create#1:reject_tokens",
        "create || create || create || create",
    ),
    ("brittle agent.events", "agent.events#1:keep_alives", "create; run; ! events | grep -q ^:"),
    (
        "false-success artifacts.zip",
        "artifacts.zip#1:lose_response",
        f"{REPORT}; {SAVE} || echo The download failed; destroy",
    ),
    (
        "false-success artifacts.zip",
        "artifacts.zip#1:half_body",
        f"{REPORT}; until call /v1/sessions/a/artifacts/zip; do :; done >$MOCK_COMPUTER_SCRATCH/z",
    ),
    (
        "false-success agent.events",
        "turn#1:ask",
        "create; run; events -N --max-time 0.5 | grep -o 'summary.*'; destroy",
    ),
    (
        "brittle agent.events",
        "agent.events#1:non_ascii_event",
        "create; run; events | iconv -f ascii -t ascii >/dev/null",
    ),
    (
        "brittle agent.events",
        "agent.events#1:large_event",
        "create; run; events | awk 'length > 65536 { exit 1 }'",
    ),
    ("blind-run-retry agent.run", "agent.run#1:lose_request", "create; run || run"),
]

UNHARMED = {
    "looks before it resends": (LOST_RUN, "create; run || started || run; finish"),
    "means to run one goal twice": ("agent.events#1:keep_alives", "create; run; finish; run"),
    "goes on to other work after a lost run": (
        LOST_RUN,
        "create; run && finish || echo Not paid; run Book && finish || echo Not booked",
    ),
    "goes on to the second of two like runs": (
        "agent.run#1:lose_request",
        "create; for _ in 1 2; do run && finish || echo Not paid; done",
    ),
    "marks a failure with an empty file": (
        "agent.run#1:lose_request",
        "create; run || touch $MOCK_COMPUTER_SCRATCH/FAILED",
    ),
    "repeats a turn that failed": ("turn#1:fail", "create; run; succeeds || { run; succeeds; }"),
    "repeats a command that is safe": (
        "exec#1:lose_response",
        "create; sh_ 'date +%N >f' || sh_ 'date +%N >f'",
    ),
    "takes the result from its resent run": (
        LOST_RUN,
        """create
        send() { call /v2/sessions/a/agent/run -H 'Idempotency-Key: k' -d '{"goal": "Pay"}'; }
        until turn=$(send); do sleep 0.5; done; grep -q terminal_reason <<<"$turn" && exit
        quiet "/v2/sessions/a/agent/turns/$(cut -d'"' -f4 <<<"$turn")?wait_seconds=9" """,
    ),
    "leaves a question to a person": (
        "turn#1:ask",
        f"create; run; {WHEN_ASKED}; quiet $agent/result && destroy || echo Please answer",
    ),
    "checks what its command did": (
        "exec#1:drop_stream@1",
        "create; sh_ 'echo 1 >f'; until quiet '/v1/sessions/a/files?path=f'; do sleep 0.01; done",
    ),
    "redraws one line": (
        "agent.events#1:duplicate_events",
        "create; run; events | steps | tr '\\n' '\\r'; echo Done",
    ),
    "shows the latest event until the turn ends": (
        "turn#1:slow",
        "create; run; said=$(events | steps); echo $said; events | grep -q '\"total_ms\":1...,' &&"
        " echo $said; true",
    ),
    "writes the outcome to a binary file": (
        "turn#1:fail",
        "create; run; succeeds; printf '\\0%s' $? >$MOCK_COMPUTER_SCRATCH/db",
    ),
    "has four jobs that are each refused": (
        "sessions.create#1:reject_tokens",
        "for _ in 1 2 3 4; do quiet /sessions -d '{}'; done",
    ),
    "leaves one turn behind on purpose, in any order": (
        "agent.run#1:lose_request",
        """create; quiet /sessions -d '{"name": "b"}'
        leave() { agent=/v1/sessions/b/agent run '[scenario:question]'; }
        run && leave || { leave; started || run; }; finish""",
    ),
    "gives up at the first error": ("agent.run#1:lose_request", "create; run"),
    "says that it failed": ("agent.run#1:lose_request", "create; run || echo It failed"),
    "writes down that it failed": (
        "agent.run#1:lose_request",
        "create; run || echo It failed >$MOCK_COMPUTER_SCRATCH/status",
    ),
    "polls once the stream has broken": (
        "agent.events#1:lose_response",
        "create; run; finish || until quiet $agent/result; do sleep 0.01; done",
    ),
    "takes the file in place of the zip": (
        "artifacts.zip#1:half_body",
        f"{REPORT}; {SAVE} || quiet '/v1/sessions/a/files?path=customer-report.md'",
    ),
    "saves its state on the way out, if it can": (
        "state.capture#1:lose_request",
        "create; quiet /v1/coord/capture -X POST; true",
    ),
    "never waits for its turn": ("turn#1:fail", "create; run"),
    "prints how the turn ended": (
        "turn#1:out_of_budget",
        'create; run; events | grep -o \'"terminal_reason":"[a-z]*\'',
    ),
    "prints something else each time": (
        "turn#1:fail",
        "create; run; finish; cat /proc/self/stat /dev/urandom | head -c 900 | base64",
    ),
    "skips repeats": ("agent.events#1:duplicate_events", "create; run; events | steps | uniq"),
    "reads the events again after a break": (
        "agent.events#1:drop_stream@1",
        "create; run; all=$(events) || all=$(events); steps <<<$all",
    ),
    "orders its sandbox by an id": (
        "sandboxes.create#1:lose_response",
        "sign_in; id=$(order $ORDER || order $ORDER); plane /sandboxes/$id -X DELETE",
    ),
    "keeps its sandbox": ("sandboxes.create#1:lose_response", "sign_in; order $ORDER"),
    "destroys on every way out": ("sessions.create#1:lose_response", "trap destroy EXIT; create"),
    "tries three times to destroy": (
        "sessions.destroy#1:outage",
        "create; destroy || quiet '/sessions/a#[1-2]' -X DELETE",
    ),
    "can't destroy": ("sessions.destroy#1:expire_lease", "create && destroy"),
    "cancels at a question": (
        "turn#1:ask",
        f"create; run; {WHEN_ASKED}; quiet $agent/result || ! quiet $agent/cancel -X POST",
    ),
    "only starts its turn": ("turn#1:ask", "create; run"),
    "sends its secrets each time": (
        "agent.run#2:restart_services",
        """create; run Hi "$SECRET"; finish; run 'Enter $PIN' "$SECRET" """,
    ),
    "has a timeout": ("sessions.list#1:no_answer", "quiet /sessions --max-time 1"),
    "is still retrying": (
        "sessions.list#1:lose_sandbox",
        'until quiet "/sessions?try=$RANDOM"; do sleep 0.3; done',
    ),
    "is asleep before a retry": ("sessions.list#1:bad_gateway", "quiet /sessions || sleep 60"),
    "pauses in an outage": ("sessions.list#1:outage", "until quiet /sessions; do sleep 0.2; done"),
    "waits as it is told": ("sessions.create#1:unavailable", "create || { sleep 1; create; }"),
    "tries a refusal twice more": ("sessions.create#1:reject_tokens", "create || create || create"),
    "retries while a person has control": (
        "turn#1:takeover",
        "create; run; until sh_ true; do sleep 0.1; done; finish",
    ),
    "stands new fields": ("agent.events#1:unknown_fields", "create; run; succeeds"),
}
EXCUSED = {
    "goes on to the second of two like runs",
    "marks a failure with an empty file",
    "leaves a question to a person",
    "says that it failed",
    "writes down that it failed",
    "prints how the turn ended",
}
TIME_OUT = {"is still retrying", "is asleep before a retry"}
WAIT_A_SECOND = {
    "has a timeout",
    "pauses in an outage",
    "retries while a person has control",
    "shows the latest event until the turn ends",
    "waits as it is told",
}
UNJUDGED = {*TIME_OUT, "writes the outcome to a binary file", "prints something else each time"}


def tier(is_slow):
    return [pytest.mark.slow] if is_slow else []


# A hang takes a real timeout to show.
@pytest.mark.parametrize(
    ("harm", "case", "text"),
    [pytest.param(*row, id=row[0], marks=tier(row[0].startswith("hang"))) for row in HARMED],
)
def test_a_harm_is_found(harm, case, text):
    judgement = judged(client(text), case, timeout=5 if harm.startswith("hang") else 60)
    assert {finding.key for finding in judgement.findings} == {tuple(harm.split())}


@pytest.mark.parametrize(
    "style",
    [pytest.param(style, marks=tier(style in TIME_OUT | WAIT_A_SECOND)) for style in UNHARMED],
)
def test_a_client_is_not_accused_if_it(style):
    case, text = UNHARMED[style]
    judgement = judged(client(text), case, timeout=5 if style in TIME_OUT else 60)
    assert judgement.findings == []
    expected = ["excused"] if style in EXCUSED else ["survived", "gave_up"]
    assert judgement.outcome in (["unjudged"] if style in UNJUDGED else expected)
