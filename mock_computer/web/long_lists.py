"""A JSON response with a list that may be too long to encode or send in one go."""

import asyncio
from collections.abc import Iterable

from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mock_computer.runtime.disk import CHUNK
from mock_computer.runtime.sharing import paced


class _InPieces(Response):
    def __init__(self, pieces: list[bytes]) -> None:
        length = str(sum(map(len, pieces)))
        super().__init__(headers={"content-length": length}, media_type="application/json")
        self._pieces = pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        *earlier, last = self._pieces
        for piece in earlier:
            await send({"type": "http.response.body", "body": piece, "more_body": True})
            await asyncio.sleep(0)
        await send({"type": "http.response.body", "body": last})


async def long_list(key: str, items: Iterable[object], **others: object) -> Response:
    """`{key: items, **others}`. Other requests are served while `items` are made."""
    opening, _, closing = to_json({key: [], **others}).partition(b"[]")
    pieces, piece, separator = [], bytearray(opening + b"["), b""
    async for item in paced(items):
        piece += separator + to_json(item, inf_nan_mode="null")
        separator = b","
        if len(piece) >= CHUNK:
            pieces.append(bytes(piece))
            piece.clear()
    return _InPieces([*pieces, bytes(piece + b"]" + closing)])
