steps:
  - usage: {cost: 0.25, additional: [{description: Video}]}
  - usage: {additional: [{description: Video, amount: 2.5}], after: 30s}
