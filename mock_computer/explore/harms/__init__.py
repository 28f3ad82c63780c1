"""One module for each harm: when it is found, and when a client isn't to blame."""
