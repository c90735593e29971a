"""The human check: a person's answers beside the validator's verdicts."""
