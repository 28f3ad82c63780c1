"""Pine's rules and state. This code is synchronous, and uses no HTTP, SQL, files or processes."""
