"""One module for each effect: its options, where it applies, and what it does."""
