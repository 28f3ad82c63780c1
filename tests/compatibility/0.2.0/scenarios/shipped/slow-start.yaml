description: Begins 1.5 seconds after the run is accepted. Until then there is no current_turn_id.
start_after: 1500ms
steps:
  - step: Starting at last
result:
  summary: Done, after a slow start.
