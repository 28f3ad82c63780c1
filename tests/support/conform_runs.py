"""Runs contract cases against a `TraitClient` in this process, which is cheap."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import uvloop

from mock_computer.conform.outcomes import AdapterLost, CaseFailed, CaseSkipped
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.hosting.host import hosting
from mock_computer.settings import Settings
from tests.support.conform_client import TraitClient


class ThreadAdapter:
    def __init__(self, client, threads):
        self.client, self.threads = client, threads

    async def exchange(self, call, line):
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self.threads, self.client.exchange, line)

    async def finish(self):
        return "\n".join(self.client.stderr)


def run_cases(cases, generation, traits, timeout=60):
    """What each case raised, by id. It is None for one that passed."""

    async def run_one(host, case, threads, room):
        async with room:
            variables = host.open_project()
            project = host.server.world.projects[variables["MOCK_COMPUTER_PROJECT"]]
            client = TraitClient(variables, generation, traits)
            sdk = Sdk(ThreadAdapter(client, threads), timeout)
            try:
                await case.run(sdk, CaseServer(host.server, project))
            except (CaseFailed, CaseSkipped, AdapterLost) as outcome:
                return outcome
            finally:
                project.close()
                client.http.close()

    async def run_all(threads):
        room = asyncio.Semaphore(4)
        async with hosting(Settings(), proxy=False) as host:
            return await asyncio.gather(*(run_one(host, case, threads, room) for case in cases))

    cases = sorted(cases, key=lambda case: not case.waits)
    with ThreadPoolExecutor(8) as threads:
        return dict(zip([case.id for case in cases], uvloop.run(run_all(threads)), strict=True))
