"""A Node program that knows nothing of the mock reaches a Computer's own host."""

import os
import shutil
import subprocess

import pytest

from mock_computer.admin.variables import sdk_variables
from mock_computer.testing import environment
from tests.support import CLEAN_ENV, cli
from tests.support.wire import needs

pytestmark = needs("node")
CLIENT = """
import assert from "node:assert";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import { Worker } from "node:worker_threads";

const { PINE_SANDBOX_ENDPOINT: zone, PINE_SANDBOX_API_KEY: key } = process.env;

async function post(url, token) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(url, { method: "POST", headers, body: "{}" });
  assert(response.ok, `${url}: ${response.status}`);
  return response.json();
}

// Without a port, as a client calls it that was given only the endpoint.
const { token } = await post(`http://api.${zone.split(":")[0]}/v1/control-token`, key);
const { id } = await post(`http://api.${zone}/computer-sandboxes`, token);
const url = new URL(`http://${id}.computer.${zone}/v1/coord/bind-pubkey`);

const [response] = await once(http.get(url), "response");
response.resume();
const code = `import("node:worker_threads").then(async ({ parentPort }) =>
  parentPort.postMessage((await fetch("${url}")).status))`;
const [inWorker] = await once(new Worker(code, { eval: true }), "message");
const { address } = await lookup(url.hostname);
console.log((await fetch(url)).status, response.statusCode, inWorker, address, process.title);
"""
REACHED = "200 200 200 127.0.0.1 mine\n"


@pytest.fixture
def client(tmp_path):
    (tmp_path / "client.mjs").write_text(CLIENT)
    return ["node", tmp_path / "client.mjs"]


@pytest.mark.parametrize("mode", ["--proxy", "--no-proxy"])
def test_under_run_with_node_options_of_its_own(client, mode):
    done = cli("run", mode, "--", *client, env={"NODE_OPTIONS": "--title=mine"})
    assert (done.returncode, done.stdout.replace("::1", "127.0.0.1")) == (0, REACHED), done.stderr
    assert "audit of 5 requests" in done.stderr


def test_from_a_package_in_a_folder_with_an_awkward_name(client, project, tmp_path, monkeypatch):
    copy = shutil.copy(environment._NODE_HOSTS, tmp_path / 'my "报告" \\ hosts.cjs')
    monkeypatch.setattr(environment, "_NODE_HOSTS", os.fspath(copy))
    monkeypatch.setenv("NODE_OPTIONS", "--title=mine")
    variables = environment.merged(sdk_variables(project.url, project.api_key, proxy=True))
    done = subprocess.run(client, env=CLEAN_ENV | variables, capture_output=True, text=True)
    assert done.stdout == REACHED, done.stderr

    monkeypatch.setenv("NODE_OPTIONS", variables["NODE_OPTIONS"])  # as under a `run` already
    assert environment.merged(variables) == variables


STUBBED_RESOLVER = """
const dns = require("node:dns");
for (const owner of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype])
  for (const method of ["lookup", "resolve4"])
    owner[method] = () => { throw new Error("asked the resolver"); };
require(process.argv[1]);
const why = (call) => (async () => call())().catch((e) => console.log((e.cause ?? e).message));
(async () => {
  await why(() => require("node:util").promisify(dns.lookup)("API.pinesandbox.io"));
  await why(() => dns.promises.lookup("pinesandbox.io."));
  await why(() => new dns.promises.Resolver().resolve4("a.computer.pinesandbox.io"));
  await why(() => dns.promises.lookup("notpinesandbox.io.invalid"));
})();
"""


def test_pines_real_hosts_are_never_looked_up():
    command = ["node", "-e", STUBBED_RESOLVER, environment._NODE_HOSTS]
    done = subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    *blocked, other = done.stdout.splitlines()
    assert ["Pine's real service" in line for line in blocked] == [True] * 3
    assert other == "asked the resolver"


def test_a_users_require_stays_the_only_one_that_a_child_gets(project, tmp_path, monkeypatch):
    """Next.js 15 can pass only one `--require` on to its workers."""
    (tmp_path / "mine.cjs").write_text("globalThis.mine = 'mine'")
    monkeypatch.setenv("NODE_OPTIONS", f"--require {tmp_path}/mine.cjs")
    child = """dns.lookup("a.pine.localhost", (_, address) =>
      console.log(mine, address, process.env.NODE_OPTIONS.split("--require").length - 1))"""
    parent = "child_process.spawnSync('node', ['-e', process.argv[1]], { stdio: 'inherit' })"
    command = ["node", "-e", parent, child]
    done = subprocess.run(command, env=CLEAN_ENV | project.env, capture_output=True, text=True)
    assert done.stdout == "mine 127.0.0.1 1\n", done.stderr
