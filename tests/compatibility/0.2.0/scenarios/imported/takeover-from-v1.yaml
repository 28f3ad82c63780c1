description: Replays a captured turn.
steps:
  - step: Opened https://portal.example.com/login
  - reasoning: This page wants a code that only a person has.
  - takeover: 1s
  - step: Carrying on, signed in
result:
  summary: Finished after a person signed in.
