"""A seed pool without a ranker or a validator."""

import numpy as np

from mutamorph.stages.evolve.pool import choose_pool
from mutamorph.validity.validity import Validity

ANYTHING = Validity().accepts


def pool_of(subject, guides):
    def in_given_order(_data, rows):
        return -np.arange(len(rows)), 0

    options = {"split": "train", "size": 2000, "shortlist": 400, "tolerance": None}
    return choose_pool(subject, guides, in_given_order, ANYTHING, **options)
