"""How the inspector's routes name things: by history and session number, which never recur."""

from mock_computer.domain.problems import Problem
from mock_computer.domain.project import Project
from mock_computer.domain.secrets import Redaction
from mock_computer.domain.session import Session
from mock_computer.history.entries import SessionEntry
from mock_computer.observers import Observer, Observers
from mock_computer.web.call import Call

HISTORY = "/__mock/internal/histories/{history}"
SESSION = HISTORY + "/sessions/{number}"


def named_observer(call: Call) -> Observer:
    for observer in Observers.of(call).readable():
        if observer.history.id == call.path_params["history"]:
            return observer
    raise Problem("not-found", "This project's history isn't kept any more.")


def named_entry(call: Call, observer: Observer) -> SessionEntry:
    number = call.path_params["number"]
    for entry in observer.history.sessions.values():
        if str(entry.number) == number:
            return entry
    raise Problem("session-not-found", "This session isn't kept any more.")


def live_project(call: Call, observer: Observer) -> Project | None:
    project = call.world.projects.get(observer.project_id)
    return project if project and Observers.of(call).by_project[project] is observer else None


def live_session(observer: Observer, entry: SessionEntry) -> Session | None:
    sessions = observer.recorder.sessions
    return next((session for session in sessions if sessions[session] is entry), None)


def required_project(call: Call) -> Project:
    if project := live_project(call, named_observer(call)):
        return project
    raise Problem("not-found", "This project has been deleted or reset.")


def required_session(call: Call) -> Session:
    observer = named_observer(call)
    if session := live_session(observer, named_entry(call, observer)):
        return session
    raise Problem("session-not-found", "This session has ended.")


def secrets_in(observer: Observer, entry: SessionEntry | None) -> dict[str, str]:
    """Names by value, of all that the session ever held."""
    if entry is None:
        return {}
    session = live_session(observer, entry)
    return entry.names_by_secret | (session.secrets.names_by_value if session else {})


def redaction_in(observer: Observer, entry: SessionEntry | None) -> Redaction:
    return Redaction(secrets_in(observer, entry))
