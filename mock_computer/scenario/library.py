"""All the scenarios that a run can get, and which one it does."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from mock_computer.domain.problems import Problem, invalid, suggestion
from mock_computer.domain.project import AddedScenario, Project
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run
from mock_computer.scenario import folders
from mock_computer.scenario.loader import Scenario, ScenarioError, load

log = logging.getLogger("mock_computer")

TAG = re.compile(r"\[scenario:([^\[\]]*)\]", re.IGNORECASE)
_NAME = re.compile(r"(?! )[^\[\]/\x00-\x1f]{1,128}(?<! )")
_ERRORS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Selection:
    scenario: Scenario
    groups: dict[str, str]  # what `goal_regex` captured


class Library:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = tuple(paths)
        scenarios, self.errors = folders.read(self._paths, {})
        if self.errors:
            raise ScenarioError(self.errors)
        self._own = _in_order(scenarios.values())
        self._reloading = asyncio.Lock()

    def listing(self, project: Project | None = None) -> list[Scenario]:
        """Those that no other hides, in the order in which they are tried."""
        return list(self._visible(project))

    def add(self, project: Project, name: str, body: bytes) -> Scenario:
        if not _NAME.fullmatch(name):
            raise invalid("name", "must be 1 to 128 characters, without `[`, `]` or `/`.")
        try:
            text = body.decode()
        except UnicodeDecodeError as error:
            line = body.count(b"\n", 0, error.start) + 1
            raise Problem("invalid-field", f"{name}:{line}: This isn't UTF-8 text.") from None
        scenario = _load_added(name, text)
        if name in project.scenarios:
            project.scenarios[name].remove()
        AddedScenario(id=name, parent=project, text=text).loaded = scenario
        return scenario

    def remove(self, project: Project, name: str) -> None:
        if name not in project.scenarios:
            hint = suggestion(name, project.scenarios)
            raise Problem("not-found", f"No scenario of that name was added here. {hint}")
        project.scenarios[name].remove()

    def admissible(self, session: Session, run: Run) -> Selection:
        """Makes every check of a run, in Pine's order: its fields first, then the state."""
        run.check_fields(session)
        try:
            selection = self.select(session, run)
        except Problem as refusal:
            if refusal.slug != "invalid-field":
                run.check_state(session)
            raise
        run.check_state(session)
        return selection

    def select(self, session: Session, run: Run) -> Selection:
        project = session.project
        if tag := TAG.search(run.goal):
            name = tag[1].strip()
            scenario = self._named(project, name)
            if scenario is None:
                shown = session.secrets.redaction(run.secrets).text(tag[0])[:200]
                hint = suggestion(name, (known.name for known in self._visible(project)))
                raise invalid("goal", f"has `{shown}`, and there is no such scenario. {hint}")
            return _selection(scenario, run)
        if project.options.agent == "live":
            return _selection(self._named(project, "live") or _bundled()["live"], run)
        missed: list[tuple[Scenario, list[str]]] = []
        for scenario in self._visible(project):
            if scenario.script.match is not None:
                if not (misses := list(_misses(scenario, session, run))):
                    return _selection(scenario, run)
                missed.append((scenario, misses))
        if project.options.unmatched == "error":
            raise _unmatched(missed, run)
        return _selection(self._named(project, "default") or _bundled()["default"], run)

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

    def _named(self, project: Project, name: str) -> Scenario | None:
        if name in project.scenarios:
            return _parsed(project.scenarios[name])
        return self._own.get(name) or _bundled().get(name)

    def _visible(self, project: Project | None) -> Iterator[Scenario]:
        added = project.scenarios if project else {}
        newest_first = map(_parsed, reversed(added.values()))
        yield from sorted(newest_first, key=lambda scenario: -scenario.script.priority)
        yield from (scenario for name, scenario in self._own.items() if name not in added)
        for name, scenario in _bundled().items():
            if name not in added and name not in self._own:
                yield scenario


@cache
def _bundled() -> dict[str, Scenario]:
    package = Path(__file__).parents[1]
    # An editable install has no copy inside the package.
    folder = package / "bundled" if (package / "bundled").is_dir() else package.parent / "scenarios"
    scenarios, errors = folders.read([folder], {}, bundled=True)
    if errors:  # the files are ours, so it is the machine that failed
        raise Problem("internal", f"The bundled scenarios didn't load. {errors[0]}")
    return _in_order(scenarios.values())


def _in_order(scenarios: Iterable[Scenario]) -> dict[str, Scenario]:
    ordered = sorted(scenarios, key=lambda scenario: (-scenario.script.priority, scenario.name))
    return {scenario.name: scenario for scenario in ordered}


def _load_added(name: str, text: str) -> Scenario:
    try:
        return load(name, text.encode())
    except ScenarioError as error:
        raise Problem("invalid-field", "\n".join(error.errors[:_ERRORS_SHOWN])) from None


def _parsed(added: AddedScenario) -> Scenario:
    if added.loaded is None:
        added.loaded = _load_added(added.id, added.text)
    scenario: Scenario = added.loaded
    return scenario


def _selection(scenario: Scenario, run: Run) -> Selection:
    match = scenario.script.match
    found = match.goal_regex.search(run.goal) if match and match.goal_regex else None
    return Selection(scenario, found.groupdict("") if found else {})


def _misses(scenario: Scenario, session: Session, run: Run) -> Iterator[str]:
    match = scenario.script.match
    assert match
    if match.goal is not None and match.goal.casefold() not in run.goal.casefold():
        yield f"the goal doesn't contain `{match.goal}`"
    if match.goal_regex and not match.goal_regex.search(run.goal):
        yield f"the goal doesn't match `{match.goal_regex.pattern}`"
    if match.session is not None and match.session != session.name:
        yield f"the session isn't `{match.session}`"
    if match.skill is not None and match.skill not in run.skills:
        yield f"the run doesn't name the skill `{match.skill}`"
    turn = len(session.task.works) + 1 if session.task else 1
    if match.turn is not None and match.turn != turn:
        yield f"this is the session's run {turn}, not {match.turn}"
    memory = session.task.memory if session.task else {}
    if match.remembers is not None and match.remembers not in memory:
        yield f"the memory has no `{match.remembers}`"


def _unmatched(missed: list[tuple[Scenario, list[str]]], run: Run) -> Problem:
    goal = run.goal[:500].casefold()

    def distance(miss: tuple[Scenario, list[str]]) -> tuple[int, float]:
        match = miss[0].script.match
        assert match
        wanted = (match.goal or (match.goal_regex.pattern if match.goal_regex else ""))[:500]
        shared = SequenceMatcher(None, wanted.casefold(), goal).find_longest_match().size
        return len(miss[1]), -shared / len(wanted) if wanted else -1

    nearest = sorted(missed, key=distance)[:3]
    reasons = "".join(f" `{scenario.name}`: {' and '.join(why)}." for scenario, why in nearest)
    advice = "Add one, or name one in the goal with [scenario:NAME]."
    detail = f"No scenario matches this run. {advice}{' Nearest:' if nearest else ''}{reasons}"
    return Problem("action-not-implemented", detail)
