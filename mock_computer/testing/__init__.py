"""What test authors use. It drives a server only over HTTP."""
