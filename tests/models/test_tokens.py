import numpy as np
import torch

from mutamorph.core.dataset import Dataset, objects, positions
from mutamorph.core.tasks.table import TASKS
from mutamorph.models.tokens import TokenModel


class Uncased(torch.nn.Module):
    rows = 0

    def token_lists(self, texts):
        return [list(text.lower().encode()) for text in texts]

    def tokenize(self, texts):
        rows = list(map(torch.tensor, self.token_lists(texts)))
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)

    def forward(self, tokens):
        self.rows += len(tokens)
        return tokens.sum(1, keepdim=True).float()


def test_texts_with_the_same_tokens_run_once_and_each_gets_its_own_answer():
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("aAbB"), size)) for size in random.integers(1, 12, 600)]
    texts.append("long " * 400)
    model = TokenModel(network := Uncased(), TASKS["regression"], "text")
    found = model.predict(Dataset(positions(len(texts)), objects(texts), modality="text"))
    assert found[:, 0].tolist() == [sum(text.lower().encode()) for text in texts]
    assert network.rows == len(set(map(str.lower, texts)))
