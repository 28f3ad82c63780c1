# Screenshots are drawn anew. `screenshot: {from: FILE}` shows your own.
# A capture doesn't hold the files that were delivered: these are stand-ins.
description: Replays a captured turn.
steps:
  - reasoning: I'll read the ledger, then total it by quarter.
  - emit:
      type: activity
      payload:
        activity_id: act_a98892e11b583ecc0fb7
        state: completed
        kind: browser
        title: Open ledger.example.com
        facts:
          page:
            title: ledger.example.com
            url: https://ledger.example.com/2025
  - screenshot: {}
  - emit:
      type: activity
      payload:
        activity_id: act_53e9a98be0de072b4eea
        state: completed
        kind: tool
        title: Totaling the ledger
  - emit:
      type: activity
      payload:
        activity_id: act_470506ad0903569c6b7b
        state: completed
        kind: file
        title: Write scratch.txt
        facts:
          files:
            - path: scratch.txt
              change: created
  - emit:
      type: activity
      payload:
        activity_id: act_2521246e51c960ac3d88
        state: completed
        kind: file
        title: Write out/report.csv
        facts:
          files:
            - path: out/report.csv
              change: created
  - emit:
      type: activity
      payload:
        activity_id: act_bd6b01a1ac7711f9b293
        state: running
        kind: command
        title: Run wc -l out/report.csv
  - emit:
      type: activity
      payload:
        activity_id: act_bd6b01a1ac7711f9b293
        state: completed
        kind: command
        title: Run wc -l out/report.csv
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
