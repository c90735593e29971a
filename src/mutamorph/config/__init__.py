"""The one definition of the config. It imports nothing heavy: the Snakefile loads it."""
