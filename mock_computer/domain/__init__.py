"""Pine's rules. Synchronous, with no HTTP, SQL, files or processes."""
