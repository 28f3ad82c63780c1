"""HTTP machinery that Pine's routes and our own share."""
