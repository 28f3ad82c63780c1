"""An exploration for a person, for a program, for CI and for a browser."""
