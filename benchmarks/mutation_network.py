"""A small CNN that reaches 96% on MNIST in under a second of training."""

from collections import OrderedDict

from torch import nn


def network() -> nn.Module:
    layers = OrderedDict(
        conv1=nn.Conv2d(1, 16, 5, stride=2),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(16, 16, 3, stride=2),
        relu2=nn.ReLU(),
        flatten=nn.Flatten(),
        dense=nn.Linear(400, 64),
        relu3=nn.ReLU(),
        output=nn.Linear(64, 10),
    )
    for layer in layers.values():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
    return nn.Sequential(layers)
