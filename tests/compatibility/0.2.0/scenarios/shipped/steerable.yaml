description: Keeps running until it is steered, and quotes the steer in the summary.
steps:
  - step: Working until told otherwise
  - wait_for_steer: {as: direction}
  - reasoning: "Changing course: {{ direction }}"
result:
  summary: "You steered: {{ direction }}"
