"""Which cases there are, in what order they run, and which of them share a run."""
