description: The Computer's services restart mid-turn, which ends it and clears its secrets.
steps:
  - write: {path: partial.txt, text: "The work so far.\n"}
  - step: Working through a long list
  - incident: restart_services
result:
  artifacts: [partial.txt]
