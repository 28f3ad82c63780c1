"""Reads and checks live steps, which are handed to a running turn.

Their text is never a template, and they can't use `from`.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from mock_computer.domain.artifacts import check_filename
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.results import Ending
from mock_computer.scenario.language import document, errors
from mock_computer.scenario.language.schema import Script
from mock_computer.scenario.language.steps import Step
from mock_computer.scenario.playing import actions, artifact_store, shell
from mock_computer.scenario.playing.context import StepContext

_ERRORS_SHOWN = 20


def literal_steps(steps: Sequence[Mapping[str, Any]]) -> tuple[Step, ...]:
    return read_steps(json.dumps(steps).encode())


def read_steps(data: bytes) -> tuple[Step, ...]:
    """Parses a list in YAML or JSON. Raises a Problem that names each invalid step."""
    try:
        tree = document.read(data)
    except document.DocumentError as error:
        raise Problem("invalid-field", f"Line {error.line}: {error.cause}") from None
    if not isinstance(tree, list):
        raise Problem("invalid-field", 'Send a list of steps, such as [{"step": "Opening it"}].')
    try:
        context = {"literal": True}
        return Script.model_validate({"steps": tree}, context=context).steps
    except ValidationError as error:
        causes = [f"Step {int(at[1]) + 1}: {cause}" for at, cause in errors.causes(error).items()]
        raise Problem("invalid-field", "\n".join(causes[:_ERRORS_SHOWN])) from None


def check_playable(context: StepContext, steps: Sequence[Step]) -> None:
    """Refuses steps that are sure to fail or never to play, before any of them has played."""
    written: dict[PurePosixPath, bool] = {}
    files_known = True  # until a command may have changed them
    for number, outermost in enumerate(steps, start=1):
        try:
            if number > 1 and always_finish([steps[number - 2]]):
                raise Problem("invalid-field", "It follows a `finish`, so it would never play.")
            for step in _flattened([outermost]):
                _check(context, step)
                if step.shell:
                    files_known = False
                elif step.write and files_known:
                    _check_target(context, step.write.path.source, written)
            if outermost.write:
                file = PurePosixPath(outermost.write.path.source)
                written |= {file: False, **dict.fromkeys(file.parents, True)}
        except Problem as refusal:
            raise Problem("invalid-field", f"Step {number}: {refusal.detail}") from None


def _check(context: StepContext, step: Step) -> None:
    session = context.work.session
    if step.shell:
        shell.check_enabled(context.machine)
    elif step.write:
        with actions.writing(step.write.path.source):
            context.machine.workspace(session).check_inside(step.write.path.source)
    elif step.store:
        artifact_store.check(session, step.store.path.source, "read_write")
    elif step.read_store:
        artifact_store.check(session, step.read_store.path.source, "read_only")
    elif step.finish:
        artifact_store.references(session, (path.source for path in step.finish.stored or ()))
    elif step.download:
        check_filename(step.download.filename.source)
    elif step.screenshot and step.screenshot.base64 is not None:
        actions.convert_picture(context, step.screenshot.base64)


def _check_target(context: StepContext, path: str, written: dict[PurePosixPath, bool]) -> None:
    """`written` has the paths that earlier steps will create, and whether each is a folder."""
    file = PurePosixPath(path)
    with actions.writing(path):
        if written.get(file):
            raise invalid("path", "names a folder. Add a file's name.")
        if any(written.get(parent) is False for parent in file.parents):
            raise invalid("path", "has a file where it needs a folder.")
        context.machine.workspace(context.work.session).check_writable(path)


def always_finish(steps: Iterable[Step]) -> bool:
    """Whether the steps reach a `finish`, whichever branches they take."""

    def block(inner: Sequence[Step]) -> bool:
        # A nested `live` never returns to the rest of its block.
        return always_finish(takewhile(lambda step: not step.live, inner))

    return any(
        step.finish
        or (step.repeat and block(step.steps))
        or (step.then and block(step.then) and block(step.otherwise))
        for step in steps
    )


def are_slow_to_check(steps: Sequence[Step]) -> bool:
    """Decoding a picture can take long, even if its file is small."""
    return any(step.screenshot for step in _flattened(steps))


def turn_ended(ending: Ending | None) -> Problem:
    how = f" as `{ending.reason}`" if ending else ""
    return Problem("no-active-turn", f"This turn has ended{how}, so it plays no more steps.")


def _flattened(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _flattened((*step.then, *step.otherwise, *step.steps))
