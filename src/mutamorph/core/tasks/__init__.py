"""A module for each task, and their table."""
