"""A fitted validator: it scores images, and a higher score is further from the clean ones."""

import json
from typing import Self

from torch import Tensor

from mutamorph.core.files import StrPath
from mutamorph.core.predictor import Stream
from mutamorph.data.batches import device
from mutamorph.models.inference import infer
from mutamorph.models.kernels import fast_kernels
from mutamorph.models.networks.weights import read_metadata, read_weights, save_weights
from mutamorph.models.preprocess import preprocess
from mutamorph.models.settings import PreprocessConfig
from mutamorph.validity.auto import Autoencoder
from mutamorph.validity.selforacle import Vae


class Validator:
    def __init__(self, method: str, shape: tuple[int, ...]) -> None:
        self.method, self.shape = method, shape
        self.network = (Vae if method == "selforacle" else Autoencoder)(shape).to(device()).eval()
        self._preprocessing = PreprocessConfig.model_validate(
            {"channels": shape[0], "resize": shape[1:]}
        )

    @classmethod
    def load(cls, path: StrPath) -> Self:
        saved = read_metadata(path)
        validator = cls(saved["method"], tuple(json.loads(saved["shape"])))
        validator.network.load_state_dict(read_weights(path))
        return validator

    def save(self, path: StrPath) -> None:
        save_weights(
            path, self.network.state_dict(), method=self.method, shape=json.dumps(self.shape)
        )

    def prepare(self, images: Tensor) -> Tensor:
        return preprocess(images, self._preprocessing)

    def score(self, images: Tensor) -> Tensor:
        """Takes uint8, or floats in [0, 1], of any size."""
        return self._forward(self.prepare(images.to(device())))

    def run(self, stream: Stream) -> Stream:
        return infer(stream, self.prepare, self._forward)

    def _forward(self, prepared: Tensor) -> Tensor:
        with fast_kernels():
            return self.network(prepared)
