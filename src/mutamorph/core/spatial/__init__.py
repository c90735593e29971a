"""Answers that have a place in the image: boxes and masks. Importing these loads no torch."""
