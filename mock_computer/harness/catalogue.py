from mock_computer.harness import causing, projects, reports, store, turns
from mock_computer.harness.inspector import (
    actions,
    details,
    feed,
    files,
    findings,
    overview,
    pages,
    vocabulary,
)

ROUTES = (
    projects.routes,
    causing.routes,
    reports.routes,
    turns.routes,
    store.routes,
    pages.routes,
    overview.routes,
    vocabulary.routes,
    feed.routes,
    details.routes,
    findings.routes,
    files.routes,
    actions.routes,
)
