"""Finds where a model breaks, and sets it beside the last release. Run digits.py first."""

import torch
from net import build

import mutamorph


def load(weights: str) -> torch.nn.Module:
    network = build()
    network.load_state_dict(torch.load(weights))
    return network


model, last_release = load("net.pt"), load("old.pt")
relations = ["brightness", "contrast", {"name": "noise", "sigma": 0.1}]

found = mutamorph.scan(model, "digits/test", relations=relations)
print(found)
print(found.relations)
found.report("report.html")

# Both raise an AssertionError if the model may not ship, so they also serve as a test.
print(found.check(max_failure_rate=0.1, min_accuracy=0.9))
print(mutamorph.compare(model, last_release, "digits/test", relations=relations).check())
