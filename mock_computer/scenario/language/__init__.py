"""The scenario language: its models, and how a file is read, checked and written."""
