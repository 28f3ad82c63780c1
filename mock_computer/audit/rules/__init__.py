"""One module for each rule. A message says what happened and what it costs."""
