description: Finds the customer report, and remembers it for the next turn.
match:
  goal: customer report
steps:
  - visit: https://docs.example.com/reports
  - write:
      path: customer-report.md
      text: |
        # Customer report

        - Two large accounts are up for renewal.
        - Support replies take twice as long as last month.
        - The billing migration is a week late.
  - remember: {report: customer-report.md}
result:
  summary: Found this week's customer report and saved it as customer-report.md.
  artifacts: [customer-report.md]
