"""One module for each harm: when it is found, and when the client is not to blame."""
