"""Pine's wire, and nothing else: one routes file per feature, with its wire models."""
