"""The reports of `explore` and `conform`. Each one is a handler of the events that they emit."""
