"""A project's findings as the page shows them, with links to their requests."""

from typing import Any

from mock_computer.findings import Finding
from mock_computer.inspector.addressing import HISTORY, named_observer
from mock_computer.inspector.places import place_of
from mock_computer.observers import Observer
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes(HISTORY, ADMIN)
_LISTED = 500


def findings_of(observer: Observer) -> list[Finding]:
    """The pinned findings, then the audit's errors, then its warnings."""
    audited = sorted(observer.audit.findings(), key=lambda finding: finding.severity != "error")
    return observer.pinned + audited


def finding_view(observer: Observer, finding: Finding) -> dict[str, Any]:
    pinned = finding in observer.pinned
    identity = ["pinned", observer.pinned.index(finding)] if pinned else finding.requests[-2:]
    return {
        "key": ".".join([finding.name, *map(str, identity)]),  # stable while the list changes
        "name": finding.name,
        "severity": finding.severity,
        "pinned": pinned,
        "message": finding.message,
        "fix": finding.fix,
        "session": finding.session,
        "links": [_link(observer, seq) for seq in finding.requests],
    }


def _link(observer: Observer, seq: int) -> dict[str, Any]:
    """It has no `place` if the journal has dropped the request."""
    if (entry := observer.history.request(seq)) is None:
        return {"seq": seq}
    return {"seq": seq, "operation": entry.operation, "place": place_of(observer, entry.session)}


@routes.add("GET /findings", "admin.internal.findings", documented=False)
async def listing(call: Call) -> dict[str, object]:
    observer = named_observer(call)
    findings = findings_of(observer)
    return {
        "findings": [finding_view(observer, finding) for finding in findings[:_LISTED]],
        "count": len(findings),
    }
