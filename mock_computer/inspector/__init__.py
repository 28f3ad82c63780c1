"""The inspector: a web page, and the private routes that it calls."""
