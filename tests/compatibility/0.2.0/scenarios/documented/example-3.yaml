steps:
  - shell:
      run: grep -c -- "$WANTED" attachments/orders.csv
      env: {WANTED: "{{ goal }}"}
      as: search
  - if: search.exit_code != 0
    then:
      - finish: {status: failed, summary: No order matches.}
result:
  summary: "{{ search.output | trim }} orders match."
