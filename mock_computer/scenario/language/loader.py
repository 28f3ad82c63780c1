"""Loads a `Scenario` from bytes or a file. YAML and Jinja are imported on first use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mock_computer.domain.problems import suggestion

if TYPE_CHECKING:
    from mock_computer.faults.rule import FaultRule
    from mock_computer.scenario.language.schema import Script

MAX_BYTES = 16 * 1024 * 1024
MAX_INPUT_BYTES = 100 * 1024 * 1024


class ScenarioError(Exception):
    """Each of `errors` reads `file:line: cause`."""

    def __init__(self, errors: Iterable[str]) -> None:
        self.errors = ["\\n".join(error.splitlines()) for error in errors]
        super().__init__("\n".join(self.errors))


@dataclass(frozen=True, slots=True)
class Scenario:
    """Two scenarios are equal if they were loaded from the same bytes."""

    name: str
    source: str  # "admin", "bundled" or the file's path
    data: bytes = field(repr=False)
    inputs: dict[Path, bytes] = field(repr=False)  # the files that `from` names
    script: Script = field(repr=False, compare=False)
    document: Any = field(repr=False, compare=False)
    label: str  # the file's name in messages

    @property
    def description(self) -> str:
        return " ".join(self.script.description.split())

    @property
    def faults(self) -> Sequence[FaultRule]:
        return self.script.faults

    def place(self, path: Iterable[str | int]) -> str:
        from mock_computer.scenario.language.document import line_of

        return f"{self.label}:{line_of(self.document, path)}"


def load(name: str, data: bytes, *, accepted: bool = False) -> Scenario:
    """Loads a scenario that has no file, and so can't use `from`.

    `accepted` is for one from a data directory. Nobody can edit it there, so text that a comment
    cuts off is kept as YAML reads it.
    """
    return _load(name, data, "admin", name, None, accepted)


def load_file(path: Path, *, bundled: bool = False) -> Scenario:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ScenarioError([f"{path}:1: The file can't be read: {error.strerror}."]) from None
    source, label = ("bundled", path.name) if bundled else (str(path), str(path))
    return _load(path.stem, data, source, label, path.parent, accepted=False)


def is_current(scenario: Scenario, path: Path) -> bool:
    """Whether the scenario's files are unchanged. Modification times can miss a quick edit."""
    try:
        return all(
            file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data
            for file, data in {**scenario.inputs, path: scenario.data}.items()
        )
    except OSError:
        return False


def _load(
    name: str, data: bytes, source: str, label: str, folder: Path | None, accepted: bool
) -> Scenario:
    from pydantic import ValidationError

    from mock_computer.scenario.language import document, errors
    from mock_computer.scenario.language.schema import Script

    inputs: dict[Path, bytes] = {}
    try:
        if len(data) > MAX_BYTES:
            raise document.DocumentError(1, "A scenario is at most 16 MiB. Use `from` for files.")
        tree = document.read(data, mark_truncated=not accepted)
        if tree is None:
            raise document.DocumentError(1, "The scenario is empty. Write at least `steps: []`.")
        context = {"read_beside": folder and partial(_read_beside, folder, inputs)}
        script = Script.model_validate(tree, context=context)
    except document.DocumentError as error:
        raise ScenarioError([f"{label}:{error.line}: {error.cause}"]) from None
    except ValidationError as error:
        found = errors.describe(error, tree)
        raise ScenarioError(f"{label}:{line}: {cause}" for line, cause in found) from None
    return Scenario(name, source, data, inputs, script, tree, label)


def _read_beside(folder: Path, inputs: dict[Path, bytes], relative: str) -> bytes:
    """Reads a `from` file at load time, so that a turn keeps the version that it started with."""
    if Path(relative).is_absolute() or ".." in Path(relative).parts:
        raise ValueError("must name a file in the scenario's folder, or below it")
    path = folder / relative
    if path not in inputs:
        try:
            if not path.is_file():
                nearby = (file.name for file in path.parent.glob("*") if file.is_file())
                raise ValueError(f"names no file at {path}. {suggestion(path.name, nearby)}")
            if path.stat().st_size > MAX_INPUT_BYTES:
                raise ValueError("names a file of more than 100 MiB")
            inputs[path] = path.read_bytes()
        except OSError as error:
            raise ValueError(f"names a file that can't be read: {error.strerror}") from None
    return inputs[path]
