"""Pine's HTTP API. Each feature has one file with its routes and its request and response types."""
