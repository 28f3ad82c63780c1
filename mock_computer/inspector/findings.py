"""A project's findings, pinned ones first, each with the way to its requests."""

from collections.abc import Sequence
from typing import Literal

from typing_extensions import TypedDict

from mock_computer.inspector.addressing import HISTORY, named_observer
from mock_computer.inspector.places import Place, place_of
from mock_computer.observers import Observer
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes(HISTORY, ADMIN)
_LISTED = 500


class ShownFinding(TypedDict):
    key: str  # stays, while the list changes
    name: str
    severity: Literal["pinned", "error", "warning"]
    message: str
    fix: str
    session: str | None
    requests: Sequence[int]


class RequestLink(TypedDict):
    seq: int
    operation: str | None
    place: Place | None  # none once it has been dropped


class LinkedFinding(ShownFinding):
    links: list[RequestLink]


def findings_of(observer: Observer) -> list[ShownFinding]:
    pinned = [
        ShownFinding(
            key=f"pinned.{number}",
            name=finding.name,
            severity="pinned",
            message=finding.message,
            fix=finding.fix,
            session=None,
            requests=finding.requests,
        )
        for number, finding in enumerate(observer.pinned, 1)
    ]
    audited = [
        ShownFinding(
            key=".".join([finding.name, *map(str, finding.requests[-2:])]),
            name=finding.name,
            severity=finding.severity,
            message=finding.message,
            fix=finding.fix,
            session=finding.session,
            requests=finding.requests,
        )
        for finding in observer.audit.findings()
    ]
    return pinned + sorted(audited, key=lambda finding: finding["severity"] != "error")


def linked(observer: Observer, finding: ShownFinding) -> LinkedFinding:
    def link(seq: int) -> RequestLink:
        if (entry := observer.history.request(seq)) is None:
            return RequestLink(seq=seq, operation=None, place=None)
        return RequestLink(
            seq=seq, operation=entry.operation, place=place_of(observer, entry.session)
        )

    return {**finding, "links": [link(seq) for seq in finding["requests"]]}


@routes.add("GET /findings", "admin.internal.findings", documented=False)
async def listing(call: Call) -> dict[str, object]:
    observer = named_observer(call)
    findings = findings_of(observer)
    return {
        "findings": [linked(observer, finding) for finding in findings[:_LISTED]],
        "count": len(findings),
    }
