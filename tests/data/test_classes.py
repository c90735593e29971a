import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.datasets import ImageFolder

import mutamorph
from mutamorph.core.errors import MutamorphError
from mutamorph.subjects.configured import ConfiguredSubject
from tests import toys
from tests.toys import save_pictures

TOYS = toys.__file__


def labels_by_folder(tmp_path, folders, outputs, listed=None, train=None):
    data = {"format": "folder", "test": str(tmp_path / "test")}
    save_pictures(tmp_path / "test", [f"{name}/a.png" for name in folders])
    if train:
        save_pictures(tmp_path / "train", [f"{name}/a.png" for name in train])
        data["train"] = str(tmp_path / "train")
    if listed:
        (tmp_path / "classes.txt").write_bytes(listed.encode())
        data["classes"] = str(tmp_path / "classes.txt")
    model = {"source": f"{TOYS}:build", "arguments": {"outputs": outputs}}
    found = ConfiguredSubject({"data": data, "model": model}).dataset("test")
    return dict(zip([name.split("/")[0] for name in found.names], found.labels, strict=True))


@pytest.mark.parametrize(
    ("folders", "outputs", "options", "expected"),
    [
        (["1", "9", "2"], 10, {}, [1, 9, 2]),
        (["01", "10", "02"], 11, {}, [1, 10, 2]),
        (["1", "2", "3"], 3, {}, [0, 1, 2]),
        (["cat", "dog", "unlabeled"], 2, {}, [0, 1, -1]),
        (["1", "10", "2"], 3, {"listed": "1\n2\n10\n"}, [0, 2, 1]),
        (["cat", "dog"], 2, {}, [0, 1]),
        (["cat", "dog"], 3, {"train": ["ant", "cat", "dog"]}, [1, 2]),
        (["cat", "Polar_bear"], 3, {"listed": "\ufeffpolar bear\r\n\r\nant \r\nCAT\r\n"}, [2, 0]),
        (
            ["n02", "n00000002", "tench"],
            3,
            {"listed": "n00000001 tench, Tinca\nn00000002 a\nn02"},
            [2, 1, 0],
        ),
        (["cafe\u0301"], 2, {"listed": "tea\ncaf\u00e9"}, [1]),
        (["0", "2"], 3, {"listed": "shirt\nshoe\nbag"}, [0, 2]),
    ],
)
def test_folders_map_to_outputs_by_name(tmp_path, folders, outputs, options, expected):
    found = labels_by_folder(tmp_path, folders, outputs, **options)
    np.testing.assert_array_equal([found[name] for name in folders], expected)


@pytest.mark.parametrize(
    ("folders", "outputs", "listed", "message"),
    [
        (["1", "10", "2"], 4, None, "cannot be told"),
        (["cat", "dog"], 3, None, "2 classes .* 3 outputs"),
        (["cat", "dgo"], 2, "cat\ndog", "match none.*dgo"),
        (["crane"], 2, "crane\ncrane", "or several.*crane"),
        (["cat"], 2, "name\ncat\ndog", "lists 3 classes, but the model has 2"),
    ],
)
def test_an_unclear_mapping_is_refused(tmp_path, folders, outputs, listed, message):
    with pytest.raises(MutamorphError, match=message):
        labels_by_folder(tmp_path, folders, outputs, listed)


def numbered_folders(folder, numbers):
    """Each image's grey level is ten times its folder's number."""
    for number in numbers:
        (folder / str(number)).mkdir()
        for name in "ab":
            Image.new("L", (8, 8), 10 * number).save(folder / str(number) / f"{name}.png")


def knowing(order):
    levels = torch.tensor([10.0 * int(name) for name in order])
    return lambda images: -(images.mean((1, 2, 3))[:, None] * 255 - levels).abs()


@pytest.mark.parametrize("numbers", [range(12), range(1, 13), range(1, 11), [2, 10, 20]])
def test_the_labels_show_in_which_order_numbered_folders_were_trained(tmp_path, numbers):
    numbered_folders(tmp_path, numbers)
    orders = ImageFolder(tmp_path).classes, list(map(str, numbers))
    options = {"relations": ["hflip"], "validity": "none"}
    for order in orders:
        notes = mutamorph.scan(knowing(order), tmp_path, **options).notes
        assert (notes["classes"], notes["clean"]["value"]) == (order, 1)
    both = mutamorph.compare(*map(knowing, orders), tmp_path, **options)
    assert both.notes["clean"]["value"] == both.notes["baseline_clean"]["value"] == 1


def test_the_order_is_found_where_the_test_split_lacks_folders(tmp_path):
    numbered_folders(tmp_path, [1, 3, 10])
    order = sorted(map(str, range(12)))
    found = mutamorph.scan(knowing(order), tmp_path, relations=["hflip"], validity="none")
    assert (found.notes["classes"], found.notes["clean"]["value"]) == (order, 1)


def test_numbered_folders_that_fit_no_order_are_refused(tmp_path):
    numbered_folders(tmp_path, range(12))
    with pytest.raises(MutamorphError, match=r"ImageFolder.*data\.classes"):
        mutamorph.scan(knowing([*range(5, 12), *range(5)]), tmp_path, validity="none")


def test_a_model_that_is_yet_to_be_trained_takes_numbered_folders_as_indices(tmp_path):
    numbered_folders(tmp_path, range(12))
    data = {"format": "folder", "test": str(tmp_path), "train": str(tmp_path)}
    model = {"source": f"{TOYS}:build", "arguments": {"outputs": 12}}
    subject = ConfiguredSubject({"data": data, "model": model})
    subject.model = subject.untrained(0)
    assert subject.classes == list(map(str, range(12)))


@pytest.mark.parametrize(
    ("labels", "outputs", "expected"),
    [
        *((f"a b {mark}", 2, [0, 1, -1]) for mark in ["NA", "?", "null", "None", "-1", "<NA>"]),
        ("0 2 -100", 3, [0, 2, -1]),
        ("0.0 1.0 -1.0", 2, [0, 1, -1]),
        ("-1 1 1", 2, [0, 1, 1]),
        ("-1 0 1", 3, [0, 1, 2]),
        ("dent none rust", 3, [0, 1, 2]),
    ],
)
def test_a_mark_for_no_label_is_no_class(tmp_path, labels, outputs, expected):
    save_pictures(tmp_path, ["0.png", "1.png", "2.png"])
    rows = "".join(f"{row}.png,{label}\n" for row, label in enumerate(labels.split()))
    (tmp_path / "t.csv").write_text(f"file,label\n{rows}")
    data = {"format": "table", "test": str(tmp_path / "t.csv")}
    model = {"source": f"{TOYS}:build", "arguments": {"outputs": outputs}}
    subject = ConfiguredSubject({"data": data, "model": model})
    assert subject.dataset("test").labels.tolist() == expected
    if "None" in labels or len(set(labels.split()) & {"-1", "0", "1"}) == 3 or "-1.0" in labels:
        with pytest.raises(MutamorphError, match=r"class or stand for no label.*data\.classes"):
            _ = subject.blueprint
    else:
        assert subject.blueprint.outputs == outputs
