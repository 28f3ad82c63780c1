"""Mistakes of a client that a passing test hides."""
