# The keys and spellings that no shipped scenario uses.
description: Uses the whole language.
match: {goal: never, goal_regex: "(?P<word>never)", session: main, skill: none, remembers: key}
priority: -3
start_after: 1.5
steps:
  - &thought {reasoning: "{{ session }} {{ turn }} {{ attachments | join }} {{ context }}"}
  - *thought
  - step: 1.10
  - write: {path: a/text.txt, text: "no\r\n{{ secrets | length }}"}
  - write: {path: encoded.txt, base64: aGVsbG8=}
  - write: {path: copied.txt, from: input.txt}
  - shell: {run: 'echo "$WORD $PASSWORD"; exit 3', env: {WORD: "{{ goal }}"}, as: ran}
  - visit: https://example.com/
  - screenshot:
  - download: {filename: now.txt, from: input.txt}
  - download: {filename: later.txt, base64: aGVsbG8=, after: 250ms}
  - download: {filename: stray.txt, text: stray, orphan: true}
  - usage: {input_tokens: 1, output_tokens: 2, cache_read_tokens: 3, cache_write_tokens: 4, cost: 0.5}
  - hold: released
  - wait: 1m30s
  - ask: {question: "Which?", options: [yes, no], context: Pick one., as: choice}
  - remember: {choice: "{{ choice }}", flag: false}
  - emit: {type: novel, payload: {n: 1, text: "1e3", none: null, list: [true]}}
  - incident: lose_terminal
  - repeat: 2
    steps:
      - if: index == 1 and ran.exit_code == 3
        then: [step: "{{ ran.output }}"]
        else: [step: "{{ memory.choice }} {{ memory.flag }} {{ answer }}"]
  - finish: {status: partial, terminal_reason: incomplete, findings: {count: 2, word: no}}
result:
  summary: Used it all.
  artifacts: [a/text.txt, encoded.txt, copied.txt, missing.txt]
faults:
  - {operation: tabs.list, effect: error, problem: internal, applied: yes, retry_after: 2s}
  - {operation: exec, effect: drop_stream, after_events: 1, mid_event: true, how: reset, times: always}
  - {operation: files.*, effect: delay, by: 0.5, skip: 100}
learn: {outcome: clarification_requested, name: all, body: Do it all., questions: ["Why?"], takes: 2s}
