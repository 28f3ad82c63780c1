"""Timeline rows for incidents, and for the end of a question, a session or a sandbox."""

from collections.abc import Iterator

from mock_computer.history.entries import IncidentEntry, SandboxEntry, SessionEntry
from mock_computer.history.project import History
from mock_computer.inspector.rows import Row, event_id_before
from mock_computer.inspector.vocabulary import INCIDENTS, INCIDENTS_OF_A_SESSION


def project_marks(history: History, since: float) -> Iterator[Row]:
    for incident in history.incidents:
        if incident.moment >= since:
            yield _incident(incident) | {"session": incident.session_name}
    for session in history.sessions.values():
        if session.ended is not None and session.ended >= since:
            yield _session_end(session, session.ended)
    for sandbox in history.sandboxes:
        if sandbox.ended is not None and sandbox.ended >= since:
            yield _sandbox_end(sandbox, sandbox.ended)


def session_marks(history: History, session: SessionEntry, since: float) -> Iterator[Row]:
    for incident in history.incidents:
        if incident.moment >= since and _strikes(incident, session):
            after = event_id_before(session, incident.events_before[session.number])
            yield _incident(incident) | {"after_event": after}
    for work in session.works:
        if work.unanswered and work.ended is not None and work.ended >= since:
            text = f"The question of turn {work.number} was {work.unanswered}. /v2 sends no event."
            after = event_id_before(session, work.positions.stop)
            row = _mark(f"question{work.number}", work.ended, "question", work.unanswered, text)
            yield row | {"after_event": after, "trouble": True}
    if session.ended is not None:
        at_end = {"after_event": event_id_before(session, len(session.facts))}
        if session.ended >= since:
            yield _session_end(session, session.ended) | at_end
        if (stopped := session.sandbox.ended) is not None and stopped >= since:
            yield _sandbox_end(session.sandbox, stopped) | at_end


def _strikes(incident: IncidentEntry, session: SessionEntry) -> bool:
    is_anothers = incident.session_name != session.name
    to_all = incident.kind == "close_streams" and incident.session_name is None
    if incident.kind in INCIDENTS_OF_A_SESSION and is_anothers and not to_all:
        return False
    return session.number in incident.events_before


def _mark(key: str, moment: float, subject: str, label: str, text: str) -> Row:
    return {"key": key, "moment": moment, "subject": subject, "label": label, "text": text}


def _incident(incident: IncidentEntry) -> Row:
    key, text = f"incident{incident.moment * 1e6:.0f}", INCIDENTS[incident.kind]
    row = _mark(key, incident.moment, "incident", incident.kind, text)
    return row | {"at": incident.at, "trouble": True}


def _session_end(session: SessionEntry, moment: float) -> Row:
    return _mark(f"ended{session.number}", moment, "session", "ended", session.name)


def _sandbox_end(sandbox: SandboxEntry, moment: float) -> Row:
    return _mark(f"ended{moment * 1e6:.0f}", moment, "sandbox", "ended", sandbox.id)
