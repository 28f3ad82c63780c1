"""How much time confinement adds to a command."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from benchmarks.clients import Client
from benchmarks.method import SHORT_ROUNDS, Row, in_turns, milliseconds_each, new_session
from benchmarks.servers import OURS, Contender, started
from benchmarks.speed import exec_true

ALLOWED_MILLISECONDS = 1
COMMANDS_PER_ROUND = 20


def confinement(builds: Sequence[Contender]) -> Iterator[Row]:
    """Compares with `--unconfined`, and with a release from before confinement if one is given."""
    unconfined = replace(OURS.with_flags("--unconfined"), name="`--unconfined`")
    with ExitStack() as stack:
        trials = {}
        for build in (*builds, unconfined):
            client = stack.enter_context(Client(stack.enter_context(started(build)).port))
            new_session(client)
            command = partial(exec_true, client)
            trials[build.name] = partial(milliseconds_each, command, COMMANDS_PER_ROUND)
        took = in_turns(trials, SHORT_ROUNDS)
    ours = took.pop(OURS.name)
    for name, theirs in took.items():
        against = f"{name} plus {ALLOWED_MILLISECONDS} ms"
        yield Row(
            "A confined `true`", "ms", ours, against, theirs + ALLOWED_MILLISECONDS, at_most=1
        )
