"""Routes for passkeys and orphan tabs, which the mock doesn't emulate."""

from typing import Any

from typing_extensions import TypedDict

from mock_computer.api.access import COMPUTER, EITHER
from mock_computer.domain.problems import Problem
from mock_computer.web.routing import Routes

routes = Routes("", COMPUTER)
_IN_SESSION = "/v1/sessions/{name}/passkeys"


class Passkeys(TypedDict):
    credentials: list[dict[str, Any]]


class Ceremonies(TypedDict):
    ceremonies: list[dict[str, Any]]


class OrphanTabs(TypedDict):
    orphans: list[dict[str, Any]]


@routes.add("GET /v1/passkeys", "passkeys.list")
async def passkeys() -> Passkeys:
    return {"credentials": []}


@routes.add("GET /v1/passkeys/ceremonies", "passkeys.ceremonies")
@routes.add(f"GET {_IN_SESSION}/ceremonies", "passkeys.session_ceremonies", EITHER)
async def ceremonies() -> Ceremonies:
    return {"ceremonies": []}


@routes.add("GET /orphans", "orphan_tabs.list")
async def orphan_tabs() -> OrphanTabs:
    return {"orphans": []}


@routes.add("DELETE /v1/passkeys/{credential_id}", "passkeys.delete")
@routes.add("POST /v1/passkeys/ceremonies/{ceremony_id}", "passkeys.decide")
@routes.add(f"POST {_IN_SESSION}/ceremonies/{{ceremony_id}}", "passkeys.session_decide", EITHER)
@routes.add(f"POST {_IN_SESSION}/intents", "passkeys.intent", EITHER)
@routes.add("DELETE /orphans/{target_id}", "orphan_tabs.close")
async def refuse() -> None:
    """Not emulated. The response is always 501."""
    detail = "mock-computer doesn't emulate passkeys or orphan tabs. Test this against Pine."
    raise Problem("action-not-implemented", detail)
