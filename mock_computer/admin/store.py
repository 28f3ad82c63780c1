"""The admin API for a Computer's artifact store."""

from starlette.responses import Response

from mock_computer.domain.computer import Computer
from mock_computer.domain.store import check_path, full
from mock_computer.runtime import uploads
from mock_computer.web import bodies
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import BYTES, Download

routes = Routes("/__mock/projects/{id}/store", ADMIN)


def _computer(call: Call, computer_id: str) -> Computer:
    return call.project.computer(computer_id or call.project.computer_id)


@routes.add("GET /{path}", "admin.store.read", produces="*/*", open_ended=True)
async def read(call: Call, path: str, computer_id: str = "") -> Response:
    """Of the first Computer, unless `computer_id` names another."""
    stored = _computer(call, computer_id).store.get(check_path(path))
    file = await call.machine.disk.open_intact(stored)
    return Download.of_file(call, file, stored.content_type, filename=path.rpartition("/")[2])


@routes.add("PUT /{path}", "admin.store.write", status=204, accepts=BYTES, open_ended=True)
async def write(call: Call, path: str, computer_id: str = "") -> None:
    """The content type follows from the path's extension."""
    room = _computer(call, computer_id).store.room_for(check_path(path))
    with call.machine.disk.staging() as staged:
        await staged.receive(bodies.upload(call, room, full()))
        # Looked up again, since it may have ended meanwhile.
        uploads.keep(call.machine.disk, _computer(call, computer_id), path, staged)
