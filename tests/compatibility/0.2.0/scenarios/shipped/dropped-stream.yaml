description: The event stream is cut after three events.
faults:
  - {operation: agent.events, effect: drop_stream, after_events: 3}
steps:
  - repeat: 5
    steps:
      - step: Checking page {{ index }} of 5
result:
  summary: Checked five pages.
