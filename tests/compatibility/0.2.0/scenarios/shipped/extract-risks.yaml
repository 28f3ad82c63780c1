description: Lists the risks in the report that an earlier turn found.
match:
  goal: risks
  remembers: report
steps:
  # The tag selects a scenario even where its `match` doesn't hold.
  - if: memory.report is undefined
    then:
      - finish: {summary: I haven't seen a report yet. Ask me to find the customer report.}
  - reasoning: The report is {{ memory.report }}, from the earlier turn.
result:
  summary: "The top three risks in {{ memory.report }}: renewals, slow support and late billing."
  findings:
    risks: [renewals, slow support, late billing]
