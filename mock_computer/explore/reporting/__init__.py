"""Turns the results of all cases into a report."""
