"""What exists right now: projects, their sessions, and what each session is waiting for."""

from typing import Any, get_args

from mock_computer import __version__
from mock_computer.domain.operations import OPERATIONS
from mock_computer.domain.problems import CATALOGUE
from mock_computer.domain.project import Project
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.work import Work
from mock_computer.faults.rule import effects
from mock_computer.harness.guards import ADMIN
from mock_computer.harness.inspector.addressing import PROJECT
from mock_computer.harness.observing import observer_of
from mock_computer.runtime.incidents import IncidentKind
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)


def _live_sandboxes(project: Project) -> list[Sandbox]:
    return [sandbox for sandbox in project.sandboxes.values() if sandbox.state != "released"]


def _sessions(project: Project) -> list[Session]:
    return [session for box in _live_sandboxes(project) for session in box.sessions.values()]


def _state(session: Session) -> str:
    work = session.work
    if session.control.human:
        return "human"
    if work is None:
        return "idle"
    return "asking" if work.question else "running"


def _question(work: Work) -> dict[str, Any] | None:
    if (question := work.question) is None:
        return None
    options = []
    if not work.parent.questions_end_turns:  # where they do, a client gets no options either
        asked = next(fact for fact in reversed(work.parent.log.facts) if fact.kind == "question")
        options = asked.data.get("options", [])
    texts = work.redaction().strings({"text": question.text, "options": options})
    return {"id": question.id, **texts}


def _brief(session: Session) -> dict[str, Any]:
    return {"name": session.name, "sandbox_id": session.parent.id, "state": _state(session)}


def session_status(session: Session) -> dict[str, Any]:
    turn = None
    if work := session.work:
        turn = {
            "id": work.turn_id,
            "number": work.number,
            "scenario": work.scenario,
            "waiting_for": work.waiting_for,
            "gate": work.awaited_gate,
            "question": _question(work),
        }
    return _brief(session) | {
        "label": session.secrets.redaction().text(session.label),
        "generation": session.task.generation if session.task else None,
        "artifacts": len(session.artifacts),
        "turn": turn,
    }


@routes.add("GET /__mock/internal/overview", "admin.internal.overview", documented=False)
async def overview(call: Call) -> dict[str, Any]:
    projects = [
        {"id": project.id, "sessions": [_brief(session) for session in _sessions(project)]}
        for project in call.world.projects.values()
    ]
    return {"version": __version__, "projects": projects}


@routes.add(f"GET {PROJECT}/status", "admin.internal.status", documented=False)
async def project_status(call: Call) -> dict[str, Any]:
    project, observer = call.project, observer_of(call)
    severities = [finding["severity"] for finding in observer.audit.findings()]
    gates = (session.work.awaited_gate for session in _sessions(project) if session.work)
    return {
        "now": project.clock.now(),
        "clock": project.options.clock,
        "token": project.first_sandbox().token,
        "sandboxes": [{"id": box.id, "state": box.state} for box in _live_sandboxes(project)],
        "open_gates": sorted(project.open_gates),
        "awaited_gates": sorted({gate for gate in gates if gate}),
        "faults": [armed.describe() for armed in observer.history.faults.all],
        "errors": severities.count("error"),
        "warnings": severities.count("warning"),
    }


@routes.add("GET /__mock/internal/vocabulary", "admin.internal.vocabulary", documented=False)
async def vocabulary() -> dict[str, Any]:
    """What the forms offer, so that they can't fall behind what the admin API takes."""
    options = {
        effect: [
            {
                "name": name,
                "help": field.description,
                "default": None if field.is_required() else field.default,
            }
            for name, field in model.model_fields.items()
            if name in model.options()
        ]
        for effect, model in effects().items()
    }
    return {
        "operations": sorted(OPERATIONS),
        "effects": options,
        "problems": list(CATALOGUE),
        "incidents": [*get_args(IncidentKind), "download"],
    }
