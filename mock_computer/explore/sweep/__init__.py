"""`mock-computer sweep`: plain faults as cases, and the exit status as the verdict."""
