"""Finds and loads the scenario files under some paths, and watches them for changes."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mock_computer.scenario.language.loader import Scenario, ScenarioError, is_current, load_file

SUFFIXES = (".yaml", ".yml", ".json")
_MISSING_FOLDER_SECONDS = 0.25
_LINK_POLL_MS = 250

_Stamps = dict[Path, tuple[int, int, int] | None]


def read(
    paths: Sequence[Path], last_good: Mapping[str, Scenario], *, bundled: bool = False
) -> tuple[dict[str, Scenario], list[str]]:
    """The scenarios by name, and every error. A broken file keeps its version in `last_good`."""
    errors: list[str] = []
    earlier = {Path(scenario.source): scenario for scenario in last_good.values()}
    files: dict[str, Path] = {}
    for path in paths:
        # A missing or empty folder keeps its last good scenarios too.
        found = _files(path, errors) or (file for file in earlier if file.is_relative_to(path))
        files |= {os.path.realpath(file): file for file in found}
    loaded: dict[Path, Scenario] = {}
    broken: dict[Path, list[str]] = {}
    for file in files.values():
        try:
            unchanged = file in earlier and is_current(earlier[file], file)
            loaded[file] = earlier[file] if unchanged else load_file(file, bundled=bundled)
        except ScenarioError as error:
            broken[file] = error.errors
            if file in earlier:
                loaded[file] = earlier[file]

    # A JSON or YAML file that a `from` names is content, not a scenario.
    inputs = {path for file, user in loaded.items() for path in user.inputs if path != file}
    scenarios: dict[str, Scenario] = {}
    owners: dict[str, Path] = {}
    for file in sorted(files.values(), key=lambda file: file not in earlier):
        if file in inputs:
            continue
        errors += broken.get(file, ())
        if (owner := owners.setdefault(file.stem, file)) != file:
            errors.append(f"{file}:1: The name `{file.stem}` is taken by {owner}. Rename one.")
        elif file in loaded:
            scenarios[file.stem] = loaded[file]
    return scenarios, errors


def _files(path: Path, errors: list[str]) -> list[Path]:
    try:
        if not path.is_dir():
            path.stat()
            return [path]
        if files := list(_walk(path, set())):
            return files
        errors.append(f"{path}:1: This folder has no scenarios: no .yaml, .yml or .json file.")
    except OSError as error:
        errors.append(f"{error.filename}:1: This can't be read: {error.strerror}.")
    return []


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        # Editors and archivers leave hidden files, and the schema is often kept here.
        if path.name.startswith(".") or f".{path.name}".endswith(".schema.json"):
            continue
        if path.is_dir():
            if path.resolve() not in seen:
                yield from _walk(path, seen)
        elif path.suffix.lower() in SUFFIXES and (path.is_file() or not path.exists()):
            yield path


async def changes(path: Path) -> AsyncIterator[None]:
    """Yields when something under `path` may have changed, and once when watching has begun."""
    from watchfiles import awatch

    # Editors save by replacing the file, so its folder is what must be watched.
    is_folder = path.is_dir()
    folder = (path if is_folder else path.parent).resolve()
    stamps: _Stamps = {}
    while True:
        while not folder.is_dir():  # awatch would silently watch nothing
            await asyncio.sleep(_MISSING_FOLDER_SECONDS)
        begun = False
        with suppress(FileNotFoundError):
            async for changed in awatch(
                folder,
                watch_filter=None,
                recursive=is_folder,
                rust_timeout=_LINK_POLL_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                earlier = stamps
                if changed or stamps or not begun:
                    stamps = await asyncio.to_thread(_behind_links, path, set())
                if changed or stamps != earlier or not begun:
                    yield
                begun = True
                if not folder.is_dir() or any(name == str(folder) for _, name in changed):
                    break  # the folder itself was replaced, as when switching branches


def _behind_links(path: Path, seen: set[str], *, linked: bool = False) -> _Stamps:
    """The state of the targets of symbolic links. Watches miss those, so they are polled."""
    stamps: _Stamps = {}
    with suppress(OSError):
        if linked := linked or path.is_symlink():
            stamps[path] = None  # while it leads nowhere
            status = path.stat()
            stamps[path] = status.st_ino, status.st_ctime_ns, status.st_size
        if path.is_dir() and (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            for child in path.iterdir():
                if not child.name.startswith("."):
                    stamps |= _behind_links(child, seen, linked=linked)
    return stamps
