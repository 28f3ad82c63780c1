description: Uses a million tokens in ten rounds, so a smaller `max_tokens` ends it.
steps:
  - repeat: 10
    steps:
      - reasoning: Reading part {{ index }} of 10.
      - usage: {input_tokens: 90000, output_tokens: 10000, cost: 0.42}
result:
  summary: Read all ten parts.
