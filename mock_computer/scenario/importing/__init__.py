"""Turns events captured from a real turn into a scenario."""
