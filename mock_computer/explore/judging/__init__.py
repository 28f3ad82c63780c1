"""Compares a recorded run with the clean runs, and finds harms."""
