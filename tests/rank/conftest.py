import numpy as np
import pytest

from mutamorph.models.recipe import TrainingConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import train_subject


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """Makes subjects from one small CNN and scikit-learn's real 8 x 8 digits."""
    from sklearn.datasets import load_digits

    folder, data = tmp_path_factory.mktemp("digits"), load_digits()
    order = np.random.default_rng(0).permutation(len(data.images))
    images, labels = (data.images[order] * 15).astype(np.uint8), data.target[order]
    parts = {"train": slice(0, 800), "validation": slice(800, 1200), "test": slice(1200, 1450)}
    return Digits(folder, {name: (images[at], labels[at]) for name, at in parts.items()})


class Digits:
    def __init__(self, folder, parts):
        self.folder, self.parts, self.saved = folder, parts, 0
        self.weights = str(folder / "model.safetensors")
        spec = {"data": self.data(), "model": {"source": "builtin:small_cnn"}}
        train_subject(ConfiguredSubject(spec), TrainingConfig(epochs=6), self.weights)
        self.model = {"source": "builtin:small_cnn", "weights": self.weights}

    def save(self, images, labels):
        self.saved += 1
        path = self.folder / f"{self.saved}.npz"
        np.savez(path, images=images, **({} if labels is None else {"labels": labels}))
        return str(path)

    def data(self, **changed):
        """A split is replaced by `(images, labels)`, or dropped by `None`."""
        parts = {name: part for name, part in (self.parts | changed).items() if part}
        return {"format": "numpy", **{name: self.save(*part) for name, part in parts.items()}}

    def subject(self, **changed):
        return ConfiguredSubject({"data": self.data(**changed), "model": self.model})
