"""HTTP machinery that Pine's routes and the harness share."""
