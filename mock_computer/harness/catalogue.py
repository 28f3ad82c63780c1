from mock_computer.harness import levers, projects, reports
from mock_computer.harness.inspector import actions, feed, files, overview, pages

ROUTES = (
    projects.routes,
    levers.routes,
    reports.routes,
    pages.routes,
    overview.routes,
    feed.routes,
    files.routes,
    actions.routes,
)
