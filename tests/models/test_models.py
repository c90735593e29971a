import argparse

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torchvision import models
from torchvision.transforms import v2

from mutamorph.core.dataset import Dataset, positions
from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.table import TASKS
from mutamorph.models.inference import infer
from mutamorph.models.kernels import fast_kernels
from mutamorph.models.networks.blueprint import Built
from mutamorph.models.preprocess import preprocess
from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.settings import PreprocessConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import as_model
from mutamorph.subjects.supervised import train_subject
from tests import toys

IMAGES = toys.pictures(5)
FACTORY = f"{toys.__file__}:build"


def expected(network):
    return network.cpu().eval()(torch.tensor(IMAGES) / 255).detach()


@pytest.fixture
def scores(tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)

    def of(source, preprocess=None, **model):
        data = {"format": "numpy", "test": str(tmp_path / "images.npy")}
        model = {key: str(value) for key, value in {"source": source, **model}.items()}
        subject = ConfiguredSubject({"data": data, "model": model, "preprocess": preprocess or {}})
        return subject.model.score_all(subject.inputs("test"))

    return of


def prefixed(state, prefix):
    return {prefix + key: value for key, value in state.items()}


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("w.safetensors", save_file),
        ("w.pt", torch.save),
        ("w.pth", lambda state, path: torch.save(prefixed(state, "module."), path)),
        (
            "w.ckpt",
            lambda state, path: torch.save(
                {
                    "best": np.float64(0.9),
                    "args": argparse.Namespace(lr=1),
                    "state_dict": prefixed(state, "model."),
                },
                path,
            ),
        ),
    ],
)
def test_a_factory_with_weights_runs_in_evaluation_mode(scores, tmp_path, name, save):
    network = toys.build(seed=5)
    save(network.state_dict(), tmp_path / name)
    torch.testing.assert_close(
        scores(FACTORY, weights=tmp_path / name), expected(network), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (toys.build(), r"whole pickled model.*state_dict\(\)"),
        (toys.build(outputs=4).state_dict(), r"another shape: 6.weight \(4, 64\)"),
        (nn.Linear(2, 2).state_dict(), "missing: 0.weight"),
        ({"epoch": 3}, "holds no state dict"),
    ],
)
def test_wrong_weights_are_refused(scores, tmp_path, saved, message):
    torch.save(saved, tmp_path / "w.pt")
    with pytest.raises(MutamorphError, match=message):
        scores(FACTORY, weights=tmp_path / "w.pt")


@pytest.mark.parametrize("dynamic", [None, ({0: torch.export.Dim("batch", max=4)},)])
def test_a_model_exported_in_training_mode_is_evaluated(scores, tmp_path, dynamic):
    network = toys.build()
    program = torch.export.export(network, (torch.rand(3, 3, 20, 20),), dynamic_shapes=dynamic)
    torch.export.save(program, tmp_path / "m.pt2")
    torch.testing.assert_close(scores(tmp_path / "m.pt2"), expected(network), atol=1e-4, rtol=0)


def test_onnx_with_a_fixed_batch_size(scores, tmp_path):
    pytest.importorskip("onnxscript")
    network = nn.Sequential(nn.Conv2d(3, 2, 3), nn.Flatten(), nn.Linear(648, 4)).eval()
    torch.onnx.export(network, (torch.rand(2, 3, 20, 20),), tmp_path / "m.onnx", verbose=False)
    torch.testing.assert_close(scores(tmp_path / "m.onnx"), expected(network), atol=1e-4, rtol=0)


@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
def test_a_fine_tuned_torchvision_model_keeps_its_preprocessing(scores, tmp_path, suffix):
    network = models.mobilenet_v3_small(num_classes=7).eval()
    (torch.save if suffix == ".pt" else save_file)(network.state_dict(), tmp_path / f"w{suffix}")
    own = models.MobileNet_V3_Small_Weights.DEFAULT.transforms()(torch.tensor(IMAGES) / 255)
    found = scores("torchvision:mobilenet_v3_small", weights=tmp_path / f"w{suffix}")
    torch.testing.assert_close(found, network(own).detach())


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        return self.function(inputs)


def wrapped(function, task="classification", outputs=3):
    data = Dataset(positions(5), IMAGES)
    network = nn.Sequential(toys.build(outputs), Lambda(function))
    model = as_model(Built(network), TASKS[task], PreprocessConfig(), data)
    return model.task.probabilities(model.score_all(data))


@pytest.mark.parametrize(
    "ending",
    [
        nn.Softmax(1),
        nn.LogSoftmax(1),
        lambda z: (z, 0),
        lambda z: {"logits": z},
        lambda z: z[..., None, None],
    ],
)
def test_softmax_is_applied_exactly_once(ending):
    torch.testing.assert_close(wrapped(ending), expected(toys.build()).softmax(1))


@pytest.mark.parametrize("ending", [torch.sigmoid, nn.Identity()])
def test_sigmoid_is_applied_exactly_once(ending):
    torch.testing.assert_close(wrapped(ending, "multilabel"), expected(toys.build()).sigmoid())
    single = wrapped(lambda z: ending(z).squeeze(), outputs=1)
    torch.testing.assert_close(single[:, 1:], expected(toys.build(1)).sigmoid())


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (
            lambda z: z.index_fill(0, torch.tensor([len(z) - 1], device=z.device), torch.nan),
            "NaN or infinity for 4",
        ),
        (lambda z: z[:, :, None].expand(-1, -1, 4), "what `task: segmentation` takes"),
        (lambda z: z.view(-1, 3, 1, 1, 1).expand(-1, 3, 4, 2, 2), r"shape \(2, 3, 4, 2, 2\)"),
        (lambda z: z.mean(0), r"shape \(3,\)"),
        (lambda z: z.argmax(1), "Return scores"),
        (lambda z: z @ z, r"failed on inputs of shape \(2, 3, 20, 20\)"),
    ],
)
def test_unusable_outputs_are_named(ending, message):
    with pytest.raises(MutamorphError, match=message):
        wrapped(ending)


def test_a_model_that_views_its_feature_maps_still_runs():
    network = nn.Sequential(
        nn.Conv2d(3, 2, 3), Lambda(lambda x: x.view(len(x), -1)), nn.Linear(648, 3)
    )
    data = Dataset(positions(5), IMAGES)
    model = as_model(Built(network), TASKS["classification"], PreprocessConfig(), data)
    torch.testing.assert_close(model.score_all(data), expected(network))


@given(st.integers(8, 60), st.integers(8, 60), st.integers(4, 40), st.integers(2, 44))
def test_preprocessing_equals_torchvisions(height, width, resize, crop):
    images = torch.tensor(toys.pictures(2, (height, width)))
    steps = v2.Compose([v2.Resize(resize), v2.CenterCrop(crop), v2.Normalize([0.4], [0.3])])
    config = PreprocessConfig(resize=resize, crop=crop, mean=0.4, std=0.3)
    torch.testing.assert_close(preprocess(images, config), steps(images / 255), atol=1e-5, rtol=0)


@given(st.lists(st.integers(1, 60), min_size=4, max_size=4), st.booleans())
def test_resizing_equals_pillows_and_passes_gradients(sides, is_cubic):
    images = torch.tensor(toys.pictures(1, sides[:2]))[:, :1].div(255).requires_grad_()
    name = "bicubic" if is_cubic else "bilinear"
    found = preprocess(images, PreprocessConfig(resize=tuple(sides[2:]), interpolation=name))
    wanted = images[0, 0].detach().numpy()
    for height in (sides[0], sides[2]):
        resized = Image.fromarray(wanted).resize((sides[3], height), Image.Resampling[name.upper()])
        wanted = np.asarray(resized).clip(0, 1)
    np.testing.assert_allclose(found[0, 0].detach(), wanted, atol=1e-5)
    assert torch.autograd.grad(found.sum(), images)[0].isfinite().all()


@pytest.mark.parametrize("side", [28, 29])
@torch.no_grad()
def test_fast_kernels_change_no_result(side):
    pools = nn.MaxPool2d(2), nn.MaxPool2d(2, padding=1), nn.MaxPool2d(2, 1)
    network = nn.Sequential(nn.Conv2d(1, 6, 1), *pools, nn.Flatten(), nn.LazyLinear(400))
    inputs = torch.randn(64, 1, side, side)
    plain = network(inputs)
    with fast_kernels():
        torch.testing.assert_close(network(inputs), plain)


def test_running_out_of_gpu_memory_halves_the_batch():
    sizes = []

    def forward(inputs):
        sizes.append(len(inputs))
        if len(inputs) > 30:
            raise torch.OutOfMemoryError
        return inputs * 2

    inputs = torch.arange(100.0)[:, None]
    [(_, outputs)] = infer([(np.arange(100), inputs)], lambda batch: batch, forward)
    assert sizes == [100, 50, 25, 25, 25, 25]
    assert torch.equal(outputs, inputs * 2)


@pytest.mark.parametrize(
    ("source", "format", "test", "train", "least"),
    [
        ("text_bag", "trec", "trec/TREC_10.label", "trec/train_5500.label", 0.75),
        ("text_lstm", "trec", "trec/TREC_10.label", "trec/train_5500.label", 0.7),
        ("table_mlp", "kdd", "nsl-kdd/KDDTest+.txt", "nsl-kdd/KDDTrain+_20Percent.txt", 0.7),
        ("small_cnn", "idx", "mnist", "mnist", 0.9),
    ],
)
@pytest.mark.long
def test_built_in_models_learn_and_load_again(
    real_data, tmp_path, source, format, test, train, least
):
    data = {"format": format, "test": str(real_data / test), "train": str(real_data / train)}
    spec = {"data": data | {"train_limit": 4000}, "model": {"source": f"builtin:{source}"}}
    weights = str(tmp_path / "model.safetensors")
    train_subject(ConfiguredSubject(spec), TrainingConfig(epochs=3, learning_rate=0.01), weights)
    subject = ConfiguredSubject(spec | {"trained": weights})
    inputs = subject.dataset("test")
    assert (subject.model.predict(inputs) == inputs.labels).mean() > least


def test_a_hugging_face_text_model(real_data):
    pytest.importorskip("transformers")
    data = {"format": "glue", "test": str(real_data / "sst2/SST-2/dev.tsv"), "limit": 40}
    source = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    subject = ConfiguredSubject({"data": data, "model": {"source": source}})
    inputs = subject.dataset("test")
    assert subject.classes == ["NEGATIVE", "POSITIVE"]
    assert (subject.model.predict(inputs) == inputs.labels).mean() > 0.8
