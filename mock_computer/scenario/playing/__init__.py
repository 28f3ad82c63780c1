"""Plays a scenario as the agent of a turn."""
