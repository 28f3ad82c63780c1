"""What `run` and `explore` share: a server for one run of a user's command."""
