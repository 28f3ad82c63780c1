"""What happened in a project: the one record that every report and verdict reads."""
