description: Replays a captured turn.
steps:
  - emit:
      type: activity
      payload:
        activity_id: act_eb3ecd22acf7543b48b1
        state: completed
        kind: tool
        title: Planning
  - emit:
      type: plan.updated
      payload:
        done: 1
        remaining:
          - review
          - send
        confident: true
  - emit:
      type: activity
      payload:
        activity_id: act_fb3d34a01786d56843dd
        state: completed
        kind: tool
        title: Following the plan
result:
  summary: Done. A client should have skipped the event that it didn't know.
