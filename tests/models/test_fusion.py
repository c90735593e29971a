"""The fused copy of a network against the network as it was loaded, and `model.precision`."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional
from torchvision import models

import mutamorph
from mutamorph.api.subject import GivenSubject
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import device
from mutamorph.models.fusion import fused
from mutamorph.models.kernels import has_onednn
from mutamorph.models.winograd import Winograd
from mutamorph.subjects.plan import SubjectPlan

needs_onednn = pytest.mark.skipif(not has_onednn(), reason="Layers are fused only on a CPU.")
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 32, 32, 3), np.uint8)
INPUTS = torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255


def trained(build):
    """With batch statistics and scales that folding could get wrong."""
    torch.manual_seed(0)
    network = build()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for values in (layer.weight, layer.running_var):
                values.data.uniform_(0.5, 1.5)
            for values in (layer.bias, layer.running_mean):
                values.data.normal_(0, 0.2)
    return network.eval()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.conv = nn.Conv2d(3, 128, 3, 2), nn.Conv2d(128, 128, 3, padding=1)
        self.norm, self.head = nn.BatchNorm2d(128), nn.Linear(128, 5)

    def forward(self, images):
        return self.head(self.body(self.stem(images)).mean((2, 3)))

    def body(self, x):
        return functional.relu(self.norm(self.conv(x)) + x)


class Reused(Block):
    def body(self, x):
        y = self.conv(x)
        return self.norm(y).relu() + y + torch.relu(self.conv(y) + x.mean((2, 3), keepdim=True))


class Aliased(Block):
    """A trace takes `+=` for a new tensor."""

    def body(self, x):
        kept = y = self.conv(x)
        y += x
        return kept * y


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()

    def forward(self, images):
        return self.block(images if images.shape[1] == 3 else images.repeat(1, 3, 1, 1))


def both(network, **keys):
    subject = GivenSubject({"source": network, **keys}, {"test": (IMAGES, None)})
    return subject.model, fused(subject.model, subject.inputs("test"))


@needs_onednn
@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 20), st.integers(1, 30), st.integers(1, 30), st.booleans())
def test_winograd_is_a_convolution(count, height, width, has_bias):
    torch.manual_seed(count)
    layer = nn.Conv2d(5, 7, 3, padding=1, bias=has_bias).requires_grad_(False)
    inputs = torch.randn(count, 5, height, width)
    found = Winograd(layer.weight, layer.bias, (height, width))(inputs)
    torch.testing.assert_close(found.double(), layer.double()(inputs.double()), atol=1e-5, rtol=0)


@needs_onednn
@torch.no_grad()
@pytest.mark.parametrize(
    "build",
    [Block, Reused, Branching, models.resnet18, lambda: timm.create_model("regnetx_002")],
)
def test_the_fused_copy_answers_as_the_network_at_any_size(build):
    network = trained(build)
    before, names = copy.deepcopy(network.state_dict()), [set(vars(m)) for m in network.modules()]
    model, faster = both(network)
    assert faster is not model
    for inputs in (INPUTS, torch.rand(17, 3, 32, 32), torch.rand(1, 3, 45, 38)):
        wanted = network(inputs)
        assert (faster.outputs(inputs) - wanted).abs().max() < 1e-5 * wanted.abs().max()
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)
    assert [set(vars(layer)) for layer in network.modules()] == names


@needs_onednn
def test_a_copy_that_differs_is_dropped_and_hooks_keep_running():
    model, faster = both(trained(Aliased))
    assert faster is model
    sure = trained(lambda: nn.Sequential(Aliased(), nn.Softmax(1)))
    sure[0].head.bias.data[0] = 20
    model, faster = both(sure)
    assert faster is model
    hooked = trained(Block)
    hooked.norm.register_forward_hook(lambda *_: None)
    model, faster = both(hooked)
    assert faster is model


@torch.no_grad()
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_precision_is_that_of_autocast(precision):
    network = trained(Block)
    model, faster = both(network, precision=precision)
    inputs = INPUTS.to(device())
    with torch.autocast(device().type, getattr(torch, precision)):
        wanted = network(inputs).float()
    step = torch.finfo(getattr(torch, precision)).eps * wanted.abs().max()
    for found in (model.outputs(inputs), faster.outputs(inputs)):
        assert torch.equal(found, found.to(getattr(torch, precision)).float())
        assert (found - wanted).abs().max() <= 2 * step
    assert next(network.parameters()).dtype == torch.float32
    exact = replace(model, precision=torch.float32).outputs(inputs)
    torch.testing.assert_close(exact, network(inputs))


def test_scan_finds_what_only_the_lower_precision_gets_wrong():
    network = nn.Sequential(nn.Flatten(), nn.Linear(3072, 2))
    network[1].weight.data.zero_()
    network[1].bias.data = torch.tensor([1, 1.001])
    for precision, answer in (("float32", 1), ("bfloat16", 0)):
        found = mutamorph.scan(
            network, IMAGES, precision=precision, relations=["hflip"], validity="none"
        )
        assert set(found.sources["prediction"]) == {answer}


def test_a_precision_that_cannot_apply_is_refused():
    with pytest.raises(MutamorphError, match="does not compute with torch"):
        both(lambda x: x.cpu().numpy().mean((2, 3)), precision="bfloat16")
    with pytest.raises(MutamorphError, match="held in bfloat16"):
        both(trained(Block).bfloat16(), precision="float32")


def test_another_precision_predicts_again_and_trains_nothing(tmp_path):
    np.savez(tmp_path / "data.npz", x=IMAGES, y=np.arange(6) % 2)
    data = {
        "format": "numpy",
        "test": str(tmp_path / "data.npz"),
        "train": str(tmp_path / "data.npz"),
    }
    plain, lower = (
        SubjectPlan(Config(subjects={"a": {"data": data, "model": model}}))
        for keys in ({}, {"precision": "bfloat16"})
        for model in [{"source": "builtin:small_cnn", **keys}]
    )
    assert plain.training_settings("a") == lower.training_settings("a")
    assert plain.model_settings("a") != lower.model_settings("a")
