from mock_computer.harness import causing, projects, reports, store, turns
from mock_computer.harness.inspector import actions, feed, files, overview, pages

ROUTES = (
    projects.routes,
    causing.routes,
    reports.routes,
    turns.routes,
    store.routes,
    pages.routes,
    overview.routes,
    feed.routes,
    files.routes,
    actions.routes,
)
