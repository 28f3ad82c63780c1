"""The list of projects, and the status of one project or session."""

from typing import Any
from weakref import WeakKeyDictionary

from mock_computer import __version__
from mock_computer.domain.project import ProjectState
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.work import Work
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.inspector import places
from mock_computer.inspector.addressing import (
    HISTORY,
    live_project,
    live_session,
    named_observer,
)
from mock_computer.inspector.findings import finding_view, findings_of
from mock_computer.observers import UNKNOWN_PROJECT, Observer, Observers
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)
# The page asks twice a second, and the audit of a project that has ended no longer changes.
_final_audits: WeakKeyDictionary[Observer, list[Finding]] = WeakKeyDictionary()


def _is_played_live(observer: Observer, entry: SessionEntry) -> bool:
    playback = observer.recorder.playbacks.get(entry.works[-1]) if entry.works else None
    return playback is not None and playback.is_live


def _session_state(observer: Observer, entry: SessionEntry, session: Session | None) -> str:
    if session is None:
        return "ended"
    if session.control.human:
        return "human"
    if session.work is None:
        return "idle"
    if session.work.question:
        return "asking"
    return "live" if _is_played_live(observer, entry) else "running"


def _brief(observer: Observer, entry: SessionEntry, session: Session | None) -> dict[str, Any]:
    return {
        "session": str(entry.number),
        "name": entry.name,
        "sandbox_id": entry.sandbox.id,
        "state": _session_state(observer, entry, session),
    }


def _question(work: Work) -> dict[str, Any] | None:
    if (question := work.question) is None:
        return None
    options = []
    if not work.parent.questions_end_turns:  # where they do, a client gets no options either
        asked = next(fact for fact in reversed(work.parent.log.facts) if fact.kind == "question")
        options = asked.data.get("options", [])
    texts = work.redaction().strings({"text": question.text, "options": options})
    return {"id": question.id, **texts}


def _turn(observer: Observer, entry: SessionEntry, work: Work) -> dict[str, Any]:
    live, transcript = _is_played_live(observer, entry), entry.works[-1].transcript
    steps = (transcript.steps or ()) if live and transcript else ()
    moment = work.awaited_moment
    return {
        "id": work.turn_id,
        "number": work.number,
        "scenario": work.scenario,
        "waiting_for": work.waiting_for,
        "remaining": None if moment is None else max(moment - work.clock.now(), 0),
        "gate": work.awaited_gate,
        "question": _question(work),
        "live": live,
        "written": list(dict.fromkeys(step["write"]["path"] for step in steps if "write" in step)),
    }


def session_status(observer: Observer, entry: SessionEntry) -> dict[str, Any]:
    session, last = live_session(observer, entry), entry.works[-1] if entry.works else None
    return _brief(observer, entry, session) | {
        "label": session.secrets.redaction().text(session.label) if session else "",
        "generation": entry.generation,
        "artifacts": len(entry.artifacts),
        "turn": _turn(observer, entry, session.work) if session and session.work else None,
        "last_turn": last and {"number": last.number, "ending": last.ending and last.ending.reason},
    }


def _project_state(call: Call, observer: Observer) -> str:
    if observer.project_id == UNKNOWN_PROJECT:
        return "unattributed"
    if live_project(call, observer):
        return "live"
    return "reset" if observer.project_id in call.world.projects else "deleted"


def _counted(findings: list[Finding]) -> dict[str, int]:
    errors = sum(finding.severity == "error" for finding in findings)
    return {"findings": len(findings), "errors": errors}


def _outcome(observer: Observer) -> dict[str, Any]:
    """How a project that has ended went."""
    if observer not in _final_audits:
        _final_audits[observer] = observer.audit.findings()
    counts = _counted(observer.pinned + _final_audits[observer])
    verdict = observer.test_report.outcome if observer.test_report else None
    # A test reports its own outcome, and the fixture may then fail it for an audit error.
    return {"verdict": "flagged" if verdict == "passed" and counts["errors"] else verdict, **counts}


def _listed(call: Call, observer: Observer, *, with_ended: bool) -> dict[str, Any]:
    live = {entry: session for session, entry in observer.recorder.sessions.items()}
    entries = observer.history.sessions.values() if with_ended else live
    state = _project_state(call, observer)
    return {
        "project": observer.project_id,
        "title": observer.project_name,
        "history": observer.history.id,
        "state": state,
        **(_outcome(observer) if state in ("reset", "deleted") else {}),
        "requests": observer.history.request_count,
        "sessions": [_brief(observer, entry, live.get(entry)) for entry in entries],
    }


@routes.add("GET /__mock/internal/overview", "admin.internal.overview", documented=False)
async def overview(
    call: Call, project: str = "", history: str = "", name: str = "", session: str = ""
) -> dict[str, Any]:
    """All projects, and the place that the parameters name, whose ended sessions are listed too."""
    observers = Observers.of(call).readable()
    asked = places.Place(project=project, history=history, name=name, session=session)
    place, later = places.find(observers, asked)
    return {
        "version": __version__,
        "place": place,
        "later": later,
        "projects": [
            _listed(call, observer, with_ended=observer.history.id == place["history"])
            for observer in observers
        ],
        "scenario_errors": call.services.library.errors,
    }


def _trouble(sandbox: Sandbox | None) -> str | None:
    """A problem that only a new sandbox or a reset can fix."""
    if sandbox and sandbox.tokens_rejected:
        return "This sandbox rejects its tokens."
    if sandbox and sandbox.lease_expired:
        return "This sandbox's lease has expired."
    return None


def usable_sandboxes(project: ProjectState) -> list[Sandbox]:
    """Those on which a session can be made, the first Computer's first."""
    sandboxes = dict.fromkeys([project.first_sandbox(), *project.sandboxes.values()])
    return [box for box in sandboxes if box.state == "running" and box.computer_id]


def _controls(project: ProjectState, observer: Observer) -> dict[str, Any]:
    works = (session.work for session in observer.recorder.sessions)
    gates = {work.awaited_gate for work in works if work}
    for request in observer.history.requests if observer.history.faults.all else ():
        if request.rule and request.ended is None:
            gates.add(getattr(request.rule, "gate", None))
    return {
        "now": project.clock.now(),
        "clock": project.options.clock,
        "generations": [number for number in (1, 2) if project.options.serves(number)],
        "token": project.first_sandbox().token,
        "usable_sandboxes": [sandbox.id for sandbox in usable_sandboxes(project)],
        "out_of_money": project.spend_limit_reached,
        "open_gates": sorted(project.open_gates),
        "awaited_gates": sorted(gate for gate in gates if gate and gate not in project.open_gates),
    }


@routes.add(f"GET {HISTORY}/status", "admin.internal.status", documented=False)
async def project_status(call: Call) -> dict[str, Any]:
    observer = named_observer(call)
    project, findings = live_project(call, observer), findings_of(observer)
    flagged: dict[int, list[str]] = {}
    for finding in findings:
        for seq in finding.requests:
            flagged.setdefault(seq, []).append(finding.name)
    sandboxes = [
        {
            "id": entry.id,
            "state": entry.state,
            "ended": entry.ended is not None or entry.state == "failed",
            "trouble": _trouble(project.sandboxes.get(entry.id) if project else None),
        }
        for entry in observer.history.sandboxes
    ]
    return {
        "state": _project_state(call, observer),
        "sandboxes": sandboxes,
        "faults": [
            {**armed.describe(), "number": armed.number, "spent": armed.is_spent}
            for armed in observer.history.faults.all
            if not (armed.scenario and armed.is_spent)  # the timeline shows what those did
        ],
        **_counted(findings),
        "flagged": flagged,
        "pinned": [finding_view(observer, finding) for finding in observer.pinned],
        "controls": project and _controls(project, observer),
    }
