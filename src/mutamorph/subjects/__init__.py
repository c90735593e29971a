"""The base of every stage: data sets, models, tasks and training."""
