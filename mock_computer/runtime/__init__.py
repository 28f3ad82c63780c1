"""Everything that touches the machine: processes, files, time, cryptography and SQLite."""
