"""One builder for each source of networks."""
