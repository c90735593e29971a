"""Discovers the metamorphic relations of a numeric program."""
