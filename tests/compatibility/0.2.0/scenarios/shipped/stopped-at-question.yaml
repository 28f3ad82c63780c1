description: The Computer stops, as an idle one does, once its question has waited for a second.
steps:
  - incident: {kind: stop_sandbox, after: 1s}
  - ask: Which quarter?
  - incident: stop_sandbox  # a quick answer doesn't get around it
