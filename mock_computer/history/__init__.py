"""The record of what happened in a project. Every report and verdict reads it."""
