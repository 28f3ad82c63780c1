"""A server on a thread of the tests' own process, in place of MockComputer's child process.

It starts far sooner, and a test can patch its insides and read its log.
"""

import asyncio
import atexit
import threading
from concurrent.futures import Future

import uvloop

from mock_computer.server import Running, running
from mock_computer.settings import Settings


class BackgroundServer:
    def __init__(self, settings: Settings) -> None:
        """Returns once it listens. Raises StartError."""
        self._started: Future[Running] = Future()
        self._stopping: Future[None] = Future()
        self._thread = threading.Thread(
            target=lambda: uvloop.run(self._serve(settings)), name="mock-computer", daemon=True
        )
        self._thread.start()
        atexit.register(self.stop)
        try:
            started = self._started.result()
        except BaseException:
            self.stop()
            raise
        self.url = started.url
        self.api_key = started.world.api_key

    def take_output(self):
        return ""  # its log goes to `logging`

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if not self._stopping.done():
            self._stopping.set_result(None)
        self._thread.join()

    async def _serve(self, settings: Settings) -> None:
        try:
            async with running(settings) as server:
                self._started.set_result(server)
                await asyncio.wrap_future(self._stopping)
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)


def observers_from_now(server):
    """A list that gets the observer of each project that this MockComputer opens."""
    running, observers = server._server._started.result(), []
    running.world.project_opened.connect(
        lambda p: observers.append(running.observers.by_project[p])
    )
    return observers
