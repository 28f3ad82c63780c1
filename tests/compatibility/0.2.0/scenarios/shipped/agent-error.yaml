description: The turn fails.
steps:
  - step: Opening the dashboard
result:
  terminal_reason: error
  summary: The browser crashed while the dashboard was loading.
