description: The turn completes, and its summary is really a question. The reply has to be a new run.
steps:
  - write: {path: draft.md, text: "# Reminder\n\nYour invoice is overdue.\n"}
result:
  summary: I drafted the reminder. Shall I send it as it is, or change the tone?
  artifacts: [draft.md]
