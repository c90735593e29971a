"""The search for test inputs that kill surviving mutants."""
