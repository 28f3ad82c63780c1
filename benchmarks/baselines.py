"""What mock-computer is measured against: `python baselines.py route|stream PORT`."""

import sys
from collections.abc import AsyncIterator

import uvicorn
from fastapi import FastAPI

app = FastAPI()
kind, port = sys.argv[1], int(sys.argv[2])

if kind == "route":

    @app.get("/status")
    async def status() -> dict[str, str]:
        return {"state": "idle"}

else:
    from sse_starlette import EventSourceResponse

    @app.get("/events")
    async def events(count: int, size: int) -> EventSourceResponse:
        async def one_by_one() -> AsyncIterator[dict[str, str]]:
            data = "x" * size
            for number in range(count):
                yield {"id": str(number), "event": "step", "data": data}

        return EventSourceResponse(one_by_one())


uvicorn.run(app, port=port, loop="uvloop", http="httptools", log_level="warning")
