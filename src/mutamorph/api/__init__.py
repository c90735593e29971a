"""The Python calls. Each chains a stage's steps in one process, and writes no file."""
