description: Replays a captured turn.
steps:
  - reasoning: The ledger covers two quarters, and the goal names neither.
  - ask: Which quarter should I use?
  - emit:
      type: activity
      payload:
        activity_id: act_00750bf5781481bbe6bd
        state: completed
        kind: tool
        title: Using the answer
  - usage:
      input_tokens: 300
      output_tokens: 40
result:
  summary: 'You answered: the answer'
