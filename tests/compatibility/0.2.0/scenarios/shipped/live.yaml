description: Does nothing by itself, and plays the steps that a test or the inspector hands it.
steps:
  - live:
