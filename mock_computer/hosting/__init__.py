"""Runs a user's command against a server, for `run`, `explore` and `conform`."""
