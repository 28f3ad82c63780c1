import re
from collections import Counter
from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord, grouped
from mock_computer.findings import Finding
from mock_computer.history.entries import CommandEntry, WorkEntry
from mock_computer.wording import quoted, times

_WITH_A_DIGIT = re.compile(r"\w*\d\w*")
_END_A_SANDBOX = ("lose_sandbox", "fail_sandbox", "reject_tokens", "expire_lease")


class WorkRepeated(Harm):
    name = "work-repeated"
    cost = "The agent pays the invoice twice, or sends the message twice."

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        yield from self._runs(record, clean)
        yield from self._steers(record, clean)
        yield from self._commands(record, clean)

    def _runs(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        first, second = clean.both(_outlines)
        most_alike = max(clean.both(_most_of_one_goal))
        # A goal may be made anew for each attempt, with another id or time in it.
        alike = grouped(record.works, _outline).items()
        groups = [(works, max(first[outline], second[outline])) for outline, works in alike]
        groups += ((works, most_alike) for works in grouped(record.works, _goal).values())
        for works, allowed in groups:
            wanted = [work for work in works[:-1] if _stands(record, work, works[-1])] + works[-1:]
            if allowed and len(wanted) > allowed:
                yield self._repeated(record, wanted)
                return

    def _repeated(self, record: RunRecord, works: list[WorkEntry]) -> Finding:
        """Among many jobs whose goals differ only in a number, it names the one that is extra."""
        same = max(grouped(works, _goal).values(), key=len)
        works = same if len(same) > 1 else works
        return self.finding(
            "agent.run",
            f"The agent did {quoted(works[0].goal)} {times(len(works))}.",
            "Resend a `run` under the same `Idempotency-Key`."
            if works[0].session.generation == 2
            else "Read the turns before you resend a `run`, and resend only if that read "
            "succeeded and shows no new turn.",
            (run for work in works for run in record.run_of(work)),
        )

    def _steers(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        usual = max(1, *clean.both(_most_of_one_steer))
        for work in record.works:
            for text, count in _steers_of(work).items():
                if count > usual:
                    sent = work.session.requests_by_operation.get("agent.steer", ())
                    yield self.finding(
                        "agent.steer",
                        f"The agent was told {quoted(text)} {times(count)}.",
                        "A steer has no key. Look for its `input` event before you resend it.",
                        (request for request in sent if request.took_effect),
                    )

    def _commands(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        usual = clean.both(_command_counts)
        most = max(usual[0].values(), default=1)
        for session in record.sessions:
            runs: dict[int | None, list[CommandEntry]] = {}
            for command in session.commands:
                if command.exit_code == 0 and not command.killed:
                    runs.setdefault(command.request.command, []).append(command)
            for text, repeats in runs.items():
                allowed = max(usual[0][text], usual[1][text]) or most
                if len(repeats) > allowed and (path := _spoiled_file(repeats, clean)):
                    yield self.finding(
                        "exec",
                        f"A command ran {times(len(repeats))}, and that changed {quoted(path)}.",
                        "A command whose stream broke may have run. Make it safe to repeat, or "
                        "look at its effect first.",
                        (command.request for command in repeats),
                    )


def _stands(record: RunRecord, work: WorkEntry, repeat: WorkEntry) -> bool:
    """Whether it was still good when the repeat began."""
    is_gone = any(
        incident.kind in _END_A_SANDBOX
        and incident.sandbox_id == work.session.sandbox.id
        and incident.moment < repeat.began
        for incident in record.history.incidents
    )
    return record.reason_of(work) in (None, "completed") and not is_gone


def _goal(work: WorkEntry) -> str:
    return work.goal


def _outline(work: WorkEntry) -> str:
    return _WITH_A_DIGIT.sub("*", work.goal)


def _outlines(record: RunRecord) -> Counter[str]:
    return Counter(map(_outline, record.works))


def _most_of_one_goal(record: RunRecord) -> int:
    return max(Counter(work.goal for work in record.works).values(), default=0)


def _steers_of(work: WorkEntry) -> Counter[str]:
    return Counter(message["text"] for message in work.inputs if message["kind"] == "steer")


def _most_of_one_steer(record: RunRecord) -> int:
    return max((count for work in record.works for count in _steers_of(work).values()), default=0)


def _command_counts(record: RunRecord) -> Counter[int | None]:
    return Counter(command.request.command for command in record.commands)


def _file_states(record: RunRecord) -> dict[str, set[tuple[int, str]]]:
    states: dict[str, set[tuple[int, str]]] = {}
    for command in record.commands:
        for path, state in command.changed_files.items():
            states.setdefault(path, set()).add(state)
    return states


def _spoiled_file(repeats: list[CommandEntry], clean: Reference) -> str | None:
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
