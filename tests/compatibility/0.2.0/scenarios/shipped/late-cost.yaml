description: Most of the turn's cost settles a second after its result.
steps:
  - step: Generating the video
  - usage: {input_tokens: 9000, output_tokens: 400, cost: 0.25}
  - usage:
      additional: [{description: Video generation, amount: 2.5}]
      after: 1s
result:
  summary: The video is being billed.
