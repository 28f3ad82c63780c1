"""One scenario being played for one piece of work: its place, its names and its ending."""

import logging
import os
import re
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from mock_computer.domain.author import Lesson
from mock_computer.domain.problems import Problem, invalid, machine_refused
from mock_computer.domain.results import (
    REASON_OF_STATUS,
    STATUS_OF_REASON,
    Ending,
    FileRef,
    StoredRef,
)
from mock_computer.domain.signals import Signal
from mock_computer.domain.skills import NAME_PATTERN
from mock_computer.domain.task import Run
from mock_computer.domain.times import format_duration
from mock_computer.domain.work import Work
from mock_computer.runtime.machine import Machine
from mock_computer.runtime.sharing import SLICE_SECONDS, paced, within
from mock_computer.scenario.language.schema import LearnSpec
from mock_computer.scenario.language.steps import Outcome, Step
from mock_computer.scenario.language.templates import (
    MAX_SECONDS,
    RenderError,
    Template,
    render_data,
    templates_in,
)
from mock_computer.scenario.matching import PATTERN_SECONDS, Selection
from mock_computer.scenario.playing import actions, artifact_store, live_steps
from mock_computer.scenario.playing.activities import Activities
from mock_computer.scenario.playing.transcript import Transcript
from mock_computer.scenario.playing.waiter import Interruption, Stopped, Waiter

log = logging.getLogger("mock_computer")

MAX_STEPS = 1_000_000

Place = tuple[str | int, ...]
_HANDED: Place = ("handed",)
_UNPACED = ("if", "repeat", "live")


class _Finished(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _TooLong(Exception):
    pass


class Playback:
    def __init__(self, machine: Machine, work: Work, run: Run, selection: Selection) -> None:
        self.machine = machine
        self.work = work
        self.waiter = Waiter(work, machine.clock_driver(work.session.project))
        self.steps_played = 0
        self.steers_taken = 0
        self.activities = Activities(work)
        self.transcript = Transcript()
        self.caught_up: Signal[[]] = Signal()  # with the handed steps
        self.failed_on_handed = False
        self._steers_noted = 0
        self.is_live = False
        self._scenario = selection.scenario
        self._script = script = selection.scenario.script
        self._pattern_ran_away = selection.pattern_timed_out
        self._rendered: dict[Template, str] = {}
        self._place: Place = ()
        self._start_after = script.start_after
        self._forced_reason: str | None = None
        self._handed: deque[Step] = deque()
        self._steps_arrived: Signal[[]] = Signal()
        self._handed_names: dict[str, Any] = {}
        self._playing_handed = False
        self.files: tuple[str, ...] = ()  # `work.named_files`, before redaction
        self._delivered: dict[str, tuple[FileRef, ...]] = {}  # by the latest turn
        self._names: dict[str, Any] = {
            "goal": run.goal,
            "context": run.context if isinstance(run.context, str) else work.context,
            "skills": list(run.skills),
            "session": work.session.name,
            "turn": work.number,
            "match": selection.groups,
        }
        learn = script.learn
        texts = (learn.name, learn.body, *learn.questions) if learn else ()
        self._leftovers_vary = any(
            text and not text.static for text in (*texts, *(script.result.artifacts or ()))
        )
        self._note_leftovers()

    def hand(self, steps: Sequence[Step]) -> None:
        """They play in order, before its own next step or while that one keeps it working."""
        if self.waiter.stopped:
            raise live_steps.too_late(self.work.ending)
        self._handed += steps
        self._steps_arrived.emit()

    def delay_start(self, by: int) -> None:
        """Adds to `start_after`. It is too late for that once `play` has been called."""
        self._start_after += by

    def end_with_reason(self, reason: str) -> None:
        """It will play to its end, and leave its own summary and files, under this reason."""
        self._forced_reason = reason

    @property
    def interruption(self) -> Interruption | None:
        """For a step that waits. A handed one holds up those that were handed after it."""
        if self._playing_handed:
            return None
        return Interruption(self._steps_arrived, lambda: self._handed, self._play_handed)

    @property
    def at_rest(self) -> bool:
        """Whether the handed steps have done all that they can for now."""
        if self.waiter.stopped:
            return self.work.over
        return self.waiter.waiting or not (self._handed or self._playing_handed)

    async def go_live(self) -> None:
        """Only the turn's end leads out of here."""
        if not self.is_live:
            self.is_live = True
            while True:
                await self.waiter.until(lambda: self._handed, "its next steps", self._steps_arrived)
                await self._play_handed()

    def note(self, verb: str, value: Any) -> None:
        """Enters a step in the transcript, after the steers that came before it."""
        while self._steers_noted < len(self.work.steers):
            self.transcript.add("wait_for_steer", {})
            self._steers_noted += 1
        if self.work.session.secrets.names_by_value or self.work.ending:
            value = self.work.redaction().strings(value)
        self.transcript.add(verb, value)

    def _names_now(self) -> dict[str, Any]:
        """Copied, since a thread may read them."""
        work = self.work
        return {
            **self._names,
            **(self._handed_names if self._playing_handed else {}),
            "steers": list(work.steers),
            "attachments": list(work.parent.attachments),
            "memory": work.parent.memory,
            "secrets": dict(work.session.secrets.values),
        }

    async def _prepare(self, templates: Iterable[Template]) -> None:
        """Renders them for `render`, slow ones in a thread."""
        names = self._names_now()
        self._rendered = {
            template: await within(MAX_SECONDS, partial(template.render, names))
            async for template in paced(templates)
        }
        await self.waiter.for_control()

    def render(self, value: Any) -> Any:
        """A template of the current step as text, or a JSON value with its templates as texts."""
        return render_data(value, self._rendered)

    def _render_at_once(self, text: Template) -> str:
        return text.source if text.static else text.render(self._names_now(), SLICE_SECONDS)

    def bind(self, name: str | None, value: object) -> None:
        if name:
            self._bound[name] = value

    @property
    def _bound(self) -> dict[str, Any]:
        """Handed steps have names of their own, so that they can't change the scenario's."""
        return self._handed_names if self._playing_handed else self._names

    async def deliver(self, paths: Sequence[str]) -> tuple[FileRef, ...]:
        """Once for each turn, even if it is cut short just as a question delivers its files."""
        turn_id = self.work.turn_id
        if paths and turn_id not in self._delivered:
            workspace = self.machine.workspace(self.work.session)
            self._delivered = {turn_id: await workspace.deliver(paths, turn_id)}
        return self._delivered.get(turn_id, ())

    async def play(self) -> None:
        work = self.work
        try:
            ending = await self._play_to_ending()
        except Stopped:
            assert work.ending
            ending = work.ending
        except Exception as error:
            ending = self._failure(error)
        # This copy is stored, for the case that the server dies while the files are delivered.
        redaction = work.redaction()
        findings = tuple((redaction.text(k), redaction.strings(v)) for k, v in ending.findings)
        work.stop(replace(ending, summary=redaction.text(ending.summary), findings=findings))
        try:
            files = await self.deliver(self.files) if work.stopping else ()
        except Exception as error:
            self._place = ("result", "artifacts")
            ending, files = self._failure(error), ()
        if work.stopping:  # unless its session has ended, and finished it
            if ending.reason == "completed":
                self._warn_of_undelivered(files)
            work.finish(ending, files)

    def _warn_of_undelivered(self, files: tuple[FileRef, ...]) -> None:
        """Pine leaves such a name out without a word, but in a scenario it is often a typo."""
        work, delivered = self.work, {file.path for file in files}
        for name in self.files:
            if os.path.normpath(name) not in delivered:
                shown = work.redaction().text(name)
                log.warning(
                    "Scenario %s names %r, which isn't a working file.", work.scenario, shown
                )

    async def _play_to_ending(self) -> Ending:
        script = self._script
        if self._start_after:
            self.transcript.start_after = format_duration(self._start_after)
        await self.waiter.for_start(self._start_after)
        await self.waiter.for_control()
        self.work.begin()
        if self._pattern_ran_away:
            self._place = ("match", "goal_regex")
            raise _TooLong(
                f"`goal_regex` takes more than {PATTERN_SECONDS} s on this goal. Look for "
                "repeats that can match the same text in many ways."
            )
        self.waiter.allowance.renew()
        try:
            await self._play_steps(script.steps, ("steps",))
            await self._get_ready()
        except _Finished as finished:
            return await self._conclude(finished.outcome)
        return await self._conclude(None)

    async def _get_ready(self) -> None:
        """For the next step, or for the end."""
        await self.waiter.for_control()
        while self._handed and not self._playing_handed:
            await self._play_handed()
            await self.waiter.for_control()

    async def _play_handed(self) -> None:
        place, nested, self._playing_handed = self._place, self._playing_handed, True
        try:
            while self._handed:
                await self._play_steps([self._handed.popleft()], _HANDED)
        finally:
            self._playing_handed = nested
        self._place = place
        self.caught_up.emit()

    async def _play_steps(self, steps: Sequence[Step], place: Place) -> None:
        work = self.work
        for position, step in enumerate(steps):
            self._place = here = (*place, position)
            self.steps_played += 1
            if self.steps_played > MAX_STEPS:
                raise _TooLong(f"The turn has played {MAX_STEPS:,} steps, which is the limit.")
            if self.waiter.allowance.spent:
                await self.waiter.allowance.give_way()
            if self._handed or work.ending or work.session.control.human:
                await self._get_ready()
            if (pace := work.session.project.options.pace) and step.verb not in _UNPACED:
                await self.waiter.for_working_time(pace, self.interruption, "the pace")
                await self._get_ready()
            if self._leftovers_vary and not self._playing_handed:
                self._note_leftovers()
            if step.condition:
                if await within(MAX_SECONDS, partial(step.condition.holds, self._names_now())):
                    await self._play_steps(step.then, (*here, "then"))
                else:
                    await self._play_steps(step.otherwise, (*here, "else"))
            elif step.repeat is not None:
                await self._repeat(step.repeat, step.steps, (*here, "steps"))
            elif step.finish:
                raise _Finished(step.finish)
            else:
                if step.templates:
                    await self._prepare(step.templates)
                await actions.carry_out(self, step)

    async def _repeat(self, times: int, steps: Sequence[Step], place: Place) -> None:
        names = self._bound
        outer = names.get("index")
        for index in range(1, times + 1):
            names["index"] = index
            await self._play_steps(steps, place)
        names.pop("index", None)
        if outer:
            names["index"] = outer

    async def _conclude(self, finish: Outcome | None) -> Ending:
        result, finish_place = self._script.result, (*self._place, "finish")

        async def chosen(key: str) -> Any:
            overridden = finish is not None and key in finish.model_fields_set
            self._place = (*finish_place, key) if overridden else ("result", key)
            value = getattr(finish if overridden else result, key)
            if templates := list(templates_in(value)):
                await self._prepare(templates)
            return self.render(list(value) if isinstance(value, tuple) else value)

        self._note_leftovers()
        self._name_files(await chosen("artifacts") or ())
        stored = self._stored(await chosen("stored") or ())
        findings = await chosen("findings") or {}
        # Either implies the other, so they are overridden as a pair.
        pair = finish if finish and (finish.status or finish.terminal_reason) else result
        reason = pair.terminal_reason or REASON_OF_STATUS[pair.status or "ok"]
        status = pair.status or STATUS_OF_REASON.get(reason, "failed")
        usual = "Done." if reason == "completed" else f"The turn ended early: {reason}."
        summary = usual if (text := await chosen("summary")) is None else text
        if self._forced_reason:
            reason, status = self._forced_reason, STATUS_OF_REASON[self._forced_reason]
        if self._script.learn:
            self._place = ("learn",)
            await self._prepare(templates_in(self._script.learn))
            self.work.lesson = self._lesson(self._script.learn, self.render)
        outcome = {"summary": summary, "findings": findings or None}
        if (reason, status) != ("completed", "ok"):
            outcome |= {"terminal_reason": reason, "status": status}
        files = {"artifacts": list(self.files), "stored": [file.path for file in stored]}
        self.note("finish", outcome | {key: paths for key, paths in files.items() if paths})
        return Ending(reason, status, summary, tuple(findings.items()), stored)

    def _stored(self, paths: Sequence[str]) -> tuple[StoredRef, ...]:
        work = self.work
        shown = list(map(work.redaction().text, paths))
        stored = artifact_store.references(work.session, shown)
        for path in sorted(set(shown) - {file.path for file in stored}):
            log.warning("Scenario %s names %r, which isn't in the store.", work.scenario, path)
        return stored

    def _note_leftovers(self) -> None:
        """Keeps what a turn cut short leaves up to date, as far as its names are known by now."""
        paths = []
        for path in self._script.result.artifacts or ():
            with suppress(RenderError, TimeoutError):
                paths.append(self._render_at_once(path))
        self._name_files(paths)
        if learn := self._script.learn:
            try:
                lesson = self._lesson(learn, self._render_at_once)
            except (RenderError, Problem, TimeoutError):
                lesson = Lesson(learn.outcome, takes=learn.takes)
            if lesson != self.work.lesson:
                self.work.lesson = lesson

    def _name_files(self, paths: Sequence[str]) -> None:
        self.files = tuple(paths)
        named = tuple(map(self.work.redaction().text, paths))
        if named != self.work.named_files:
            self.work.named_files = self.transcript.named_files = named

    def _lesson(self, learn: LearnSpec, render: Callable[[Template], str]) -> Lesson:
        def shown(text: Template) -> str:
            return self.work.redaction().text(render(text))

        name = shown(learn.name) if learn.name else None
        if name is not None and not re.fullmatch(NAME_PATTERN, name):
            raise invalid("learn.name", f"gives `{name}`, which no skill can be called.")
        body = shown(learn.body) if learn.body else None
        questions = tuple(map(shown, learn.questions)) or Lesson().questions
        return Lesson(learn.outcome, name, body, questions, learn.takes)

    def _failure(self, error: Exception) -> Ending:
        expected = isinstance(error, RenderError | Problem | OSError | _TooLong)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        if isinstance(error, OSError):
            cause = machine_refused(error)
        self.failed_on_handed = self._place[:1] == _HANDED
        place = "A handed step" if self.failed_on_handed else self._scenario.place(self._place)
        summary = f"{place}: {cause}"
        details = "" if expected else "\n" + "".join(traceback.format_tb(error.__traceback__))
        shown = " ".join(self.work.redaction().text(summary).splitlines())
        log.warning("A step failed in session %s: %s%s", self.work.session.name, shown, details)
        return Ending.because("error", summary)
