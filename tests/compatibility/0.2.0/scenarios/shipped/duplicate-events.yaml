description: The event stream sends every event twice.
faults:
  - {operation: agent.events, effect: duplicate_events}
steps:
  - repeat: 3
    steps:
      - step: Sending reminder {{ index }} of 3
result:
  summary: Sent three reminders.
