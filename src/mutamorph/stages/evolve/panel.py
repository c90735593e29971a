"""The instances of one configuration, as a search consults them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mutamorph.data.batches import device, rows_per_batch
from mutamorph.models.model import Model

_FEWEST_ROWS = 8


@dataclass(frozen=True)
class Oracle:
    """Says how far scores are from a wrong answer: a negative margin is an error."""

    task: str
    tolerance: float = 0.0
    """Regression: the largest error that counts as right."""

    def margins(self, scores: Tensor, labels: Tensor, *, squash: bool) -> Tensor:
        """In logits, or with `squash` in probabilities. Scores are (instances, inputs, outputs)."""
        if self.task == "regression":
            margins = 1 - (scores - labels).abs().amax(-1) / self.tolerance
            return margins.clamp_min(-1) if squash else margins
        if self.task == "multilabel":
            margins = torch.where(labels.bool(), scores, -scores).amin(-1)
            return (margins / 2).tanh() if squash else margins
        values = scores.softmax(-1) if squash else scores
        expected = labels.long()[None, :, None].expand(len(scores), -1, 1)
        others = values.scatter(-1, expected, -torch.inf)
        return values.gather(-1, expected)[..., 0] - others.amax(-1)


class Panel:
    def __init__(self, models: Sequence[Model], oracle: Oracle) -> None:
        self.models, self.oracle = list(models), oracle
        self.passes = 0
        """Images sent through one network. A gradient counts as a second pass."""
        for model in models:
            model.network.requires_grad_(False)

    def margins(self, images: Tensor, labels: Tensor, *, squash: bool = False) -> Tensor:
        """(instances, inputs), on the CPU. A diverged instance is wrong everywhere."""
        if not len(images):
            return torch.zeros(len(self.models), 0)
        self.passes += len(images) * len(self.models) * (1 + images.requires_grad)
        scores = []
        for batch in images.split(max(_FEWEST_ROWS, rows_per_batch(images))):
            prepared = self.models[0].prepare(batch.to(device()))
            scores.append(torch.stack([model.scores(prepared) for model in self.models]).cpu())
        margins = self.oracle.margins(torch.cat(scores, 1), labels, squash=squash)
        return margins.nan_to_num(-1.0, -1.0, -1.0)
