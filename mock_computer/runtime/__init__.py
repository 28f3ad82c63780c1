"""The real world: processes, files, time, cryptography and SQLite."""
