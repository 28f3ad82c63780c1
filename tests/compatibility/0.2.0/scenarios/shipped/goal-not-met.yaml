description: The turn completes, yet the goal wasn't met. Only the summary and a finding say so.
steps:
  - visit: https://billing.example.com/invoices
  - reasoning: No invoice has that number.
result:
  summary: I couldn't find the invoice, so nothing was paid.
  findings: {goal_met: false}
