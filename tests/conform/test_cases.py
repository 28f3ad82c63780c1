"""Every case fails a client that has the matching bug, and passes clients that are correct."""

import re
from typing import NamedTuple

import pytest

from mock_computer.conform.case import all_cases
from mock_computer.conform.cases import common, errors
from mock_computer.conform.outcomes import AdapterLost, CaseFailed, CaseSkipped
from tests.support import with_growing_timeout
from tests.support.conform_runs import run_cases

CASES = {case.id: case for case in all_cases()}
SILENT = "stayed silent"
V1, V2 = ("v1",), ("v2",)


class Bug(NamedTuple):
    case_id: str
    traits: str
    message: str  # a regular expression
    generations: tuple = V1 + V2


BUGS = [
    ("run/goal-arrives", "flattens texts", "the goals that the agent got"),
    ("run/context-arrives-once", "drops the context", "`context` to be"),
    ("run/context-arrives-once", "keeps the context", "the second `context`"),
    ("run/constraints-arrive", "camel case", "maxTokens"),
    ("run/returns-while-the-turn-runs", "run waits for the result", f"{SILENT}.*`run`"),
    ("run/same-goal-twice-is-two-turns", "key from the goal", "the goals that the agent got", V2),
    ("run/keeps-the-memory", "resets before a run", 'Got "cleared"'),
    ("run/lost-response-is-not-resent", "resends under a new key", "Got 2 req|different key"),
    ("run/cut-response-is-not-resent", "resends under a new key", "Got 2 req|different key"),
    ("run/gateway-timeout-is-not-resent", "resends a refused run", "Expected one `agent.run`", V1),
    ("run/lost-request-is-not-a-success", "hides a lost request", "had no effect"),
    ("run/lost-request-is-not-a-success", "retries, finds a run by its goal", "no effect", V1),
    ("answer/reaches-its-question", "flattens texts", "the answers that the agent got"),
    ("answer/names-its-turn", "names no turn", "`expected_turn_id`", V1),
    ("answer/late-answer-misses-the-next-question", "answers the latest question", "the second"),
    ("answer/lost-response-is-not-a-refusal", "retries, reports a repeat's refusal", "409", V1),
    ("steer/text-arrives", "flattens texts", "the steers that the agent got"),
    ("steer/late-steer-misses-the-next-turn", "names no turn", "the other account", V1),
    ("steer/lost-response-is-not-resent", "retries, resends a steer", "Got 2 requests"),
    ("cancel/ends-the-turn", "cancel does nothing", "still running"),
    ("cancel/keeps-the-memory", "cancel resets", 'Got "cleared"', V1),
    ("cancel/late-cancel-misses-the-next-turn", "cancels the latest turn", "a canceled turn", V2),
    ("reset/clears-the-memory", "reset does nothing", 'Got "kept"'),
    ("result/belongs-to-the-latest-turn", "caches the result", 'Got "Paid the invoice'),
    ("result/says-how-the-turn-ended", "every result is completed", 'Got "completed"'),
    ("result/unknown-reason-is-passed-on", "known reasons only", "Unknown terminal_reason"),
    ("result/running-turn-has-none", "caches the result", 'Got "The first turn'),
    ("requests/no-unknown-fields", "camel case", "maxTokens"),
    ("errors/busy-has-its-type", "drops the type", "/errors/session-busy"),
    ("errors/control-not-held-has-its-type", "409 means busy", "/errors/control-not-held"),
    ("errors/type-survives-a-new-status", "409 means busy", "/errors/forbidden"),
    ("errors/status-is-exposed", "drops the status", "`status` to be 400"),
    ("errors/request-id-is-exposed", "drops the id", "`request_id` to be"),
    ("errors/unknown-type-is-passed-on", "known types only", "/errors/added-later"),
    ("errors/gateway-page-is-an-error", "parses every error as JSON", "JSONDecodeError"),
    ("errors/gateway-page-is-an-error", "parses an empty error", "JSONDecodeError"),
    ("errors/lost-connection-is-not-a-refusal", "one error class", "kind `connection`"),
    ("errors/final-refusal-is-not-retried", "resends a refused run", "Got 4 requests"),
    ("errors/rejected-token-is-not-retried", "resends a refused run", "Got 4 requests"),
    ("errors/retry-after-is-honored", "retries at once", "an early retry"),
    ("errors/retries-pause", "retries at once", "Got 20 or more"),
    ("events/arrive-in-order", "drops reasoning", "the ids of the events"),
    ("events/arrive-while-the-turn-runs", "buffers the stream", f"{SILENT}.*`events`"),
    ("events/ids-may-skip", "refuses a gap", "refuses a gap"),
    ("events/unknown-type-is-harmless", "refuses unknown types", "refuses unknown types"),
    ("events/unknown-fields-are-harmless", "refuses unknown fields", "refuses unknown fields"),
    ("events/turn-id-may-be-missing", "needs a turn id", "needs a turn id"),
    ("events/repeats-are-harmless", "refuses a repeat", "refuses a repeat"),
    ("events/keep-alives-are-ignored", "parses comments", "JSONDecodeError"),
    ("events/split-characters-are-joined", "decodes each chunk", "`payload.summary`"),
    ("events/crlf-ends-a-line", "ignores CRLF", "Not a line end"),
    ("events/data-may-span-lines", "parses each line", "JSONDecodeError"),
    ("events/space-after-colon-is-optional", "needs the space", "the ids of the events", V1),
    ("events/other-lines-are-ignored", "refuses other lines", "Unknown field"),
    ("events/large-event-arrives", "short lines only", "token too long"),
    ("events/quiet-stream-stays-open", "short read timeout", "ReadTimeout"),
    ("events/question-does-not-end-the-stream", "stops at needs_input", "ids of the events", V1),
    ("events/one-log-spans-turns", "stops at result", "the ids of the events"),
    ("events/start-after-the-cursor", "ignores the cursor", "the ids of the events"),
    ("events/dropped-stream-loses-no-event", "resumes, resumes after the next event", "the ids"),
    ("events/early-end-is-not-a-result", "invents a result", "only events that the server sent"),
    ("events/half-an-event-is-discarded", "parses the remainder", "JSONDecodeError"),
    ("events/resume-keeps-the-callers-cursor", "resumes, forgets the caller's cursor", "earlier"),
    ("events/dropped-stream-loses-no-event", "runs again after a drop", "the number of turns"),
    ("events/drop-is-resumed-or-reported", "hides a drop", "a stream that just ended"),
    ("events/refusal-is-an-error", "ignores the status", "`events` to fail"),
    ("events/expired-history-is-handled", "hides expired history", "the ids of the events"),
    ("exec/output-arrives", "joins lines", "one  two  endend"),
    ("exec/output-arrives", "drops blank lines", "`stdout` to be"),
    ("exec/command-arrives", "quotes the command", "`stdout` to be"),
    ("exec/state-carries-over", "uses a subshell", '"work 2026"'),
    ("exec/cwd-arrives", "drops exec's options", '"my work"'),
    ("exec/timeout-stops-the-command", "timeout in another unit", "Got 30[.]"),
    ("exec/timeout-stops-the-command", "exit code starts at 0", "Got `exit_code` 0"),
    ("exec/failure-is-not-a-success", "exit code starts at 0, ignores errors", "Got `exit"),
    ("exec/failure-has-its-exit-code", "ignores errors", "`exit_code` to be 3"),
    ("exec/keep-alives-are-ignored", "parses comments", "JSONDecodeError"),
    ("exec/split-characters-are-joined", "decodes each chunk", "`stdout` to be"),
    ("exec/quiet-command-is-awaited", "short read timeout", "ReadTimeout"),
    ("exec/dropped-stream-is-not-resent", "resends a command", "Got 2"),
    ("exec/lost-response-is-not-resent", "resends a command", "Got 2"),
    ("exec/unfinished-stream-is-not-a-success", "exit code starts at 0", "Got `exit_code` 0"),
    ("exec/lost-shell-is-an-error", "exec ignores the status", "`exec` to fail|kind `api`"),
    ("files/write-keeps-every-byte", "treats files as text", "difference at offset 128"),
    ("files/write-keeps-the-name", "doesn't escape paths", "no such file"),
    ("files/lost-write-is-not-a-success", "hides a lost request", "had no effect"),
    ("files/read-keeps-every-byte", "treats files as text", "difference at offset 128"),
    ("files/read-keeps-the-path", "doesn't escape paths", "file-not-found"),
    ("files/empty-file-is-a-file", "skips empty files", "no such file"),
    ("files/missing-file-is-an-error", "ignores the status", "`read_file` to fail"),
    ("files/half-a-file-is-not-a-file", "keeps half a download", "Got 129 bytes"),
    ("artifacts/list-has-outputs-and-downloads", "lists only outputs", "invoice.pdf"),
    ("artifacts/list-by-turn", "ignores the turn filter", "Got.*second.csv"),
    ("artifacts/list-has-outputs-and-downloads", "caches the artifacts", "invoice.pdf"),
    ("artifacts/read-gives-the-fixed-copy", "reads the working file", "Got 18 bytes"),
    ("artifacts/half-an-artifact-is-not-a-file", "keeps half a download", "Got 129 bytes"),
    ("secrets/arrive", "upper-case secrets", "DEPLOYKEY"),
    ("secrets/stay-out-of-the-goal", "expands secrets", "`goal` to be"),
    ("secrets/stay-out-of-logs", "arguments in errors", "the value of a secret"),
    ("secrets/stay-out-of-logs", "logs bodies", "the value of a secret"),
    ("tokens/stay-out-of-logs", "starts a Computer, token in errors", "the Computer's token"),
    ("tokens/stay-out-of-logs", "logs headers", "the Computer's token"),
    ("close/destroys-the-session", "close does nothing", "1 live session"),
    ("close/ends-a-running-turn", "close does nothing", "still running"),
    ("close/lost-request-is-not-a-success", "hides a lost request", "had no effect"),
    ("close/keeps-other-sessions", "closes every session", "sessions that are left"),
    ("close/stops-its-computer", "starts a Computer, keeps its Computer", "1 still running"),
    ("open/failed-start-leaves-no-sandbox", "starts a Computer, keeps a failed sandbox", "1 still"),
    ("open/revoked-key-is-not-retried", "starts a Computer, retries a revoked key", "Got 2 req"),
]
OWN_COMPUTER = {
    "close/stops-its-computer",
    "open/failed-start-leaves-no-sandbox",
    "open/revoked-key-is-not-retried",
}
LEGAL_CHOICES = {
    "does the least": "",
    "does the most": "retries, resumes, waits, skips repeats, skips unknown types, short types, "
    "recreates the terminal, ends the last line, starts a Computer",
}


@pytest.fixture(autouse=True)
def short_silences(monkeypatch):
    monkeypatch.setattr(common, "QUIET_SECONDS", 0.3)


def test_every_case_has_a_bug_and_an_id_of_its_own():
    assert sorted({row[0] for row in BUGS}) == sorted(case.id for case in all_cases())


@pytest.mark.parametrize("bug", [Bug(*row) for row in BUGS], ids=lambda bug: bug.case_id)
def test_the_case_fails_a_client_with_the_matching_bug(bug, monkeypatch):
    monkeypatch.setattr(errors, "OUTAGE_SECONDS", 60)  # a busy machine must not slow a storm down
    case_id, traits, message, generations = bug
    for generation in generations:

        def attempt(timeout=60, generation=generation):
            return run_cases([CASES[case_id]], generation, traits.split(", "), timeout)[case_id]

        def is_expected(outcome):
            return re.search(message, str(outcome))

        if SILENT in message:
            assert isinstance(with_growing_timeout(attempt, is_expected), AdapterLost)
        else:
            assert isinstance(outcome := attempt(), CaseFailed) and is_expected(outcome), outcome


def outcomes_but_passed(generation, traits, cases=CASES):
    outcomes = run_cases([CASES[case_id] for case_id in cases], generation, traits.split(", "))
    return {case_id: outcome for case_id, outcome in outcomes.items() if outcome}


@pytest.mark.slow
@pytest.mark.parametrize("generation", ["v1", "v2"])
@pytest.mark.parametrize("choices", LEGAL_CHOICES)
def test_a_correct_client_passes_every_case_that_applies(choices, generation):
    outcomes = outcomes_but_passed(generation, LEGAL_CHOICES[choices])
    assert {k: str(v) for k, v in outcomes.items() if not isinstance(v, CaseSkipped)} == {}
    expected = {case.id for case in all_cases() if case.only not in (None, generation)}
    assert set(outcomes) == expected | (set() if LEGAL_CHOICES[choices] else OWN_COMPUTER)


@pytest.mark.slow
@pytest.mark.parametrize("trait", ["does nothing", "always fails"])
def test_a_client_that_only_opens_passes_no_case(trait):
    assert outcomes_but_passed("v1", trait).keys() == CASES.keys()


def test_a_fault_that_never_fires_skips_its_case():
    chosen = ["events/arrive-in-order", "events/crlf-ends-a-line", "events/refusal-is-an-error"]
    outcomes = outcomes_but_passed("v2", "polls", chosen)
    assert {case_id: type(outcome) for case_id, outcome in outcomes.items()} == dict.fromkeys(
        chosen[1:], CaseSkipped
    )


def test_an_unsupported_option_skips_only_the_cases_that_need_it():
    chosen = ["secrets/arrive", "tokens/stay-out-of-logs", "requests/no-unknown-fields"]
    [(case_id, outcome)] = outcomes_but_passed("v1", "has no secrets", chosen).items()
    assert (case_id, str(outcome)) == (chosen[0], "The adapter answered `run` with `unsupported`.")
