from mock_computer.harness import levers, projects, reports

ROUTES = (projects.routes, levers.routes, reports.routes)
