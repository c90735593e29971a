"""The composite-relation study, and the advice that follows from it."""
