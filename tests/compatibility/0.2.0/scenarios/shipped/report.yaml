description: Sends most event types, delivers out/report.csv and leaves a scratch file.
steps:
  - reasoning: I'll read the ledger, then total it by quarter.
  - visit: https://ledger.example.com/2025
  - screenshot:
  - step: Totaling the ledger
  - write: {path: scratch.txt, text: "Q1: 20 + 22\nQ2: 30 + 27\n"}
  - write:
      path: out/report.csv
      text: |
        quarter,total
        Q1,42
        Q2,57
  - shell: wc -l out/report.csv
  - usage: {input_tokens: 1200, output_tokens: 80, cache_read_tokens: 400, cost: 0.0052}
result:
  summary: Wrote the report, with totals for two quarters.
  # scratch.txt isn't named, so it never becomes an artifact.
  artifacts: [out/report.csv]
  findings: {quarters: 2, total: 99}
