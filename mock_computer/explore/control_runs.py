"""Control runs: the command runs undisturbed again, to see whether it has stopped working."""

import asyncio
from collections.abc import Sequence

from mock_computer.explore.clean_runs import CleanRun, CleanRuns, check, run_undisturbed
from mock_computer.explore.judging.verdicts import Judgement
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.points import TURN, is_read
from mock_computer.explore.running.trial import Trial
from mock_computer.hosting.errors import HostingError

_BROKEN = "The command passed at first. Now, without any fault, {}. So the exploration stopped."


class ControlRuns:
    """Its methods raise HostingError if the command no longer works."""

    def __init__(self, clean: CleanRuns) -> None:
        self._clean = clean
        self._missed_once: set[Case] = set()
        self._run: asyncio.Task[CleanRun] | None = None

    async def check_command(self) -> None:
        await self._passing_run()

    async def explain(self, missed: Sequence[Case], trial: Trial) -> dict[Case, Judgement | None]:
        """For cases whose disturbance the run did not get to. Those with None must run again."""
        judgements = {case: self._judge(case, trial) for case in missed}
        if to_repeat := [case for case, judgement in judgements.items() if judgement is None]:
            run = await self._passing_run()
            for case in to_repeat:
                self._check_reaches(case, run)
            self._missed_once.update(to_repeat)
        return judgements

    def _judge(self, case: Case, trial: Trial) -> Judgement | None:
        if trial.ending == "passed" and not self._is_always_sent(case):
            return Judgement("not_reached", "The command did not make that request.")
        if case in self._missed_once:
            reason = f"In two runs, {trial.symptom} without getting to the disturbance."
            return Judgement("unjudged", f"{reason} Undisturbed, it passes.")
        return None

    async def _passing_run(self) -> CleanRun:
        """Callers share a run that is under way."""
        if not self._run or self._run.done():
            self._run = asyncio.create_task(run_undisturbed(self._clean.client))
        return check(await self._run, _BROKEN)

    def _check_reaches(self, case: Case, run: CleanRun) -> None:
        point, record = case.disturbances[0].point, run.records.get(case.project)
        is_sent = record and record.points.counts[point.name] >= point.number
        if self._is_always_sent(case) and not is_sent:
            where = f" in {case.project}" if case.project else ""
            raise HostingError(
                f"The command no longer gets to {point}{where}, even without any fault. "
                "So the exploration stopped. If it remembers earlier runs, keep its state in "
                f"MOCK_COMPUTER_SCRATCH.\n{run.trial.last_output}"
            )

    def _is_always_sent(self, case: Case) -> bool:
        """How often a client reads can depend on timing. What it writes does not."""
        point, runs = case.disturbances[0].point, self._clean.references[case.project].runs
        request = runs[0].points.requests.get(point)
        is_write = point.name == TURN or bool(request and not is_read(request))
        return is_write and all(run.points.counts[point.name] >= point.number for run in runs)
