"""What Pine lacks: admin routes, faults, journal, audit, guards and the inspector."""
