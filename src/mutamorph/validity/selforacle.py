"""SelfOracle's variational autoencoders, as the composite-relation study builds them."""

from itertools import pairwise
from math import prod

import torch
from torch import Tensor, nn
from torch.nn import functional

from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.training import Examples, fit

DIGIT_SIDE = 32
PHOTO_SIZE = (128, 128)


class Vae(nn.Module):
    """Scores an image in [0, 1] by its error when rebuilt from the latent mean."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.is_dense = max(shape[1:]) <= DIGIT_SIDE
        self.encoder, self.decoder, width, latent = (_dense if self.is_dense else _conv)(shape)
        self.mean, self.log_variance = nn.Linear(width, latent), nn.Linear(width, latent)

    def forward(self, images: Tensor) -> Tensor:
        hidden = self.encoder(images)
        mean = self.mean(hidden)
        if not self.training:
            return self._error(mean, images)
        log_variance = self.log_variance(hidden)
        error = self._error(mean + torch.randn_like(mean) * (log_variance / 2).exp(), images)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        # The study sums the error over a digit's pixels but averages it over a photo's.
        return error * (images[0].numel() if self.is_dense else 1) + divergence

    def learn(self, images: Tensor, epochs: int, seed: int) -> None:
        recipe = TrainingConfig(epochs=epochs, batch_size=128, learning_rate=1e-3)
        examples = Examples(images.__getitem__, torch.zeros(len(images)))
        fit([self], [examples], recipe, lambda losses, _: losses.mean(), [seed])

    def _error(self, latent: Tensor, images: Tensor) -> Tensor:
        logits, pixels = self.decoder(latent).flatten(1), images.flatten(1)
        if self.is_dense and not torch.is_grad_enabled():
            # The same cross-entropy. torch's own has no vector kernel, and costs a third of a pass.
            softplus = logits.clamp_(max=80).neg().sigmoid_().log_().neg_()
            return softplus.addcmul_(logits, pixels, value=-1).mean(1)
        if self.is_dense:
            return functional.binary_cross_entropy_with_logits(
                logits, pixels, reduction="none"
            ).mean(1)
        return (logits.sigmoid() - pixels).square().mean(1)


def _dense(shape: tuple[int, ...]) -> tuple[nn.Module, nn.Module, int, int]:
    def layers(*widths: int) -> list[nn.Module]:
        return [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU(True))]

    encoder = nn.Sequential(nn.Flatten(), *layers(prod(shape), 400, 400))
    return encoder, nn.Sequential(*layers(200, 400, 400, prod(shape))[:-1]), 400, 200


def _conv(shape: tuple[int, ...]) -> tuple[nn.Module, nn.Module, int, int]:
    steps = list(zip(pairwise((shape[0], 16, 32, 64, 128, 128)), (2, 1, 2, 1, 2), strict=True))
    inner = (128, shape[1] // 8, shape[2] // 8)
    encoder, decoder = (
        nn.Sequential(),
        nn.Sequential(nn.Linear(1024, prod(inner)), nn.Unflatten(1, inner)),
    )
    for (narrow, wide), stride in steps:
        encoder.extend([nn.Conv2d(narrow, wide, 3, stride, 1), nn.ReLU(True)])
    for (narrow, wide), stride in reversed(steps):
        decoder.extend([nn.ReLU(True), nn.ConvTranspose2d(wide, narrow, 3, stride, 1, stride - 1)])
    return encoder.append(nn.Flatten()), decoder, prod(inner), 1024
