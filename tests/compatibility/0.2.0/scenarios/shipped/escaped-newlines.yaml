description: The agent's texts hold a backslash and an n where it meant a line break.
steps:
  - reasoning: 'Two invoices are open.\nChecking both.'
result:
  summary: 'These are overdue:\n\n- Invoice 1001\n- Invoice 1002'
