"""Responses that are sent piece by piece: event streams and files."""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator, Callable, Generator, Mapping
from contextlib import closing
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from pydantic_core import to_json
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from mock_computer.runtime.disk import CHUNK
from mock_computer.web.call import Call

log = logging.getLogger("mock_computer")

EVENT_STREAM = "text/event-stream"
BYTES = "application/octet-stream"
_KEEP_ALIVE = ServerSentEvent(comment="ka", sep="\n")
# JSON allows these raw, but some line readers, httpx's among them, break a line at them.
_LINE_BREAKS = [(char.encode(), b"\\u%04x" % ord(char)) for char in "\x85\u2028\u2029"]


def json_line(value: object) -> bytes:
    data = to_json(value, inf_nan_mode="null")
    if not data.isascii():
        for raw, escaped in _LINE_BREAKS:
            data = data.replace(raw, escaped)
    return data


def data_line(value: object) -> bytes:
    """An event's `data:` line, and the blank line that ends the event."""
    return b"data: %s\n\n" % json_line(value)


class EventBatch(NamedTuple):
    """Whole events that follow each other, the first of them at `position`."""

    frames: list[bytes]
    position: int


class EventStream(EventSourceResponse):
    """`on_close` runs even if no event was asked for."""

    def __init__(
        self, call: Call, batches: AsyncIterator[EventBatch], on_close: Callable[[], object]
    ) -> None:
        super().__init__(
            self._joined(batches),
            headers={"content-type": EVENT_STREAM},
            ping=call.project.options.keepalive / 1000,
            ping_message_factory=lambda: _KEEP_ALIVE,
            sep="\n",
        )
        self._on_close = on_close
        self._labels: dict[str, object] = {}  # of the bytes that were yielded last

    async def _joined(self, batches: AsyncIterator[EventBatch]) -> AsyncIterator[bytes]:
        async for frames, position in batches:
            body, events = b"".join(frames), range(position, position + len(frames))
            self._labels = {"body": body, "events": events, "frames": frames}
            yield body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_labeled(message: Message) -> None:
            """Says which events a message holds, so that nobody has to look for them in it."""
            if self._labels and message.get("body") is self._labels["body"]:  # or a keep-alive
                message, self._labels = {**message, **self._labels}, {}
            await send(message)

        try:
            await super().__call__(scope, receive, send_labeled)
        finally:
            self._on_close()


class Download(Response):
    """Sends bytes that a caller may have chosen, so a browser must not run them in our origin."""

    def __init__(
        self,
        call: Call,
        chunks: Generator[bytes],
        content_type: str,
        *,
        filename: str | None = None,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._call = call
        self._chunks = chunks
        self.status_code = status
        self.background = None
        fields = {
            "content-type": content_type if re.fullmatch(r"[ -~]+", content_type) else BYTES,
            "content-security-policy": "sandbox",
            "x-content-type-options": "nosniff",
            **(headers or {}),
        }
        if filename is not None:
            fields["content-disposition"] = _disposition(filename)
        self.init_headers(fields)

    @classmethod
    def of_file(
        cls,
        call: Call,
        file: BinaryIO,
        content_type: str,
        *,
        filename: str | None = None,
        part: range | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> "Download":
        size = os.fstat(file.fileno()).st_size
        span = range(size) if part is None else part
        fields = {"content-length": str(len(span)), **(headers or {})}
        if part is not None:
            fields["content-range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
        status = 200 if part is None else 206
        chunks = _read(file, span)
        next(chunks)  # from here on, closing the generator closes the file
        return cls(call, chunks, content_type, filename=filename, status=status, headers=fields)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._chunks):
            status, headers = self.status_code, self.raw_headers
            await send({"type": "http.response.start", "status": status, "headers": headers})
            try:
                chunk = next(self._chunks, b"")
                for following in self._chunks:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    if self._call.reply.is_over:
                        return
                    await asyncio.sleep(0)
                    chunk = following
            except (OSError, EOFError) as error:
                # The status has gone out, so only the log can say why.
                log.error("Request %s was cut, since a file failed: %s", self._call.id, error)
                self._call.reply.cut()
            else:
                await send({"type": "http.response.body", "body": chunk})


def _read(file: BinaryIO, span: range) -> Generator[bytes]:
    with file:
        yield b""
        file.seek(span.start)
        left = len(span)
        while left:
            if not (chunk := file.read(min(left, CHUNK))):
                raise EOFError("it was shortened while it was sent")
            left -= len(chunk)
            yield chunk


def _disposition(filename: str) -> str:
    plain = re.sub(r'[^ -~]|["\\%;]', "_", filename)
    exact = "" if plain == filename else f"; filename*=UTF-8''{quote(filename, safe='')}"
    return f'attachment; filename="{plain}"{exact}'
