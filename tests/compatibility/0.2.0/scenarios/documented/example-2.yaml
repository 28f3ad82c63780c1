steps:
  - ask: {question: "Send all three?", options: [yes, no]}
  - if: answer == 'no'
    then:
      - finish: {summary: Nothing was sent.}
  - repeat: 3
    steps:
      - step: Sending reminder {{ index }}
      - wait: 10s
result:
  summary: Sent three reminders.
