from mock_computer.admin import controls, fixtures, projects, reports, store, turns

ROUTES = (
    projects.routes,
    fixtures.routes,
    controls.routes,
    reports.routes,
    turns.routes,
    store.routes,
)
