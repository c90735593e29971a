"""What ranking needs of each modality: keys, vectors, slight changes and PRIMA's input mutants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.core.dataset import Dataset
from mutamorph.core.hashing import content_hash
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import device, take
from mutamorph.models.networks.builtin import RowEncoder
from mutamorph.relations.kinds import builtin
from mutamorph.relations.transforms import Transform, bind
from mutamorph.stages.rank import image_rules, image_views
from mutamorph.stages.rank.spec import FeatureSpec

_TEXT_DIMENSIONS = 1024
_MOST_CATEGORIES = 200
_VARIANTS = 20
_INPUT_RULES = {
    "text": ("character_shuffle", "character_replace", "character_repeat"),
    "table": ("discrete_replace", "continuous_modify"),
}


@dataclass
class Variants:
    """Versions of each input. An id is a row `(input, version)`; one left out equals its input."""

    count: int
    stream: Callable[[], Stream]


def content_keys(batch: Batch) -> np.ndarray:
    if isinstance(batch, Tensor):
        contents = [row.tobytes() for row in batch.cpu().numpy()]
    else:
        contents = [text.encode(errors="replace") for text in batch]
    digests = b"".join(map(content_hash, contents))
    return (np.frombuffer(digests, "<u8") >> 1).astype(np.int64)


@dataclass
class ImageView:
    spec: FeatureSpec

    def vectors(self, batch: Batch) -> dict[str, Tensor]:
        return image_views.image_vectors(batch / 255)

    def slight_changes(self, batch: Batch) -> Iterator[tuple[str, Variants]]:
        for family, changes in image_views.FAMILIES.items():
            yield family, Variants(len(changes), partial(_changed, batch, changes))

    def mutants(self, batch: Batch) -> Iterator[tuple[str, Variants]]:
        shape, spec, images = tuple(batch.shape[1:]), self.spec, batch / 255
        if spec.prima == "full":
            regions = image_rules.patches(shape, spec.patch_size, spec.seed)
        else:
            regions = image_rules.scattered(shape, spec.input_mutants, spec.seed)
        for rule in image_rules.IMAGE_RULES:
            stream = partial(image_rules.image_mutants, images, rule, regions)
            yield rule, Variants(len(regions.positions), stream)


def _changed(batch: Tensor, changes: list[Callable[[Tensor], Tensor]]) -> Stream:
    images, rows = batch / 255, np.arange(len(batch))
    for version, change in enumerate(changes):
        yield np.stack([rows, np.full_like(rows, version)], 1), change(images)


@dataclass
class RuleView:
    """Texts and table rows. Their relations are PRIMA's input rules, drawn many times."""

    spec: FeatureSpec
    data: Dataset

    @cached_property
    def rules(self) -> dict[str, Transform]:
        columns = self.data.columns
        applies = {
            "discrete_replace": any(len(column.categories or ()) > 1 for column in columns),
            "continuous_modify": any(column.std > 0 for column in columns),
        }
        relations = list(map(builtin, _INPUT_RULES[self.data.modality]))
        usable = [relation for relation in relations if applies.get(relation.name, True)]
        return {relation.name: bind(relation, columns) for relation in usable or relations}

    def vectors(self, batch: Batch) -> dict[str, Tensor]:
        if self.data.modality == "text":
            return _text_vectors(batch)
        # The constant lets cosine distance tell a row from its multiples.
        return {"input": functional.pad(self._encoder(batch.float()), (0, 1), value=1)}

    def slight_changes(self, batch: Batch) -> Iterator[tuple[str, Variants]]:
        return self._drawn(batch, _VARIANTS // len(self.rules))

    def mutants(self, batch: Batch) -> Iterator[tuple[str, Variants]]:
        return self._drawn(batch, self.spec.input_mutants)

    def _drawn(self, batch: Batch, count: int) -> Iterator[tuple[str, Variants]]:
        keys = content_keys(batch)

        def stream(rule: str) -> Stream:
            seeds = np.array([derive_seed(self.spec.seed, rule, n) for n in range(count)])
            ids = np.indices((len(batch), count)).reshape(2, -1).T
            for start in range(0, len(ids), 4096):
                rows, versions = (part := ids[start : start + 4096]).T
                yield part, self.rules[rule](take(batch, rows), keys[rows] ^ seeds[versions])

        return ((rule, Variants(count, partial(stream, rule))) for rule in self.rules)

    @cached_property
    def _encoder(self) -> RowEncoder:
        # Of a column such as an identifier, only some values get a dimension.
        columns = [
            replace(column, categories=column.categories and column.categories[:_MOST_CATEGORIES])
            for column in self.data.columns
        ]
        return RowEncoder(columns).to(device())


def _text_vectors(texts: np.ndarray) -> dict[str, Tensor]:
    from sklearn.feature_extraction.text import HashingVectorizer

    hashing = partial(HashingVectorizer, n_features=_TEXT_DIMENSIONS, dtype=np.float32, norm=None)
    spaces = {
        "input": hashing(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]|^"),
        "letters": hashing(ngram_range=(3, 4), analyzer="char_wb"),
    }
    counts = {name: torch.tensor(each.transform(texts).toarray()) for name, each in spaces.items()}
    return {name: each.asinh().to(device()) for name, each in counts.items()}


def view_of(data: Dataset, spec: FeatureSpec) -> ImageView | RuleView:
    return ImageView(spec) if data.modality == "image" else RuleView(spec, data)
