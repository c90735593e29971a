"""A GPU gives what a CPU gives. With a GPU, all other tests run on it too."""

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import mutamorph
from tests import toys
from tests.workflow import Project

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
IMAGES = toys.pictures(60, size=(48, 64))


def ran(folder, subject, *arguments, **config):
    folder.mkdir()
    np.savez(folder / "set.npz", x=IMAGES, y=np.arange(len(IMAGES)) % 3)
    data = {"format": "numpy", "test": "set.npz"} | subject.pop("data", {})
    (project := Project(folder)).configure(
        {"subjects": {"toy": subject | {"data": data}}, **config}
    )
    project.run(*arguments)
    return project


def test_the_workflow_finds_the_same_failures(tmp_path):
    def failures(name, *options):
        subject = {"model": {"source": f"{toys.__file__}:build"}}
        arguments = "results/toy/failures.parquet", *options
        project = ran(tmp_path / name, subject, *arguments, relations={"use": ["everyday"]})
        return project.table("toy/failures")[["source", "relation", "followup_prediction"]]

    on_cpu = failures("cpu", "--resources", "gpu=0")
    assert len(on_cpu) > 100
    pd.testing.assert_frame_equal(failures("gpu"), on_cpu)


def test_one_seed_trains_the_same_weights(tmp_path):
    def weights(name):
        subject = {"model": {"source": "builtin:small_cnn"}, "data": {"train": "set.npz"}}
        project = ran(tmp_path / name, subject, "results/toy/model.safetensors")
        return load_file(project.results / "toy/model.safetensors")

    torch.testing.assert_close(weights("first"), weights("second"), atol=0, rtol=0)


def test_tf32_stays_off_whatever_the_user_has_set():
    errors = []

    class Exact(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.wide, self.dense = torch.nn.Conv2d(3, 64, 5), torch.nn.Linear(64, 64)

        def forward(self, images):
            found = self.dense(self.wide(images).mT.transpose(1, 3))
            wide, dense = ([p.double() for p in part.parameters()] for part in self.children())
            wanted = torch.conv2d(images.double(), *wide).mT.transpose(1, 3) @ dense[0].T + dense[1]
            errors.append((images.device.type, float((found - wanted).abs().max())))
            return found.mean((1, 2))

    torch.set_float32_matmul_precision("medium")
    try:
        mutamorph.scan(Exact(), IMAGES, relations=["hflip"], validity="none")
    finally:
        torch.set_float32_matmul_precision("highest")
    assert {place for place, _ in errors} == {"cuda"}
    assert max(error for _, error in errors) < 1e-5


def test_more_tiny_images_than_a_grid_has_blocks():
    images = toys.pictures(70_000, size=(4, 4))
    network = toys.build().eval()
    found = mutamorph.scan(network, images, relations=["blur", "rotation"], validity="none")
    wanted = network.cpu()(torch.tensor(images) / 255).argmax(1)
    assert (found.sources["prediction"] == wanted.numpy()).mean() > 0.9999
