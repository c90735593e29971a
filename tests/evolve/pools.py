"""A seed pool without a ranker or a validator."""

import numpy as np

from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve.pool import choose_pool
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.validity.validity import Validity

ANYTHING = Validity()


def pool_of(subject, guides):
    def in_given_order(_data, rows):
        return -np.arange(len(rows)), 0

    config = EvolveConfig(pool="train", pool_size=2000, guided={"shortlist": 400})
    return choose_pool(subject, guides, in_given_order, ANYTHING, config)


def errors_of(models, inputs):
    return Ensemble(models).errors_on(inputs.images, inputs.labels)
