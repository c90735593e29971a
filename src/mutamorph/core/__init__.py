"""What every other layer speaks of: tasks, data sets, predictors, settings and errors."""
