"""Finds the follow-ups that change a prediction: generate, validate, predict, judge."""
