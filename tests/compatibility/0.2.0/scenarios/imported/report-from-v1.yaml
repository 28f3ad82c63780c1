# Screenshots are drawn anew. `screenshot: {from: FILE}` shows your own.
# A capture doesn't hold the files that were delivered: these are stand-ins.
description: Replays a captured turn.
steps:
  - reasoning: I'll read the ledger, then total it by quarter.
  - step: Opened https://ledger.example.com/2025
  - screenshot: {}
  - step: Totaling the ledger
  - emit:
      type: command
      payload:
        command: wc -l out/report.csv
        output: |
          3 out/report.csv
        exit_code: 0
  - usage:
      input_tokens: 1200
      output_tokens: 80
      cache_read_tokens: 400
      cost: 0.0052
  - write:
      path: out/report.csv
      text: |
        A stand-in for a file that the captured turn delivered.
result:
  summary: Wrote the report, with totals for two quarters.
  artifacts:
    - out/report.csv
  findings:
    quarters: 2
    total: 99
