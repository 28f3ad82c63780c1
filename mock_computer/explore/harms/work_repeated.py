import re
from collections import Counter
from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm, quoted, times
from mock_computer.explore.record import Record
from mock_computer.history.entries import CommandEntry, WorkEntry

_WITH_A_DIGIT = re.compile(r"\w*\d\w*")
_END_A_SANDBOX = ("lose_sandbox", "fail_sandbox", "reject_tokens", "expire_lease")


class WorkRepeated(Harm):
    name = "work-repeated"
    explained_by = ("blind-run-retry",)

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        yield from self._runs(record, clean)
        yield from self._steers(record, clean)
        yield from self._commands(record, clean)

    def may_follow(self, error: Damage, record: Record, clean: Baseline) -> bool:
        """The audit takes any next run for a retry, even one that is other work."""
        lost, following = error.requests
        sent = sum(run.content == lost.content for run in record.requests("agent.run"))
        return following.content == lost.content and sent > clean.times_sent(lost)

    def _runs(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        first, second = clean.both(_outlines)
        most_alike = max(clean.both(_most_of_one_goal))
        for work in record.works:
            same = [w for w in record.works if w.goal == work.goal]
            alike = [w for w in record.works if _outline(w) == _outline(work)]
            # A goal may be made anew for each attempt, with another id or time in it.
            usual = max(first[_outline(work)], second[_outline(work)])
            for works, allowed in ((alike, usual), (same, most_alike)):
                wanted = [w for w in works[:-1] if _stands(record, w, works[-1])] + works[-1:]
                if allowed and len(wanted) > allowed:
                    yield self.damage(
                        "agent.run",
                        f"The agent did {quoted(work.goal)} {times(len(wanted))}.",
                        "Resend a `run` under the same `Idempotency-Key`."
                        if work.session.generation == 2
                        else "Read the turns before you resend a `run`, and resend only if that "
                        "read succeeded and shows no new turn.",
                        (run for repeated in wanted for run in record.run_of(repeated)),
                    )
                    return

    def _steers(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        usual = max(1, *clean.both(_most_of_one_steer))
        for work in record.works:
            for text, count in _steers_of(work).items():
                if count > usual:
                    sent = work.session.requests_by_operation.get("agent.steer", ())
                    yield self.damage(
                        "agent.steer",
                        f"The agent was told {quoted(text)} {times(count)}.",
                        "A steer has no key. Look for its `input` event before you resend it.",
                        (request for request in sent if request.took_effect),
                    )

    def _commands(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        usual = clean.both(_command_counts)
        for session in record.sessions:
            runs: dict[int | None, list[CommandEntry]] = {}
            for command in session.commands:
                if command.exit_code == 0 and not command.killed:
                    runs.setdefault(command.request.command, []).append(command)
            for text, repeats in runs.items():
                allowed = max(usual[0][text], usual[1][text]) or max(usual[0].values(), default=1)
                if len(repeats) > allowed and (path := _spoiled_file(repeats, clean)):
                    yield self.damage(
                        "exec",
                        f"A command ran {times(len(repeats))}, and that changed {quoted(path)}.",
                        "A command whose stream broke may have run. Make it safe to repeat, or "
                        "look at its effect first.",
                        (command.request for command in repeats),
                    )


def _stands(record: Record, work: WorkEntry, repeat: WorkEntry) -> bool:
    """Whether it was still good when the repeat began."""
    is_gone = any(
        incident.kind in _END_A_SANDBOX
        and incident.sandbox_id == work.session.sandbox.id
        and incident.moment < repeat.began
        for incident in record.history.incidents
    )
    return record.reason_of(work) in (None, "completed") and not is_gone


def _outline(work: WorkEntry) -> str:
    return _WITH_A_DIGIT.sub("*", work.goal)


def _outlines(record: Record) -> Counter[str]:
    return Counter(map(_outline, record.works))


def _most_of_one_goal(record: Record) -> int:
    return max(Counter(work.goal for work in record.works).values(), default=0)


def _steers_of(work: WorkEntry) -> Counter[str]:
    return Counter(message["text"] for message in work.inputs if message["kind"] == "steer")


def _most_of_one_steer(record: Record) -> int:
    return max((count for work in record.works for count in _steers_of(work).values()), default=0)


def _command_counts(record: Record) -> Counter[int | None]:
    return Counter(command.request.command for command in record.commands)


def _file_states(record: Record) -> dict[str, set[tuple[int, str]]]:
    states: dict[str, set[tuple[int, str]]] = {}
    for command in record.commands:
        for path, state in command.changed_files.items():
            states.setdefault(path, set()).add(state)
    return states


def _spoiled_file(repeats: list[CommandEntry], clean: Baseline) -> str | None:
    """One that the repeat left as no clean run ever had it. Content that varies goes by size."""
    first, second = clean.both(_file_states)
    for path, (size, digest) in repeats[-1].changed_files.items():
        one, other = first.get(path), second.get(path)
        if one and other:
            sizes = [{size for size, _ in states} for states in (one, other)]
            # Two clean runs in one second agree on a time stamp, so the size must differ too.
            if sizes[0] == sizes[1] and size not in sizes[0]:
                return path
            if one == other and (size, digest) not in one and _went_through(repeats, path, one):
                return path
    return None


def _went_through(repeats: list[CommandEntry], path: str, usual: set[tuple[int, str]]) -> bool:
    """An earlier try left the usual content, so the content doesn't depend on the time."""
    return any(command.changed_files.get(path) in usual for command in repeats[:-1])
