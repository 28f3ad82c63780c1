description: The first `run` is lost on its way, so no turn starts until it is sent again.
faults:
  - {operation: agent.run, effect: lose_request}
steps:
  - step: Paying the invoice
result:
  summary: Paid the invoice in turn {{ turn }}.
