"""The report on a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from mock_computer.explore.results import OUTCOMES, Exploration, Finding
from mock_computer.wording import WIDTH, counted, printable

_HEADING_WIDTH = 78


def lines(exploration: Exploration) -> Iterator[str]:
    previous = None
    for finding in exploration.findings:
        told = finding_lines(exploration, finding)
        # One mistake in a shared layer shows at every operation.
        kinds = [disturbance.kind for disturbance in finding.story.case.disturbances]
        gist = finding.harm, finding.story.fix, finding.story.case.project, kinds
        if gist == previous:
            told[1:-1] = ["  As above."]
        previous = gist
        yield from (*told, "")
    yield from map(printable, remarks(exploration))
    yield summary(exploration)


def finding_lines(exploration: Exploration, finding: Finding) -> list[str]:
    story = finding.story
    title = f"{finding.harm}  {finding.operation}{'  (allowed)' if finding.allowed else ''}"
    told = [
        f"{title}  {counted(len(finding.cases), 'case'):>{max(_HEADING_WIDTH - len(title), 0)}}"
    ]
    told += _wrapped("", story.message)
    told += (f"    {request}" for request in story.requests)
    if story.case.project:
        others = len({case.project for case in finding.cases}) - 1
        told += [f"  In      {story.case.project}{f', and {others} more' if others else ''}"]
    if story.explanation:
        told += [f"  Audit   {story.explanation}"]
    told += _wrapped("Fix     ", story.fix)
    return [*map(printable, told), f"  Replay  {exploration.replay_line(story.case)}"]


def remarks(exploration: Exploration) -> Iterator[str]:
    for reason, count in Counter(exploration.left_out.values()).items():
        families = Counter(c.family for c, why in exploration.left_out.items() if why == reason)
        listed = ", ".join(f"{number} {family}" for family, number in families.items())
        yield f"Left out {counted(count, 'case')}, since {reason}: {listed}."
    for harm, case in exploration.unconfirmed:
        yield f"Interrupted before {harm} was confirmed. Try: {exploration.replay_line(case)}"
    if unsteady := [result for result in exploration.cases if result.unsteady]:
        example = f"{unsteady[0].unsteady[0]} in {unsteady[0].case.id}"
        some = counted(len(unsteady), "unsteady case")
        yield f"In {some} a harm didn't come back when it ran again, such as {example}."
    if cut := [r for r in exploration.cases if r.was_cut_short and r.outcome == "gave_up"]:
        yield (
            f"The command had to be ended in {counted(len(cut), 'case')} without a finding, such "
            f"as {cut[0].case.id}."
        )
    if exploration.has_checked_nothing:
        yield "No case was reached, so nothing was checked."


def summary(exploration: Exploration) -> str:
    counts = exploration.counts
    shown = (name for name in OUTCOMES if counts[name] or name != "not_reached")
    outcomes = ", ".join(f"{counts[name]} {name.replace('_', ' ')}" for name in shown)
    allowed = sum(finding.allowed for finding in exploration.findings)
    count = len(exploration.findings) - allowed
    found = counted(count, "finding") if count else "No findings"
    return (
        f"{counted(len(exploration.cases), 'case')} in {exploration.seconds:.0f} s: {outcomes}. "
        f"{found}{f', and {allowed} allowed' if allowed else ''}."
    )


def _wrapped(label: str, text: str) -> list[str]:
    first, rest = f"  {label}", " " * (2 + len(label))
    return textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent=rest)
