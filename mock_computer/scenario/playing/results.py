"""Builds a turn's result from the scenario's `result`, `finish` and `learn` keys."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from mock_computer.domain.author import Lesson
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.results import (
    REASON_OF_STATUS,
    STATUS_OF_REASON,
    DeliveredFile,
    Ending,
    StoredRef,
)
from mock_computer.domain.skills import NAME_PATTERN
from mock_computer.runtime.sharing import SLICE_SECONDS
from mock_computer.scenario.language.schema import LearnSpec, Script
from mock_computer.scenario.language.steps import Outcome
from mock_computer.scenario.language.templates import RenderError, Template, templates_in
from mock_computer.scenario.playing import artifact_store
from mock_computer.scenario.playing.context import StepContext

log = logging.getLogger("mock_computer")


class ResultBuilder:
    def __init__(self, context: StepContext, script: Script) -> None:
        self.forced_reason: str | None = None
        self.has_templates = any(templates_in([script.learn, script.result.artifacts]))
        self._context = context
        self._work = context.work
        self._script = script
        self.update_partial()

    def update_partial(self) -> None:
        """Sets the files and the lesson that the turn leaves if it is cut short now."""
        paths = []
        for path in self._script.result.artifacts or ():
            with suppress(RenderError, TimeoutError):  # its variables may not be set yet
                paths.append(self._render_now(path))
        self._name_files(paths)
        if learn := self._script.learn:
            try:
                lesson = self._lesson(learn, self._render_now)
            except (RenderError, Problem, TimeoutError):
                lesson = Lesson(learn.outcome, takes=learn.takes)
            if lesson != self._work.lesson:
                self._work.lesson = lesson

    async def build(self, finish: Outcome | None) -> Ending:
        """The keys of `finish` override those of the scenario's `result`."""
        context, result = self._context, self._script.result
        finish_place = (*context.place, "finish")

        async def rendered(key: str) -> Any:
            overridden = finish is not None and key in finish.model_fields_set
            context.place = (*finish_place, key) if overridden else ("result", key)
            value = getattr(finish if overridden else result, key)
            if templates := list(templates_in(value)):
                await context.prepare(templates)
            return context.render(list(value) if isinstance(value, tuple) else value)

        self.update_partial()
        self._name_files(await rendered("artifacts") or ())
        stored = self._stored(await rendered("stored") or ())
        findings = await rendered("findings") or {}
        # The status and the reason imply each other, so they are overridden together.
        pair = finish if finish and (finish.status or finish.terminal_reason) else result
        reason = pair.terminal_reason or REASON_OF_STATUS[pair.status or "ok"]
        status = pair.status or STATUS_OF_REASON.get(reason, "failed")
        default = "Done." if reason == "completed" else f"The turn ended early: {reason}."
        summary = default if (text := await rendered("summary")) is None else text
        if self.forced_reason:
            reason, status = self.forced_reason, STATUS_OF_REASON[self.forced_reason]
        if learn := self._script.learn:
            context.place = ("learn",)
            await context.prepare(templates_in(learn))
            self._work.lesson = self._lesson(learn, context.render)
        outcome = {"summary": summary, "findings": findings or None}
        if (reason, status) != ("completed", "ok"):
            outcome |= {"terminal_reason": reason, "status": status}
        files = {"artifacts": list(context.files), "stored": [file.path for file in stored]}
        context.record("finish", outcome | {key: paths for key, paths in files.items() if paths})
        return Ending(reason, status, summary, tuple(findings.items()), stored)

    def warn_of_missing(self, delivered: Sequence[DeliveredFile]) -> None:
        """Pine silently leaves out a missing file, but in a scenario it is often a typo."""
        work, paths = self._work, {file.path for file in delivered}
        for name in self._context.files:
            if os.path.normpath(name) not in paths:
                shown = work.redaction().text(name)
                log.warning(
                    "Scenario %s names %r, which isn't a working file.", work.scenario, shown
                )

    def _render_now(self, text: Template) -> str:
        return text.source if text.static else text.render(self._context.variables(), SLICE_SECONDS)

    def _name_files(self, paths: Sequence[str]) -> None:
        self._context.files = tuple(paths)
        named = tuple(map(self._work.redaction().text, paths))
        if named != self._work.named_files:
            self._work.named_files = self._context.transcript.named_files = named

    def _stored(self, paths: Sequence[str]) -> tuple[StoredRef, ...]:
        work = self._work
        shown = list(map(work.redaction().text, paths))
        stored = artifact_store.references(work.session, shown)
        for path in sorted(set(shown) - {file.path for file in stored}):
            log.warning("Scenario %s names %r, which isn't in the store.", work.scenario, path)
        return stored

    def _lesson(self, learn: LearnSpec, render: Callable[[Template], str]) -> Lesson:
        def shown(text: Template) -> str:
            return self._work.redaction().text(render(text))

        name = shown(learn.name) if learn.name else None
        if name is not None and not re.fullmatch(NAME_PATTERN, name):
            raise invalid("learn.name", f"gives `{name}`, which no skill can be called.")
        body = shown(learn.body) if learn.body else None
        questions = tuple(map(shown, learn.questions)) or Lesson().questions
        return Lesson(learn.outcome, name, body, questions, learn.takes)
