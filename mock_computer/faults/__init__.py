"""Fault rules: their options, how one is chosen for a request, and how it is injected."""
