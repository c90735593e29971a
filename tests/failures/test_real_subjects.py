"""A small sample of each real data set, from its files to its failures."""

import numpy as np
import pytest
import torch
from PIL import Image

from mutamorph.config.root import Config
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import train_subject
from tests.studies import Study

timm = pytest.importorskip("timm")
RESNET = "resnet18.a1_in1k"
RELATIONS = {"use": ["rotation", "blur"]}


def trainee(format, path, task):
    splits = {"test": str(path), "train": str(path), "limit": 10, "train_limit": 40}
    return {
        "task": task,
        "data": {"format": format, **splits},
        "model": {"source": "builtin:head", "backbone": f"timm:{RESNET}"},
        "preprocess": {"resize": [96, 96]},
        "training": {"epochs": 20, "learning_rate": 0.01},
        "relations": RELATIONS,
    }


def studied(folder, subject):
    if "training" in subject:
        config, weights = Config(subjects={"real": subject}), str(folder / "model.safetensors")
        untrained = ConfiguredSubject(config.subject_spec("real").for_training())
        train_subject(untrained, config.subjects["real"].recipe, weights)
        subject = subject | {"model": subject["model"] | {"weights": weights}}
    study = Study(folder / "real", subject, shards=1)
    assert_complete(study.table)
    return study


def assert_complete(table):
    sources, relations = table("sources"), table("relations")
    assert sources["label"].notna().all()
    assert relations["pairs"].tolist() == [len(sources)] * 2
    assert relations["failures"].sum() == len(table("failures"))


@pytest.mark.long
def test_voc_runs_through_the_workflow(project, real_data):
    subjects = {"voc": trainee("voc", real_data / "voc", "multilabel")}
    project.configure({"subjects": subjects, "validity": {"method": "none"}})
    project.run("results/voc/failures.parquet")
    assert_complete(lambda name: project.table(f"voc/{name}"))


def test_every_pair_of_coco_and_cifar_is_judged(tmp_path_factory, real_data):
    coco = trainee("coco", real_data / "coco/annotations/instances_val2017.json", "multilabel")
    cifar = trainee("cifar", real_data / "cifar10", "classification")
    for subject in (coco, cifar | {"model": {"source": "builtin:small_cnn"}}):
        studied(tmp_path_factory.mktemp("real"), subject)


def test_a_head_learns_caltech(tmp_path, real_data):
    subject = trainee("caltech", real_data / "caltech101", "classification")
    sources = studied(tmp_path, subject).table("sources")
    assert (sources["label"] == sources["prediction"]).mean() >= 0.7


def test_a_steering_model_fails_on_udacity(tmp_path, real_data):
    mirror = {"use": [{"name": "hflip", "expect": {"scale": -1}}, "blur"]}
    subject = trainee("udacity", real_data / "udacity-sim", "regression") | {"relations": mirror}
    assert len(studied(tmp_path, subject).table("failures")) > 0


def test_imagenet_has_its_labels_and_timms_own_predictions(tmp_path, real_data):
    data = {"format": "folder", "test": str(real_data / "imagenet-sample/images"), "limit": 12}
    subject = {"data": data, "model": {"source": f"timm:{RESNET}"}, "relations": RELATIONS}
    sources = studied(tmp_path, subject).table("sources")
    synsets = [
        line.split()[0] for line in (real_data / "imagenet-sample/LOC_synset_mapping.txt").open()
    ]
    assert sources["label"].tolist() == [synsets.index(name[:9]) for name in sources["name"]]
    network = timm.create_model(RESNET, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    photos = [
        transform(Image.open(f"{data['test']}/{name}").convert("RGB")) for name in sources["name"]
    ]
    np.testing.assert_array_equal(sources["prediction"], network(torch.stack(photos)).argmax(1))
