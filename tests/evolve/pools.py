"""A seed pool without a validator."""

from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve.pool import choose_pool
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.validity.validity import Validity

ANYTHING = Validity()


def pool_of(subject, guides):
    config = EvolveConfig(pool="train", pool_size=2000, guided={"shortlist": 400})
    return choose_pool(subject, guides, ANYTHING, config)


def errors_of(models, inputs):
    return Ensemble(models).errors_on(inputs.images, inputs.labels)
