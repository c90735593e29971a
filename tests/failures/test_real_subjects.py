"""A small sample of each real data set through the workflow."""

import numpy as np
import pytest
import torch
from PIL import Image

timm = pytest.importorskip("timm")
RESNET = "resnet18.a1_in1k"


def test_each_data_set_runs_from_files_to_failures(project, real_data):
    def subject(format, path, task, **data):
        path = str(real_data / path)
        return {
            "task": task,
            "data": {
                "format": format,
                "test": path,
                "train": path,
                "limit": 10,
                "train_limit": 40,
                **data,
            },
            "model": {"source": "builtin:head", "backbone": f"timm:{RESNET}"},
            "preprocess": {"resize": [96, 96]},
            "training": {"epochs": 20, "learning_rate": 0.01},
        }

    imagenet = {"format": "folder", "test": str(real_data / "imagenet-sample/images"), "limit": 12}
    mirror = {"use": [{"name": "hflip", "expect": {"scale": -1}}, "blur"]}
    subjects = {
        "imagenet": {"data": imagenet, "model": {"source": f"timm:{RESNET}"}},
        "caltech": subject("caltech", "caltech101", "classification"),
        "cifar": subject("cifar", "cifar10", "classification")
        | {"model": {"source": "builtin:small_cnn"}},
        "voc": subject("voc", "voc", "multilabel"),
        "coco": subject("coco", "coco/annotations/instances_val2017.json", "multilabel"),
        "udacity": subject("udacity", "udacity-sim", "regression") | {"relations": mirror},
    }
    relations = {"use": ["rotation", "blur"]}
    project.configure(
        {"subjects": subjects, "relations": relations, "validity": {"method": "none"}}
    )
    project.run(*(f"results/{name}/failures.parquet" for name in subjects))

    for name in subjects:
        sources, relations = project.table(f"{name}/sources"), project.table(f"{name}/relations")
        assert sources["label"].notna().all()
        assert relations["pairs"].tolist() == [len(sources)] * 2
        assert relations["failures"].sum() == len(project.table(f"{name}/failures"))
    caltech = project.table("caltech/sources")
    assert (caltech["label"] == caltech["prediction"]).mean() >= 0.7
    assert len(project.table("udacity/failures")) > 0

    sources = project.table("imagenet/sources")
    synsets = [
        line.split()[0] for line in (real_data / "imagenet-sample/LOC_synset_mapping.txt").open()
    ]
    assert sources["label"].tolist() == [synsets.index(name[:9]) for name in sources["name"]]
    network = timm.create_model(RESNET, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    photos = [
        transform(Image.open(f"{imagenet['test']}/{name}").convert("RGB"))
        for name in sources["name"]
    ]
    np.testing.assert_array_equal(sources["prediction"], network(torch.stack(photos)).argmax(1))
