"""The YAML language that plays the agent."""
