"""Holds a server's scenarios, and selects one for each run."""

from __future__ import annotations

import asyncio
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from mock_computer.domain.problems import Problem, invalid, suggestion
from mock_computer.domain.project import AddedScenario, ProjectState
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run
from mock_computer.runtime.sharing import aside_if
from mock_computer.scenario import folders, matching
from mock_computer.scenario.language.goals import TAG
from mock_computer.scenario.language.loader import Scenario, ScenarioError, load
from mock_computer.scenario.matching import SelectedScenario

log = logging.getLogger("mock_computer")

_NAME = re.compile(r"(?! )[^\[\]/\x00-\x1f]{1,128}(?<! )")
_ERRORS_SHOWN = 20
_LOADED_AT_ONCE = 2048  # bytes; a larger scenario is parsed in a thread
_loading_bundled = threading.Lock()


class Library:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = tuple(paths)
        scenarios, self.errors = folders.read(self._paths, {})
        if self.errors:
            raise ScenarioError(self.errors)
        self._own = _in_order(scenarios.values())
        self._reloading = asyncio.Lock()

    def listing(self, project: ProjectState | None = None) -> list[Scenario]:
        """The scenarios in the order in which they are tried, without hidden ones."""
        return list(self._visible(project))

    async def load(self, project: ProjectState) -> None:
        """Parses the bundled and stored scenarios in a thread, so other projects don't wait."""
        if not _bundled.cache_info().currsize:
            await asyncio.to_thread(_load_bundled)
        if unparsed := [added for added in project.scenarios.values() if added.loaded is None]:
            await asyncio.to_thread(lambda: list(map(_parsed, unparsed)))

    async def add(self, project: ProjectState, name: str, body: bytes) -> Scenario:
        if not _NAME.fullmatch(name):
            raise invalid("name", "must be 1 to 128 characters, without `[`, `]` or `/`.")
        try:
            text = body.decode()
        except UnicodeDecodeError as error:
            line = body.count(b"\n", 0, error.start) + 1
            raise Problem("invalid-field", f"{name}:{line}: This isn't UTF-8 text.") from None
        if not _bundled.cache_info().currsize:
            await asyncio.to_thread(_load_bundled)
        scenario = await aside_if(len(body) > _LOADED_AT_ONCE, partial(_load_added, name, text))
        if project.removed:
            raise Problem("not-found", "The project was deleted or reset during this request.")
        if name in project.scenarios:
            project.scenarios[name].remove()
        AddedScenario(id=name, parent=project, text=text).loaded = scenario
        return scenario

    def remove(self, project: ProjectState, name: str) -> None:
        if name not in project.scenarios:
            hint = suggestion(name, project.scenarios)
            raise Problem("not-found", f"No scenario of that name was added here. {hint}")
        project.scenarios[name].remove()

    async def admissible(self, session: Session, run: Run) -> SelectedScenario:
        selected = await self.select(session, run)
        session.check_alive()
        return admit(session, run, selected)

    async def select(self, session: Session, run: Run) -> SelectedScenario | Problem:
        """Returns a refusal instead of raising it, because `admit` may find an earlier one."""
        project = session.project
        await self.load(project)
        if tag := TAG.search(run.goal):
            name = tag[1].strip()
            if (scenario := self._named(project, name)) is None:
                shown = session.secrets.redaction(run.secrets).text(tag[0])[:200]
                hint = suggestion(name, (known.name for known in self._visible(project)))
                return invalid("goal", f"has `{shown}`, and there is no such scenario. {hint}")
        elif project.options.agent == "live":
            scenario = self._named(project, "live") or _bundled()["live"]
        else:
            return await self._match(session, run)
        return await matching.search(scenario, run.goal) or SelectedScenario(scenario)

    async def _match(self, session: Session, run: Run) -> SelectedScenario | Problem:
        project = session.project
        found = await matching.first_match(self._visible(project), session, run)
        if isinstance(found, SelectedScenario):
            return found
        if project.options.unmatched == "error":
            advice = "Add a scenario, or name one in the goal with [scenario:NAME]."
            reason = await matching.explain(found, run, 3)
            return Problem("action-not-implemented", f"{reason} {advice}")
        reason = await matching.explain(found, run, 1) if log.isEnabledFor(logging.INFO) else ""
        default = self._named(project, "default") or _bundled()["default"]
        selection = await matching.search(default, run.goal) or SelectedScenario(default)
        return replace(selection, fallback_reason=reason)

    def include(self, paths: Sequence[Path]) -> None:
        """Adds folders to a running server. They aren't watched."""
        if not set(paths) <= set(self._paths):
            wider = Library([*self._paths, *paths])
            self._paths, self._own = wider._paths, wider._own

    async def watch(self) -> None:
        """Reloads the user's files as they change, until it is canceled."""
        await asyncio.gather(*(self._watch(path) for path in self._paths))

    async def _watch(self, path: Path) -> None:
        try:
            async for _ in folders.changes(path):
                await self.reload()
        except (OSError, RuntimeError) as error:  # such as the system's limit on watches
            log.warning("Changes to %s won't be reloaded: %s", path, error)

    async def reload(self) -> None:
        async with self._reloading:
            scenarios, errors = await asyncio.to_thread(folders.read, self._paths, self._own)
            for error in errors:
                if error not in self.errors:
                    log.warning("%s The last good version stays.", error)
            for name in sorted(scenarios.keys() | self._own.keys()):
                if scenarios.get(name) != self._own.get(name):
                    log.info("Scenario %s %s", name, "loaded" if name in scenarios else "removed")
            self._own, self.errors = _in_order(scenarios.values()), errors

    def _named(self, project: ProjectState, name: str) -> Scenario | None:
        if name in project.scenarios:
            return _parsed(project.scenarios[name])
        return self._own.get(name) or _bundled().get(name)

    def _visible(self, project: ProjectState | None) -> Iterator[Scenario]:
        added = project.scenarios if project else {}
        newest_first = map(_parsed, reversed(added.values()))
        yield from sorted(newest_first, key=lambda scenario: -scenario.script.priority)
        yield from (scenario for name, scenario in self._own.items() if name not in added)
        for name, scenario in _bundled().items():
            if name not in added and name not in self._own:
                yield scenario


def admit(session: Session, run: Run, selected: SelectedScenario | Problem) -> SelectedScenario:
    """Makes every check of a run, in Pine's order: its fields first, then the state."""
    run.check_fields(session)
    if isinstance(selected, SelectedScenario) or selected.slug != "invalid-field":
        run.check_state(session)
    if isinstance(selected, Problem):
        raise selected
    return selected


def _load_bundled() -> None:
    with _loading_bundled:
        # Importing the player's libraries here keeps that delay off the event loop.
        import_module("mock_computer.scenario.playing.playback")
        _bundled()


@cache
def _bundled() -> dict[str, Scenario]:
    package = Path(__file__).parents[1]
    # An editable install has no copy inside the package.
    folder = package / "bundled" if (package / "bundled").is_dir() else package.parent / "scenarios"
    scenarios, errors = folders.read([folder], {}, bundled=True)
    if errors:  # the files are valid, so reading them failed
        raise Problem("internal", f"The bundled scenarios didn't load. {errors[0]}")
    return _in_order(scenarios.values())


def _in_order(scenarios: Iterable[Scenario]) -> dict[str, Scenario]:
    ordered = sorted(scenarios, key=lambda scenario: (-scenario.script.priority, scenario.name))
    return {scenario.name: scenario for scenario in ordered}


def _load_added(name: str, text: str, *, accepted: bool = False) -> Scenario:
    try:
        return load(name, text.encode(), accepted=accepted)
    except ScenarioError as error:
        raise Problem("invalid-field", "\n".join(error.errors[:_ERRORS_SHOWN])) from None


def _parsed(added: AddedScenario) -> Scenario:
    if added.loaded is None:
        added.loaded = _load_added(added.id, added.text, accepted=True)
    scenario: Scenario = added.loaded
    return scenario
