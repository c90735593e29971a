"""Transforms that should not change a prediction, and their composition."""
