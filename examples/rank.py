"""Chooses which images to label first, and keeps the ranker for later. Run digits.py first."""

from pathlib import Path

import torch
from net import build

import mutamorph

model = build()
model.load_state_dict(torch.load("net.pt"))

# A plain list of files has no labels, as new inputs would not.
images = sorted(Path("digits/test").glob("*/*.png"))
ranked = mutamorph.rank(model, images, validation="digits/validation", train="digits/train")
print(ranked.queue.head(10))

# Here the folders tell the truth, so we can see where the mistakes went.
is_wrong = ranked.queue["prediction"] != [images[n].parent.name for n in ranked.queue["source"]]
print(f"The first 30 of {len(images)} hold {is_wrong[:30].sum()} of the {is_wrong.sum()} mistakes.")

ranked.ranker.save("ranker")
print(mutamorph.rank(model, images[:20], ranker="ranker").queue.head(3))
