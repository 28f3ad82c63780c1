"""One module for each family of cases, with a class for each kind of disturbance."""
