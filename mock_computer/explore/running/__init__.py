"""Runs the command with a case, and records what happened. It knows nothing of harms."""
