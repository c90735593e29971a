"""Sets two models side by side on the same follow-ups."""
