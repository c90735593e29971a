"""Reads inputs: a table of formats, and a table of modalities."""
