"""A server on a thread and an event loop of its own, so that any number fit in one process."""

import asyncio
import atexit
import threading
from concurrent.futures import Future

import uvloop

from mock_computer.runtime.descriptors import fill_standard_streams
from mock_computer.server import Running, running
from mock_computer.settings import Settings


class BackgroundServer:
    def __init__(self, settings: Settings) -> None:
        """Returns once it listens. Raises StartError."""
        fill_standard_streams()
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
