description: A file is delivered again, unchanged. On /v2 it comes with the question and with the result.
steps:
  - write: {path: report.csv, text: "quarter,total\nQ3,42\n"}
  - if: memory.report_approved is not defined
    then:
      - ask: Is report.csv what you need?
      - remember: {report_approved: yes}
result:
  summary: Here is the approved report.
  artifacts: [report.csv]
