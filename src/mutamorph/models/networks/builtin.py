"""Small networks to train: for images, texts and table rows."""

import re
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

import torch
from torch import Tensor, nn

from mutamorph.core.dataset import Column
from mutamorph.core.errors import MutamorphError
from mutamorph.models.networks.blueprint import Blueprint

_VOCABULARY = 2**15
_MOST_WORDS = 256


def small_cnn(blueprint: Blueprint, width: int = 8, hidden: int = 64) -> nn.Module:
    features = _layers(
        conv1=nn.Conv2d(blueprint.shape[0], width, 5, stride=2, padding=2),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(width, 2 * width, 3, stride=2, padding=1),
        relu2=nn.ReLU(),
        flatten=nn.Flatten(),
    )
    return _layers(
        **dict(features.named_children()),
        dense=nn.Linear(_width(features, blueprint), hidden),
        relu3=nn.ReLU(),
        output=nn.Linear(hidden, blueprint.outputs),
    )


def lenet5(blueprint: Blueprint) -> nn.Module:
    features = _layers(
        conv1=nn.Conv2d(blueprint.shape[0], 6, 5, padding=2),
        relu1=nn.ReLU(),
        pool1=nn.MaxPool2d(2),
        conv2=nn.Conv2d(6, 16, 5),
        relu2=nn.ReLU(),
        pool2=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
    )
    return _layers(
        **dict(features.named_children()),
        dense1=nn.Linear(_width(features, blueprint), 120),
        relu3=nn.ReLU(),
        dense2=nn.Linear(120, 84),
        relu4=nn.ReLU(),
        output=nn.Linear(84, blueprint.outputs),
    )


def deepcrime_cnn(blueprint: Blueprint) -> nn.Module:
    """DeepCrime's MNIST subject, with Keras's initial weights."""
    features = _layers(
        conv1=nn.Conv2d(blueprint.shape[0], 32, 3),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(32, 64, 3),
        relu2=nn.ReLU(),
        pool=nn.MaxPool2d(2),
        dropout1=nn.Dropout(0.25),
        flatten=nn.Flatten(),
    )
    network = _layers(
        **dict(features.named_children()),
        dense=nn.Linear(_width(features, blueprint), 128),
        relu3=nn.ReLU(),
        dropout2=nn.Dropout(0.5),
        output=nn.Linear(128, blueprint.outputs),
    )
    for name, values in network.named_parameters():
        (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(values)
    return network


class TextBag(nn.Module):
    """The mean embedding of hashed words and word pairs, and a dense layer."""

    def __init__(self, blueprint: Blueprint, width: int = 32, hidden: int = 64) -> None:
        super().__init__()
        self.embedding = nn.EmbeddingBag(_VOCABULARY, width, padding_idx=0)
        nn.init.normal_(self.embedding.weight, std=0.05)
        self.dense = nn.Linear(width, hidden)
        self.relu = nn.ReLU()
        self.output = nn.Linear(hidden, blueprint.outputs)

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        rows = [["^", *_words(text)] for text in texts]
        return _hashed([[*words, *map(" ".join, pairwise(words))] for words in rows])

    def forward(self, tokens: Tensor) -> Tensor:
        return self.output(self.relu(self.dense(self.embedding(tokens))))


class TextLstm(nn.Module):
    """A bidirectional LSTM over hashed words."""

    def __init__(self, blueprint: Blueprint, width: int = 32, hidden: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Embedding(_VOCABULARY, width, padding_idx=0)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.lstm = nn.LSTM(width, hidden, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * hidden, blueprint.outputs)

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        return _hashed([["^", *_words(text)] for text in texts])

    def forward(self, tokens: Tensor) -> Tensor:
        lengths = (tokens != 0).sum(1).cpu()
        packed = nn.utils.rnn.pack_padded_sequence(
            self.embedding(tokens), lengths, batch_first=True, enforce_sorted=False
        )
        _, (last, _) = self.lstm(packed)
        return self.output(torch.cat(tuple(last), 1))


class RowEncoder(nn.Module):
    """Numbers standardised and squashed, categories one-hot. Unknown cells become zeros."""

    mean: Tensor
    std: Tensor
    spread: Tensor
    category: Tensor

    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__()
        slots = [
            (index, code, column.mean, column.std or 1.0)
            for index, column in enumerate(columns)
            for code in ([-1] if column.categories is None else range(len(column.categories)))
        ]
        for name, values in zip(
            ("spread", "category", "mean", "std"), zip(*slots, strict=True), strict=True
        ):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        values = rows[:, self.spread]
        numeric = ((values - self.mean) / self.std).asinh().nan_to_num()
        return torch.where(self.category < 0, numeric, values == self.category)


def table_mlp(blueprint: Blueprint, hidden: int = 64) -> nn.Module:
    encoder = RowEncoder(blueprint.columns)
    return _layers(
        encoder=encoder,
        dense1=nn.Linear(len(encoder.spread), hidden),
        relu1=nn.ReLU(),
        dense2=nn.Linear(hidden, hidden),
        relu2=nn.ReLU(),
        output=nn.Linear(hidden, blueprint.outputs),
    )


def _layers(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _width(features: nn.Module, blueprint: Blueprint) -> int:
    try:
        with torch.no_grad():
            return features.eval()(torch.zeros(1, *blueprint.shape)).shape[1]
    except RuntimeError:
        raise MutamorphError(
            f"Images of shape {blueprint.shape} are too small here. Set preprocess.resize."
        ) from None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", text.lower())[:_MOST_WORDS]


def _hashed(rows: Sequence[Sequence[str]]) -> Tensor:
    width = max(map(len, rows))
    ids = [[1 + crc32(word.encode()) % (_VOCABULARY - 1) for word in row] for row in rows]
    return torch.tensor([row + [0] * (width - len(row)) for row in ids])
