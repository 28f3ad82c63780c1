"""The operations, fault effects and incidents that the page's forms offer."""

from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from mock_computer.domain.problems import CATALOGUE, CODES
from mock_computer.faults.rule import effects
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("/__mock/internal", ADMIN)

INCIDENTS = {
    "restart_services": "Turns fail, streams end, and terminals and secrets are lost.",
    "close_streams": "Open event streams end, and nothing else changes.",
    "lose_terminal": "The session's exec is refused until its terminal is recreated.",
    "reject_tokens": "The Computer's tokens get 401 from now on.",
    "expire_lease": "Every request except GET gets 403 from now on.",
    "stop_sandbox": "The Computer is saved and its sandbox released, as when it is idle.",
    "lose_sandbox": "The sandbox and its sessions are gone, without a save.",
    "fail_sandbox": "The sandbox fails, and its sessions are gone without a save.",
    "fail_save": "The Computer's next save fails. A stop succeeds, but keeps the older state.",
    "age_sandbox": "The sandbox has one hour of running time left.",
    "spend_limit": "The project reaches its spend limit. Turns end, and new ones get 403.",
    "prune_history": "The session's events so far are hidden, and an older cursor gets 410.",
    "fail_handoff": "The next time that a person hands control back, the handoff fails.",
    "download": "A download lands in the session, or without one as an orphan.",
}
INCIDENTS_OF_A_SESSION = (
    "close_streams",
    "lose_terminal",
    "prune_history",
    "fail_handoff",
    "download",
)
_SUGGESTIONS = {"problem": list(CATALOGUE), "code": list(CODES)}


def _option(name: str, field: FieldInfo) -> dict[str, Any]:
    is_choice = get_origin(field.annotation) is Literal
    return {
        "name": name,
        "help": field.description,
        "is_text": str in (field.annotation, *get_args(field.annotation)),
        "default": None if field.is_required() else field.default,
        "choices": get_args(field.annotation) if is_choice else None,
        "suggestions": _SUGGESTIONS.get(name),
    }


@routes.add("GET /vocabulary", "admin.internal.vocabulary", documented=False)
async def vocabulary() -> dict[str, Any]:
    return {
        "effects": {
            effect: {
                "help": model.__doc__,
                "operations": sorted(model.applies_to),
                "options": [_option(name, model.model_fields[name]) for name in model.options()],
            }
            for effect, model in effects().items()
        },
    }
