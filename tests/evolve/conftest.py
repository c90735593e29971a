import numpy as np
import pytest

from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.evolve.pool import read_seeds
from mutamorph.stages.mutation.instances import template
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.stages.mutation.trainer import Trainer


@pytest.fixture(scope="package")
def subject():
    data = {"format": "mlxtend", "test": "m", "train": "m", "train_limit": 1500, "limit": 300}
    return template({"data": data, "model": {"source": "builtin:small_cnn"}})


@pytest.fixture(scope="package")
def digits(subject):
    train = subject.dataset("train")
    return read_seeds(train, np.arange(len(train)), (1, 28, 28))


@pytest.fixture(scope="package")
def instances(subject):
    """By name and role, trained once."""
    recipe = TrainingConfig(epochs=4, batch_size=64, learning_rate=0.01, schedule="linear")
    trainer = Trainer(subject, recipe)
    return {
        (name, role): trainer.instances(Mutant.parse(name), role, count)
        for name in ("original", "control", "HNE-2")
        for role, count in (("guides", 3), ("judges", 5))
    }
