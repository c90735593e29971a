"""One reader for each way to store a data set. None of them loads torch."""
