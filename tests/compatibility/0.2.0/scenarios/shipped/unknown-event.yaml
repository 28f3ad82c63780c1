description: Sends an event of a type that no client knows yet.
steps:
  - step: Planning
  - emit:
      type: plan.updated
      payload: {done: 1, remaining: [review, send], confident: true}
  - step: Following the plan
result:
  summary: Done. A client should have skipped the event that it didn't know.
