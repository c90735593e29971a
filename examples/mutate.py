"""Finds training bugs that a test set misses, and inputs that expose them. Run digits.py first."""

from net import build

import mutamorph

found = mutamorph.evolve(
    build,
    train="digits/train",
    validation="digits/validation",
    test="digits/test",
    training={"epochs": 10, "learning_rate": 0.01},
    operators=["TCL", "HNE", {"name": "TRD", "values": [40]}],
)
print(found)
print(found.mutants[["mutant", "fault", "killed_test", "killed_weak"]])
print(found.summary[["mutant", "suite", "inputs_added", "killed", "original_right"]])
found.report("report.html")
found.export("augmented")
