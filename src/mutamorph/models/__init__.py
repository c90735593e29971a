"""Runs models: a table of sources, one inference loop and one training loop."""
