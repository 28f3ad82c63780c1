"""`mock-computer conform`: a contract suite that any SDK can run through a small adapter."""
