"""Finds what a route's path names. Paths use history ids and session numbers, which are unique."""

from mock_computer.domain.problems import Problem
from mock_computer.domain.project import ProjectState
from mock_computer.domain.secrets import Redaction, layered
from mock_computer.domain.session import Session
from mock_computer.history.entries import SessionEntry
from mock_computer.history.masking import Masking
from mock_computer.history.requests import RequestEntry
from mock_computer.observers import Observer, Observers
from mock_computer.web.call import Call

HISTORY = "/__mock/internal/histories/{history}"
SESSION = HISTORY + "/sessions/{number}"


def named_observer(call: Call) -> Observer:
    for observer in Observers.of(call).readable():
        if observer.history.id == call.path_params["history"]:
            return observer
    raise Problem("not-found", "The server no longer keeps this project's history.")


def named_entry(call: Call, observer: Observer) -> SessionEntry:
    number = call.path_params["number"]
    for entry in observer.history.sessions.values():
        if str(entry.number) == number:
            return entry
    raise Problem("session-not-found", "The server no longer keeps this session.")


def live_project(call: Call, observer: Observer) -> ProjectState | None:
    project = call.world.projects.get(observer.project_id)
    return project if project and Observers.of(call).by_project[project] is observer else None


def live_session(observer: Observer, entry: SessionEntry) -> Session | None:
    sessions = observer.recorder.sessions
    return next((session for session in sessions if sessions[session] is entry), None)


def required_project(call: Call) -> ProjectState:
    if project := live_project(call, named_observer(call)):
        return project
    raise Problem("not-found", "This project has been deleted or reset.")


def required_session(call: Call) -> Session:
    observer = named_observer(call)
    if session := live_session(observer, named_entry(call, observer)):
        return session
    raise Problem("session-not-found", "This session has ended.")


def redaction_in(session: SessionEntry) -> Redaction:
    """Covers every secret that the session ever held."""
    return Redaction(session.names_by_secret)


def masking_for(call: Call, request: RequestEntry) -> Masking:
    """Also covers values that became secrets of the session after the request."""
    known_then = request.raw.names_by_secret if request.raw else {}
    known_now = request.session.names_by_secret if request.session else {}
    return Masking(layered(known_now, known_then), call.world.api_key, clips=False)
