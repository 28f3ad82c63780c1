description: Replays a captured turn.
steps:
  - emit:
      type: activity
      payload:
        activity_id: act_eb3ecd22acf7543b48b1
        state: completed
        kind: browser
        title: Open portal.example.com
        facts:
          page:
            title: portal.example.com
            url: https://portal.example.com/login
  - reasoning: This page wants a code that only a person has.
  - takeover: 1s
  - emit:
      type: activity
      payload:
        activity_id: act_470506ad0903569c6b7b
        state: completed
        kind: tool
        title: Carrying on, signed in
result:
  summary: Finished after a person signed in.
