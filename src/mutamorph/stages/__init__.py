"""A package for each question. `table` lists them."""
