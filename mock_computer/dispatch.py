"""A request's way from the guards to its handler."""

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
    if not call.reply.delivery.whole:
        call.reply.cut()
        await call.reply.linger()  # uvicorn takes an earlier return for a bug


async def _serve(call: Call) -> None:
    passed_guards = False
    try:
        guards.check(call)
        if permission := guards.preflight(call):
            await permission(call.scope, call.receive, call.reply.send)
            return
        _address(call)
        guards.check_user(call)
    except Problem as refusal:
        call.refusal = refusal
    else:
        passed_guards = True
        if (database := call.machine.database) and database.failure:
            await database.committed("This request changed nothing. Fix the cause, and resend it.")
            if not call.refusal:
                call.check_access()  # again, since what it addresses may have ended meanwhile

    operation, project = call.operation, call.known_project
    is_pines = operation.access.observed if operation else not _is_ours(call)
    if project and is_pines and passed_guards:
        entry = await Observers.of(call).by_project[project].observe(call, _respond)
        level = logging.WARNING if entry.fault else logging.INFO
        if log.isEnabledFor(level):
            log.log(level, "%s %s", project.id, request_line(entry))
        return
    if is_pines and passed_guards:  # what they refuse may be meant for another server
        await Observers.of(call).unattributed.observe(call, _respond)
    else:
        if not call.refusal:
            await read_payload(call)
        await _respond(call, call.reply.send)
    if call.refusal or (operation and operation.documented and call.method != "GET"):
        path = Masking.of(call).text(call.scope["raw_path"].decode())
        slug = f" {call.refusal.slug}" if call.refusal else ""
        log.info("%s %s %s%s", call.method, path, call.reply.delivery.status, slug)


def _is_ours(call: Call) -> bool:
    return bool(call.scope["path"].startswith("/__mock"))


def _address(call: Call) -> None:
    try:
        call.operation = ROUTER.find(call)
    except Problem as refusal:
        call.refusal = refusal
        if not _is_ours(call):
            access.attribute(call)
    else:
        call.reply.is_stream = call.operation.streams
        call.reply.keeps_events = call.operation.name != "agent.events"  # its log is kept anyway
        call.check_access()


async def _respond(call: Call, send: Send) -> None:
    if call.operation and not call.refusal:
        try:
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
    if isinstance(error, OSError):  # a full disk, say
        log.error("Request %s failed: %s", call.id, Masking.of(call).text(str(error)))
        return Problem("internal", machine_refused(error))
    log.exception("Request %s met a bug in mock-computer", call.id)
    return Problem("internal", "This is a bug in mock-computer. Its log has the traceback.")
