description: Writes partial.txt, then works until it is canceled or out of time.
steps:
  - write: {path: partial.txt, text: "The work so far.\n"}
  - step: Working through a long list
  - wait: 87600h
result:
  summary: Reached the end of the list.
  # A turn that is cut short still delivers the named files that exist.
  artifacts: [partial.txt]
