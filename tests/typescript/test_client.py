import json
import re
import shutil
import subprocess

import httpx
import psutil
import pytest

from mock_computer import MockComputer
from mock_computer.testing.client import Project
from mock_computer.testing.turn import Turn
from tests.support import ROOT, all_end, ok
from tests.support.background import observers_from_now

NODE = ["node", "--import", "tsx"]
TIMELINE = "The project's timeline:\n#1   POST /sessions 201"
WARNED = r"(?s)mock-computer warnings:.*warning unused-fault.*In \S+ > is warned"
FAILING = ["asserts", "throws", "times out", "waits in vain"]
AUDITED = ["resends blindly", "resends in its cleanup", "deletes its project"]
UNUSED = "arms a fault in vain"
VERDICTS = [
    ("passes", "passed"),
    ("asserts", "failed"),
    ("throws", "error"),
    ("times out", "error"),
    ("waits in vain", "error"),
    *((name, "passed") for name in [*AUDITED, UNUSED]),
    ("skips", "skipped"),
    ("unaudited > is spared", "passed"),
    ("is warned", "passed"),
]


@pytest.fixture
def joined(node):
    """Gives the tests a server. Calling it gives each test's report, once no project is left."""

    def reports():
        left = ok(httpx.get(f"{server.url}/__mock/projects", trust_env=False))["projects"]
        assert [each["id"] for each in left] == ["default"]
        return [(o.project_name.partition(" > ")[2], o.test_report) for o in observers]

    with MockComputer() as server:
        observers = observers_from_now(server)
        node.env["MOCK_COMPUTER_URL"] = server.url
        yield reports


def outcomes(reports):
    return [(name, report.outcome) for name, report in reports]


def test_it_passes_the_compiler_and_the_linter(node):
    node.passes("tsc")
    node.passes("eslint", ".")


def test_it_steers_a_project(node):
    assert re.search(r"Tests +\d+ passed", node.passes("vitest", "run", "project.test.ts"))


def test_it_has_what_python_has(printed, project, session):
    session.run()
    spelled_otherwise = {"http", "attachments", "messages", "state", "waiting_for", "result"}
    for kind, instance in ((Project, project), (Turn, project.next_turn())):
        body = printed.partition(f"\nclass {kind.__name__} {{")[2].partition("\n}")[0]
        members = re.findall(r"(?m)^  (?:readonly |async |get )?(\w+)[:(<]", body)
        ours = {re.sub("[A-Z]", r"_\g<0>", name).lower() for name in members}
        theirs = {name.removesuffix("_async") for name in dir(instance) if name[0] != "_"}
        assert theirs - ours <= spelled_otherwise


def test_vitest_reports_each_ending_and_explains_each_failure(node, joined):
    done = node.run("vitest", "run", "endings.test", "--reporter=json", "--outputFile=report.json")
    assert re.search(WARNED, done.stdout), done.stdout
    of_vitest = [
        ("misses a snapshot", "failed"),
        ("asserts softly", "failed"),
        ("fails as expected", "passed"),
        ("passes when retried", "failed"),
        ("passes when retried", "passed"),
    ]
    assert outcomes(joined()) == VERDICTS + of_vitest
    assert dict(joined())["asserts"].error.startswith("AssertionError: expected '$& one'")
    tests = json.loads((node.folder / "report.json").read_text())["testResults"][0]
    results = {test["title"]: test for test in tests["assertionResults"]}
    failed = {name: r["failureMessages"] for name, r in results.items() if r["status"] == "failed"}
    assert list(failed) == [*FAILING, *AUDITED, UNUSED, "misses a snapshot", "asserts softly"]
    for name, [message] in failed.items():
        assert message.count(TIMELINE) == (name != "deletes its project"), message
        assert ("error blind-run-retry (session main" in message) == (name in AUDITED)
        assert "mock-computer.ts" not in message
    assert "expected '$& one' to be 'two'" in failed["asserts"][0]


def test_node_test_reports_each_ending_and_explains_each_failure(node, joined):
    output = node.run(*NODE, "--test", "--test-reporter=spec", "endings.node.ts").stdout
    assert re.search(WARNED, output), output
    of_node = [("has a failed subtest", "failed"), ("has a failed hook", "error")]
    assert outcomes(joined()) == VERDICTS + of_node
    _, *parts = re.split(r"(?m)^ *([✔✖]) (.*) \(.*ms\)$", output.partition("failing tests:")[0])
    marks, names, texts = parts[::3], parts[1::3], parts[2::3]
    failed = [name for name, mark in zip(names, marks, strict=True) if mark == "✖"]
    assert failed == [*FAILING, *AUDITED, UNUSED, "inner", *dict(of_node)]
    assert {"passes", "is spared"} < set(names)
    # Newer versions tell of an error only at the end.
    assert output.count("POST /sessions 201") >= len(FAILING + AUDITED)
    assert "POST /sessions 201" in texts[names.index("times out")]
    assert "error blind-run-retry" in output


def test_the_server_dies_with_node(node):
    program = """
    import { MockComputer } from "./mock-computer.ts";
    console.log((await MockComputer.start()).url);
    process.stdin.resume();
    """
    (node.folder / "start.mjs").write_text(program)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    for end in (lambda process: process.kill(), lambda process: process.stdin.close()):
        with subprocess.Popen([*NODE, "start.mjs"], cwd=node.folder, env=node.env, **pipes) as p:
            assert p.stdout.readline().startswith(b"http://127.0.0.1:")
            children = psutil.Process(p.pid).children()
            servers = [child.pid for child in children if "serve" in child.cmdline()]
            end(p)
            p.wait(30)
        all_end(servers)


def test_a_global_setup_gives_all_files_one_server(node):
    (node.folder / "setup.ts").write_text(
        'import { shareServer } from "./mock-computer.js";\nexport default () => shareServer();'
    )
    (node.folder / "vitest.config.ts").write_text(
        'export default { test: { globalSetup: "setup.ts" } };'
    )
    for name in "ab":
        (node.folder / f"shared-{name}.test.ts").write_text("""
        import { test as base } from "vitest";
        import { vitestFixtures } from "./mock-computer.js";
        const test = base.extend(await vitestFixtures({ command: ["is-never-started"] }));
        test("joins", ({ mockComputer }) => console.log(mockComputer.url));
        """)
    first, second = re.findall(r"http://\S+", node.passes("vitest", "run", "shared-"))
    assert first == second


def test_the_test_after_one_that_killed_the_server_gets_a_new_one(node):
    (node.folder / "killing.test.ts").write_text(
        """
    import { test as base, expect } from "vitest";
    import { vitestFixtures } from "./mock-computer.js";
    const test = base.extend(await vitestFixtures({ command: ["sh", "-c", $START, "sh"] }));
    test("kills", async ({ mockComputer }) => {
      process.kill(Number((await import("node:fs")).readFileSync("pid")), "SIGKILL");
      await expect.poll(() => mockComputer.audit().catch(() => "gone")).toBe("gone");
    });
    test("follows", async ({ mockComputer }) => expect(await mockComputer.audit()).toEqual([]));
    """.replace("$START", json.dumps('echo $$ >pid; exec mock-computer "$@"'))
    )
    output = node.run("vitest", "run", "killing").stdout
    assert re.search(r"kills\n.*No answer from mock-computer", output), output
    assert "1 failed | 1 passed" in output


def test_the_examples_in_the_docs_pass(node):
    page = (ROOT / "docs/guides/typescript.md").read_text()
    blocks = re.findall(r"```ts\n(.*?)```", page, re.DOTALL)
    for number, block in enumerate(blocks):
        kind = "test" if '"vitest"' in block else "node" if '"node:test"' in block else "setup"
        (node.folder / f"docs-{number}.{kind}.ts").write_text(block)
    node.passes("tsc")
    assert "2 passed" in node.passes("vitest", "run", "docs-")
    [for_node] = node.folder.glob("docs-*.node.ts")
    assert "pass 1" in node.passes(*NODE, "--test", for_node.name)


def test_folders_for_a_server_that_takes_none_are_refused(node, joined):
    (node.folder / "folders.test.ts").write_text(
        'import { vitestFixtures } from "./mock-computer.js";\n'
        'await vitestFixtures({ scenarios: "." });'
    )
    assert "started with `--scenarios=" in node.run("vitest", "run", "folders").stdout


@pytest.mark.parametrize("runner", ["vitest", "node:test"])
def test_explore_finds_a_bug_planted_in_the_example(node, printed, runner):
    for name in ("src", "test"):
        shutil.copytree(ROOT / "examples/typescript" / name, node.folder / name)
    (node.folder / "test/mock-computer.ts").write_text(printed)
    job = node.folder / "src/job.ts"
    # It ends its session only after a success.
    noting = job.read_text().replace(
        "} finally {", "} catch (e) { var failed = e; throw e; } finally {"
    )
    job.write_text(noting.replace('"DELETE"', 'failed ? "GET" : "DELETE"'))
    command = {
        "vitest": ["vitest", "run", "test/job", "-t", "pay twice"],
        "node:test": [*NODE, "--test", "test/job.node.ts"],
    }[runner]
    done = node.run("mock-computer", "explore", "--family=agent", "--", *command)
    assert done.returncode == 1, done.stdout
    assert re.search(r"session-leaked(.|\n)*\.ts > a lost response", done.stdout), done.stdout


@pytest.mark.parametrize(
    ("command", "seen", "hidden"),
    [
        (["vitest", "run", "printing"], 9, ["overlaps 1", "overlaps 2", "replaces", "inherits"]),
        ([*NODE, "--test", "printing.node.ts"], 2, []),
    ],
    ids=["vitest", "node:test"],
)
def test_what_a_test_prints_is_reported_once_or_said_to_be_hidden(
    node, joined, command, seen, hidden
):
    node.passes(*command, env={"MOCK_COMPUTER_EXPLORING": "1"})
    reports = dict(joined())
    quiet = reports.pop("only warns")
    assert (quiet.output, quiet.stderr) == ("", "said\n")
    for report in map(reports.pop, hidden):
        assert (report.output, bool(report.output_hidden)) == (None, True)
    assert {name: r.output for name, r in reports.items()} == dict.fromkeys(reports, "said\n")
    assert len(reports) == seen
