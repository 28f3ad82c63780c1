"""Fault rules: how they are spelled, which one strikes a request, and what it does to it."""
