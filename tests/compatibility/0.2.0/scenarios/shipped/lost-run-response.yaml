description: The turn starts, but the response to `run` is lost.
faults:
  - {operation: agent.run, effect: lose_response}
steps:
  - step: Paying the invoice
result:
  summary: Paid the invoice in turn {{ turn }}.
