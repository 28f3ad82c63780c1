"""The admin API: projects, faults, the clock, the live agent and reports."""
