description: Replays a captured turn.
steps:
  - reasoning: The ledger covers two quarters, and the goal names neither.
  - ask:
      question: Which quarter should I use?
      options:
        - Q1
        - Q2
  - step: Using the answer
  - usage:
      input_tokens: 300
      output_tokens: 40
result:
  summary: 'You answered: the answer'
