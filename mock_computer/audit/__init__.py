"""The audit finds mistakes in a client's requests, even when its tests pass."""
