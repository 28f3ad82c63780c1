"""Finding scenario files, and reloading them."""

import asyncio
import logging
import shutil
from contextlib import asynccontextmanager

import pytest

from mock_computer.scenario.language.loader import ScenarioError
from mock_computer.scenario.library import Library


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def own(library):
    return {s.name: s.description for s in library.listing(None) if s.source != "bundled"}


def refusal(*paths):
    with pytest.raises(ScenarioError) as raised:
        Library(paths)
    return raised.value.errors


def test_files_are_found_in_nested_folders_and_clutter_is_not(tmp_path):
    scenarios = {"a/one.yaml": "description: 1", "a/b/two.YML": "description: 2"}
    scenarios["b/v1.2.json"] = '{"description": "3"}'
    clutter = ["._one.yaml", ".git/x.yml", "a/one.yaml~", "README.md", "scenario.schema.json"]
    save(tmp_path, scenarios | dict.fromkeys(clutter, "]["))
    (tmp_path / "a/b/loop").symlink_to(tmp_path)
    assert own(Library([tmp_path])) == {"one": "1", "two": "2", "v1.2": "3"}


def test_a_file_that_is_named_twice_is_loaded_once(tmp_path):
    save(tmp_path, {"one.yaml": "description: 1"})
    [found] = [
        s for s in Library([tmp_path, tmp_path / "one.yaml"]).listing(None) if s.name == "one"
    ]
    assert found.source == str(tmp_path / "one.yaml")


def test_a_json_file_that_from_names_is_no_scenario(tmp_path):
    save(tmp_path, {"s.yaml": "steps: [write: {path: a, from: data.json}]", "data.json": "[1]"})
    assert list(own(Library([tmp_path]))) == ["s"]


def test_every_error_of_every_path_is_reported(tmp_path):
    files = {"a/x.yaml": "{}", "b/x.json": "{}", "b/y.yaml": "\nstepz: []", "none/notes.txt": ""}
    save(tmp_path, files)
    found = refusal(*(tmp_path / name for name in ("a", "b", "none", "missing")))
    assert sorted(error.replace(f"{tmp_path}/", "") for error in found) == [
        "b/x.json:1: The name `x` is taken by a/x.yaml. Rename one.",
        "b/y.yaml:2: Unknown key `stepz`. Did you mean `steps`?",
        "missing:1: This can't be read: No such file or directory.",
        "none:1: This folder has no scenarios: no .yaml, .yml or .json file.",
    ]


def test_a_broken_edit_is_reported_once_and_holds_no_other_file_back(tmp_path, caplog):
    caplog.set_level(logging.INFO, "mock_computer")
    logging.getLogger("mock_computer").addHandler(caplog.handler)
    library = Library([save(tmp_path, {"a.yaml": "description: old", "b.yaml": "{}"})])
    save(tmp_path, {"a.yaml": "description: new\nstepz: []", "b.yaml": "description: new"})
    save(tmp_path, {"0/b.yaml": "description: rival"})
    try:
        asyncio.run(library.reload())
        reported = set(caplog.messages)
        caplog.clear()
        asyncio.run(library.reload())
    finally:
        logging.getLogger("mock_computer").removeHandler(caplog.handler)
    assert own(library) == {"a": "old", "b": "new"}
    assert len(reported) == 3
    assert any(line.startswith(f"{tmp_path}/a.yaml:2: Unknown key") for line in reported)
    assert "Scenario b loaded" in reported
    assert caplog.messages == []


@asynccontextmanager
async def watched(path):
    library = Library([path])
    watcher = asyncio.create_task(library.watch())

    async def comes_to_hold(expected):
        async with asyncio.timeout(20):
            while own(library) != expected:
                await asyncio.sleep(0.02)

    yield comes_to_hold
    assert not watcher.done()
    watcher.cancel()
    await asyncio.wait([watcher])


def test_edits_additions_removals_and_a_replaced_folder_are_noticed(tmp_path):
    folder = save(tmp_path / "scenarios", {"a.yaml": "description: 1"})

    async def edit():
        async with watched(folder) as comes_to_hold:
            save(folder, {"a.yaml": "description: 2"})
            await comes_to_hold({"a": "2"})
            save(folder, {"new/b.yaml": "description: 3"})
            await comes_to_hold({"a": "2", "b": "3"})
            (folder / "a.yaml").unlink()
            await comes_to_hold({"b": "3"})
            shutil.rmtree(folder)
            save(folder, {"c.yaml": "description: 4"})
            await comes_to_hold({"c": "4"})
            save(folder, {"c.yaml": "description: 5"})
            await comes_to_hold({"c": "5"})

    asyncio.run(edit())


def test_a_single_file_is_watched_through_saves_that_replace_it(tmp_path):
    file = save(tmp_path, {"a.yaml": "description: 0"}) / "a.yaml"

    async def edit():
        async with watched(file) as comes_to_hold:
            for version in "123":
                save(tmp_path, {"a.tmp": f"description: {version}"})
                (tmp_path / "a.tmp").replace(file)
                await comes_to_hold({"a": version})

    asyncio.run(edit())


def test_a_folder_that_is_gone_for_a_while_keeps_its_scenarios_and_its_watch(tmp_path, caplog):
    folder = save(tmp_path / "scenarios", {"a.yaml": "description: 0"})

    async def edit():
        async with watched(folder) as comes_to_hold, asyncio.timeout(20):
            save(folder, {"a.yaml": "description: 1"})
            await comes_to_hold({"a": "1"})
            shutil.rmtree(folder)
            while "last good version stays" not in caplog.text:
                await asyncio.sleep(0.02)
            await comes_to_hold({"a": "1"})
            for version in "23":
                save(folder, {"a.yaml": f"description: {version}"})
                await comes_to_hold({"a": version})

    asyncio.run(edit())


@pytest.mark.parametrize(
    ("link", "target", "given"),
    [
        ("own/a.yaml", "far/a.yaml", "own"),
        ("own/a.yaml", "far/a.yaml", "own/a.yaml"),
        ("own/a.yaml", "middle/a.yaml", "own"),
        ("own/sub", "far", "own"),
        ("own/all", "middle", "own/all"),
    ],
)
@pytest.mark.slow
def test_an_edit_behind_a_symbolic_link_is_noticed(tmp_path, link, target, given):
    far = save(tmp_path / "far", {"a.yaml": "description: 0"})
    (tmp_path / "own").mkdir()
    (tmp_path / "middle").symlink_to(far)
    (far / "loop").symlink_to(far)
    (tmp_path / link).symlink_to(tmp_path / target)

    async def edit():
        async with watched(tmp_path / given) as comes_to_hold:
            for version in "12":  # the first may be found by the reload that begins the watch
                save(far, {"a.yaml": f"description: {version}"})
                await comes_to_hold({"a": version})
            (save(far, {"a.tmp": "description: 3"}) / "a.tmp").replace(far / "a.yaml")
            await comes_to_hold({"a": "3"})
            if "middle" in target:
                (tmp_path / "middle").unlink()
                (tmp_path / "middle").symlink_to(save(tmp_path / "b", {"a.yaml": "description: 4"}))
                await comes_to_hold({"a": "4"})

    asyncio.run(edit())
