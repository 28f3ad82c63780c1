"""When a command's output excuses it, when it doesn't, and when it can't be seen."""

import shlex
import sqlite3
import sys
from contextlib import closing

import pytest

from mock_computer.explore.judging.comparison import UsualOutput
from mock_computer.explore.running.output import Output
from tests.support.commands import client
from tests.support.recording import judged
from tests.support.wire import needs

pytestmark = needs("curl")
LOST = "agent.run#1:lose_request"
RETRY = 'again() { "$@" || { echo retrying in 0.$RANDOM s; "$@"; }; }; '


def sql(statement):
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    python = shlex.join([sys.executable, "-S", "-c", program])
    return f'{python} $MOCK_COMPUTER_SCRATCH/state.db "{statement}"'


def harms(judgement):
    return [finding.name for finding in judgement.findings]


@pytest.mark.parametrize(
    "files",
    [sql("CREATE TABLE jobs (id)"), "printf '\\0same' >$MOCK_COMPUTER_SCRATCH/cache.bin"],
    ids=["database", "binary file"],
)
def test_a_file_that_says_nothing_new_hides_nothing(files):
    assert harms(judged(client(f"{files}; create; run; echo paid"), LOST)) == ["false-success"]


def test_a_row_of_a_database_is_an_excuse_and_is_quoted():
    insert = sql(
        "CREATE TABLE jobs (at, state); INSERT INTO jobs VALUES ($RANDOM$RANDOM, '$state')"
    )
    judgement = judged(client(f"create; run && state=done || state=failed; {insert}"), LOST)
    assert (judgement.outcome, "state=failed" in judgement.reason) == ("excused", True)


def test_a_binary_file_that_varies_is_named_and_the_rest_still_counts():
    noise = "printf '\\0%s' $RANDOM$RANDOM >$MOCK_COMPUTER_SCRATCH/cache.bin; create; "
    silent = judged(client(noise + "run; true"), LOST)
    assert (silent.outcome, "cache.bin is a binary file" in silent.reason) == ("unjudged", True)
    assert judged(client(noise + "run || echo Not paid"), LOST).outcome == "excused"


def test_a_line_that_a_recovery_prints_too_is_no_excuse():
    command = client(RETRY + "again create; run || echo retrying in 0.$RANDOM s; echo paid")
    assert judged(command, LOST).outcome == "excused"
    recovered = ["sessions.create#1:lose_request"]
    assert harms(judged(command, LOST, after=recovered)) == ["false-success"]


def test_a_client_that_only_believes_that_it_failed_has_not_recovered():
    command = client("create; run || echo It failed")
    assert judged(command, LOST, after=["agent.run#1:lose_response"]).outcome == "excused"


@pytest.mark.parametrize(
    ("ending", "found"), [("&& echo paid", []), ("; echo paid", ["false-success"])]
)
def test_stderr_excuses_only_a_run_that_does_not_claim_its_usual_success(ending, found):
    command = client(f"exec 2>&3; create; run {ending}; true")
    command[-1] = "exec 3>&2\n" + command[-1]
    judgement = judged(command, LOST)
    assert (harms(judgement), judgement.outcome == "excused") == (found, not found)


def test_a_quote_has_no_secret():
    command = client("""create; run Hi "$SECRET"; finish; run || echo No: correct-horse-1""")
    reason = judged(command, "agent.run#2:lose_request").reason
    assert ("No: " in reason, "correct-horse" in reason) == (True, False)


def test_giving_up_is_explained_by_the_last_error_and_the_audit():
    command = client("""create; run
        events >/dev/null || { finish; echo "KeyError at 12:00:01: 7"; exit 3; }""")
    judgement = judged(command, "agent.events#1:drop_stream@2")
    assert judgement.reason.startswith(
        'The command exited with 3: "KeyError at *: 7"\nAudit warning'
    )
    assert "resume-without-cursor" in judgement.reason


def output(*lines):
    return Output({"stdout": list(lines)})


@pytest.mark.parametrize(
    ("first", "second", "now", "new"),
    [
        (["took 12 ticks"], ["took 15 ticks"], ["took 99 ticks"], []),
        (["a", "b"], ["b", "a"], ["b", "a", "c"], ["c"]),
        (["poll 1"], ["poll 1", "poll 2"], ["poll 1", "poll 2", "poll 3", "no"], ["no"]),
        (["done: Paid"], ["done: Paid"], ["done: None", "failed: None"], ["failed: None"]),
        (["0 failed"], ["0 failed"], ["1 failed"], ["1 failed"]),
        (["x+y/z"], ["p/q"], ["r=s", "The job failed"], ["The job failed"]),
    ],
)
def test_what_varies_by_itself_is_not_new(first, second, now, new):
    difference = UsualOutput(output(*first), output(*second)).difference(output(*now))
    assert [line.text for line in difference.new_lines] == new


def test_rows_that_are_still_in_the_write_ahead_log_are_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript(
            """PRAGMA journal_mode = WAL; CREATE TABLE "a ""b" (n, data);
            INSERT INTO "a ""b" VALUES (1, x'ff')"""
        )
        (read := Output()).add_files(tmp_path, [])
    assert (read.parts, read.unreadable) == ({"a.db": ['a "b: n=1, data=\ufffd']}, [])


def test_a_text_file_that_is_named_like_a_databases_journal_is_read(tmp_path):
    (tmp_path / "job-journal").write_text("failed")
    (read := Output()).add_files(tmp_path, [])
    assert read.parts == {"job-journal": ["failed"]}
