"""A trainable head on the frozen features of a pretrained network."""

from typing import Self

import torch
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError


class Headed(nn.Module):
    mean: Tensor
    std: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, pretrained: nn.Module, outputs: int) -> None:
        super().__init__()
        dense = [name for name, layer in pretrained.named_modules() if isinstance(layer, nn.Linear)]
        if not dense:
            raise MutamorphError("model.backbone must end in a dense layer, as a ResNet does.")
        width = pretrained.get_submodule(dense[-1]).in_features
        assert isinstance(width, int)
        pretrained.set_submodule(dense[-1], nn.Identity())
        self.backbone = pretrained.requires_grad_(False)
        self.output = nn.Linear(width, outputs)
        for name, size in {
            "mean": width,
            "std": width,
            "centre": outputs,
            "spread": outputs,
        }.items():
            self.register_buffer(name, torch.full((size,), float(name in ("std", "spread"))))

    def standardise(self, features: Tensor, targets: Tensor | None) -> None:
        """Lets one learning rate serve any backbone, and regression `targets` of any unit."""
        self.mean, self.std = (
            features.mean(0),
            features.std(0, correction=0).mean().expand_as(self.std) * 4 + 1e-6,
        )
        if targets is not None:
            self.centre, self.spread = targets.mean(0), targets.std(0, correction=0) + 1e-6

    def from_features(self, features: Tensor) -> Tensor:
        return self.output((features - self.mean) / self.std) * self.spread + self.centre

    def forward(self, inputs: Tensor) -> Tensor:
        return self.from_features(self.backbone(inputs))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()
        return self
