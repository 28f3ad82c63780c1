"""The path of every request: guards, route, body, journal, audit, fault, access check, handler."""

import asyncio
import logging

from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mock_computer.admin.catalogue import ROUTES as ADMIN_ROUTES
from mock_computer.api import access
from mock_computer.api.catalogue import ROUTES as PINE_ROUTES
from mock_computer.domain.problems import Problem, machine_refused
from mock_computer.history.masking import Masking
from mock_computer.history.timeline import request_line
from mock_computer.inspector.catalogue import ROUTES as INSPECTOR_ROUTES
from mock_computer.observers import Observers
from mock_computer.web import guards
from mock_computer.web.bodies import read_payload
from mock_computer.web.call import Call
from mock_computer.web.routing import Router, Routes

log = logging.getLogger("mock_computer")
log.addHandler(logging.NullHandler())
_routes = Routes("", guards.PUBLIC)


@_routes.add("GET /openapi.json", "admin.openapi", documented=False)
async def _openapi(call: Call) -> Response:
    document = await asyncio.to_thread(call.app.openapi)
    return Response(to_json(document), media_type="application/json")


ROUTER = Router([*PINE_ROUTES, *ADMIN_ROUTES, *INSPECTOR_ROUTES, _routes])


async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
    call = Call(scope, receive, send, scope["app"].services)
    try:
        await _serve(call)
    except ClientDisconnect:
        pass
    except Problem as unsaved:  # the data directory refused a commit
        await _refuse(call, unsaved, call.reply.send_unchecked)
    except Exception as error:  # uvicorn would close the connection, even after a whole response
        await _refuse(call, _internal(call, error), call.reply.send_unchecked)
    if not call.reply.delivery.whole:
        call.reply.cut()
        await call.reply.linger()  # uvicorn logs an error if the app returns before the close


async def _serve(call: Call) -> None:
    try:
        guards.check(call)
        if permission := guards.preflight(call):
            await permission(call.scope, call.receive, call.reply.send)
            return
        _address(call)
        guards.check_user(call)
    except Problem as refusal:  # the request may be meant for another server, so it isn't journaled
        await _refuse(call, refusal, call.reply.send)
        _log_without_project(call, refusal)
        return
    if (database := call.machine.database) and database.failure:
        await database.committed("This request changed nothing. Fix the cause, and resend it.")

    operation, project = call.operation, call.known_project
    if not (operation.access.observed if operation else _is_for_pine(call)):
        if not call.refusal:
            await read_payload(call)
        await _respond(call, call.reply.send)
    elif project and not project.removed:
        entry = await Observers.of(call).by_project[project].observe(call, _respond)
        level = logging.WARNING if entry.fault else logging.INFO
        if log.isEnabledFor(level):
            log.log(level, "%s %s", project.id, request_line(entry))
        return
    else:
        await Observers.of(call).unattributed.observe(call, _respond)
    if call.refusal or (operation and operation.documented and call.method != "GET"):
        _log_without_project(call, call.refusal)


def _is_for_pine(call: Call) -> bool:
    return not call.scope["path"].startswith("/__mock")


def _address(call: Call) -> None:
    """Finds the operation, and the project and session that the journal and the faults need."""
    try:
        call.operation = operation = ROUTER.find(call)
        call.reply.is_stream = operation.streams
        call.reply.keeps_events = operation.name != "agent.events"  # the history has its log
        operation.access.check(call)
    except Problem as refusal:
        call.refusal = refusal
        if not call.operation and _is_for_pine(call):
            access.attribute(call)


async def _respond(call: Call, send: Send) -> None:
    """The only way to a handler."""
    if call.operation and not call.refusal:
        try:
            # The request may have waited for its body or for a fault since it was addressed.
            call.check_access()
            await call.operation.serve(call, send)
        except Problem as refusal:
            call.refusal = refusal
        except ClientDisconnect:
            return
        except Exception as error:
            call.refusal = _internal(call, error)
    if call.refusal:
        await _refuse(call, call.refusal, send)


async def _refuse(call: Call, refusal: Problem, send: Send) -> None:
    handling, delivery = call.handling, call.reply.delivery
    if delivery.status is None:
        handling.problem = delivery.problem = refusal.slug
        handling.detail = refusal.detail
        await call.error_response(refusal)(call.scope, call.receive, send)


def _internal(call: Call, error: Exception) -> Problem:
    if isinstance(error, OSError):  # such as a full disk
        log.error("Request %s failed: %s", call.id, Masking.of(call).text(str(error)))
        return Problem("internal", machine_refused(error))
    log.exception("Request %s met a bug in mock-computer", call.id)
    return Problem("internal", "This is a bug in mock-computer. Its log has the traceback.")


def _log_without_project(call: Call, refusal: Problem | None) -> None:
    path = Masking.of(call).text(call.scope["raw_path"].decode())
    slug = f" {refusal.slug}" if refusal else ""
    log.info("%s %s %s%s", call.method, path, call.reply.delivery.status, slug)
