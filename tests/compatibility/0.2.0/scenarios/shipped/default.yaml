description: A short turn that completes at once and quotes the goal.
steps:
  - reasoning: "The goal is: {{ goal }}"
  - step: Working on it
  - usage: {input_tokens: 120, output_tokens: 30}
result:
  summary: "Done: {{ goal }}"
