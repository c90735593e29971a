"""A subject: a model, its task and its data."""
