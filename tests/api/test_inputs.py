"""The Python calls take what people have, agree with the workflow, and leave nothing behind."""

import os
import tempfile

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils import data
from torchvision import transforms
from torchvision.datasets import ImageFolder

import mutamorph
from tests import toys
from tests.studies import HARSH, TOY

NAMES = [f"{'abc'[n % 3]}/{n:02}.png" for n in range(45)]
STEPS = [transforms.ToTensor(), transforms.Normalize([0.4] * 3, [0.5] * 3)]
PREPROCESS = {"mean": 0.4, "std": 0.5}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    toys.save_pictures(folder, NAMES)
    return folder


def scan(images, **options):
    return mutamorph.scan(toys.build(), images, relations=HARSH[:2], validity="none", **options)


def test_scan_and_compare_give_the_workflows_tables(project, photos, tmp_path_factory, monkeypatch):
    old = TOY | {"arguments": {"seed": 1}}
    subject = {"data": {"format": "folder", "test": str(photos)}, "model": TOY}
    project.configure(
        {
            "subjects": {"toy": subject | {"preprocess": PREPROCESS}},
            "relations": {"use": HARSH, "strength": 2},
            "review": {"baselines": {"old": {"model": old}}},
            "shard_size": 30,
        }
    )
    project.run("results/toy/baselines/old/new.parquet", "--cores", "all")
    monkeypatch.chdir(empty := tmp_path_factory.mktemp("empty"))
    pytest.importorskip("scipy.stats")  # Older ones open a temporary file when they are imported.
    monkeypatch.setattr(tempfile, "tempdir", str(empty / "missing"))
    options = {"relations": HARSH, "strength": 2, "preprocess": PREPROCESS}
    found = mutamorph.scan(toys.build(), photos, **options)
    compared = mutamorph.compare(toys.build(), toys.build(seed=1), photos, **options)
    for result, home, tables in (
        (found, "toy", ("sources", "relations", "failures")),
        (compared, "toy/baselines/old", ("sources", "relations", "new", "fixed")),
    ):
        for name in tables:
            assert len(getattr(result, name))
            pd.testing.assert_frame_equal(getattr(result, name), project.table(f"{home}/{name}"))
        assert "<table" in result._repr_html_() and "tested copies" in repr(result)
    assert not os.listdir(empty)  # noqa: PTH208
    page = compared.report("page.html").read_text()
    assert page.count('class="gallery"') == 2 and "results/" not in page


def test_a_torch_data_set_is_changed_before_its_own_transform(photos):
    expected = scan(photos, preprocess=PREPROCESS)
    folder = ImageFolder(photos, transforms.Compose(STEPS))
    for images in (folder, data.DataLoader(folder, batch_size=8, shuffle=True, drop_last=True)):
        found = scan(images)
        pd.testing.assert_frame_equal(found.failures, expected.failures)
        assert (
            found.notes["classes"] == list("abc")
            and found.notes["clean"] == expected.notes["clean"]
        )
    assert folder.transform is not None


def test_only_the_rows_that_a_loader_draws_are_tested(photos):
    subset = data.Subset(ImageFolder(photos), range(40, 4, -1))
    loader = data.DataLoader(subset, sampler=data.SubsetRandomSampler([7, 0, 20]))
    names = list(scan(loader).sources["name"])
    assert names == [sorted(NAMES)[row] for row in (40, 33, 20)]


def test_tensors_mappings_and_collated_batches_agree():
    pixels, labels = toys.pictures(12), np.arange(12) % 3
    tensors = data.TensorDataset(torch.tensor(pixels) / 255, torch.tensor(labels))
    records = data.StackDataset(image=list(pixels), label=labels.tolist())
    collated = data.DataLoader(tensors, 5, collate_fn=lambda rows: data.default_collate(rows))
    expected = scan(pixels, labels=labels).sources
    for images in (tensors, records, collated):
        pd.testing.assert_frame_equal(scan(images).sources, expected)


def test_normalised_tensors_are_refused_with_the_remedy():
    with pytest.raises(mutamorph.MutamorphError, match="leave normalisation to `preprocess`"):
        scan(data.TensorDataset(torch.randn(4, 3, 8, 8)))
