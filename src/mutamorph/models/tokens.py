"""Runs a text transformer on each distinct row of tokens once, in batches of like length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mutamorph.core.predictor import Stream
from mutamorph.data.batches import device, regroup, take
from mutamorph.models.model import Model

_WINDOW = 4096
_TOKENS_A_BATCH = {"cpu": 1024, "cuda": 2**15}


@dataclass(frozen=True)
class TokenModel(Model):
    """An uncased tokenizer, for one, makes a text and its change of case the same tokens."""

    def run(self, stream: Stream, name_of: Callable[[Any], str] = str) -> Stream:
        network: Any = self.network
        for ids, texts in regroup(stream, lambda _: _WINDOW):
            copies: dict[tuple[int, ...], list[int]] = {}
            for row, tokens in enumerate(network.token_lists(texts)):
                copies.setdefault(tuple(tokens), []).append(row)
            for part in _batches(sorted(copies, key=len)):
                rows = [copies[tokens] for tokens in part]
                firsts = np.array([own[0] for own in rows])
                batch = [(np.arange(len(firsts)), texts[firsts])]
                named = ids[firsts]
                for done, scores in super().run(batch, lambda at: name_of(named[at])):  # noqa: B023
                    counts = [len(rows[at]) for at in done]
                    everyone = [row for at in done for row in rows[at]]
                    yield ids[everyone], take(scores, np.arange(len(done)).repeat(counts))


def _batches(ascending: list[tuple[int, ...]]) -> Iterator[list[tuple[int, ...]]]:
    start, most = 0, _TOKENS_A_BATCH[device().type]
    for end, tokens in enumerate(ascending):
        if end > start and (end + 1 - start) * len(tokens) > most:
            yield ascending[start:end]
            start = end
    yield ascending[start:]
