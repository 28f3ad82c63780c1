from mock_computer.admin import controls, projects, reports, store, turns

ROUTES = (projects.routes, controls.routes, reports.routes, turns.routes, store.routes)
