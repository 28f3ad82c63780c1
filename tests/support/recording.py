"""Records runs of a small client in this process, and judges them as `explore` does."""

import uvloop

from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.judging.verdicts import judge
from mock_computer.explore.planning.cases import parse_case
from mock_computer.explore.running.trial import ClientUnderTest, Plan
from mock_computer.hosting.runner import Runner
from mock_computer.settings import Settings


def record(command, *case_ids, timeout=60):
    """The two clean runs as a reference, and then a record for each case."""

    async def record_all():
        client = ClientUnderTest(Runner(Settings(), False, command, 60))
        records = []
        for case in map(parse_case, ("clean", "clean", *case_ids)):
            client.runner.timeout = timeout if case.disturbances else 60
            async with client.trial({"": Plan([case])}) as trial:
                assert trial.watches[""].injector.has_fired(case), trial.last_output
                records.append(trial.record(""))
        assert records[0].has_passed and records[1].has_passed
        return Reference(*records[:2]), *records[2:]

    return uvloop.run(record_all())


def judged(command, case_id, *, after=(), timeout=60):
    """The judgement on one case, once the cases in `after` have shown what is routine."""
    clean, *earlier, last = record(command, *after, case_id, timeout=timeout)
    routine = {line for each in earlier for line in judge(each, clean).routine_lines}
    judgement = judge(last, clean)
    judgement.weigh_excuses(routine)
    return judgement
