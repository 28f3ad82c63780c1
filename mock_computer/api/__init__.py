"""Pine's wire, and nothing else."""
