description: Asks which quarter, then delivers a CSV.
match:
  goal: quarterly report
steps:
  - reasoning: The ledger covers two quarters.
  - ask: {question: "Which quarter?", as: quarter}
  - write: {path: out/report.csv, text: "quarter,total\n{{ quarter }},42\n"}
  - shell: wc -l out/report.csv
  - usage: {input_tokens: 1200, output_tokens: 80}
result:
  summary: Wrote the {{ quarter }} report.
  artifacts: [out/report.csv]
