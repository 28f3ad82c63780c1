"""All of the inspector's routes."""

from mock_computer.inspector import (
    actions,
    details,
    feed,
    files,
    findings,
    incidents,
    overview,
    pages,
    vocabulary,
)

ROUTES = (
    pages.routes,
    overview.routes,
    vocabulary.routes,
    feed.routes,
    details.routes,
    findings.routes,
    files.routes,
    actions.routes,
    incidents.routes,
)
