description: Waits for an answer, and quotes it in the summary.
steps:
  - reasoning: The ledger covers two quarters, and the goal names neither.
  - ask:
      question: Which quarter should I use?
      options: [Q1, Q2]
      as: quarter
  - step: Using {{ quarter }}
  - usage: {input_tokens: 300, output_tokens: 40}
result:
  summary: "You answered: {{ quarter }}"
