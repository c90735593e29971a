import os
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torchvision import datasets

from mutamorph.core.dataset import Dataset, positions
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import each_input, read_batches
from mutamorph.data.formats import downloads
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split, stratified_order
from tests.references import to_image
from tests.toys import pictures, save_pictures


def read(format, test, task="classification", split="test", **data):
    data = {
        key: str(value) if isinstance(value, os.PathLike) else value for key, value in data.items()
    }
    return read_split(
        DataSpec(data={"format": format, "test": str(test), **data}, task=task), split
    )


def label_names(dataset):
    if dataset.labels.ndim > 1:
        return [{dataset.classes[i] for i in np.flatnonzero(row)} for row in dataset.labels]
    return [dataset.classes[label] if label >= 0 else None for label in dataset.labels]


def test_class_folders_with_litter_and_loose_files(tmp_path):
    save_pictures(tmp_path, ["dog/b é.JPG", "cat/deep/a.png", "loose.png", ".cache/x.png"])
    for name in [".DS_Store", "cat/Thumbs.db", "cat/._a.png", "notes.txt"]:
        (tmp_path / name).write_text("no image")
    data = read("folder", tmp_path)
    assert list(data.names) == ["cat/deep/a.png", "dog/b é.JPG", "loose.png"]
    assert label_names(data) == ["cat", "dog", None]
    assert data.skipped == ["notes.txt"]
    assert read("folder", tmp_path, labelled=False).labels is None


def test_an_empty_or_missing_folder_is_named(tmp_path):
    with pytest.raises(MutamorphError, match="holds no images"):
        read("folder", tmp_path)
    with pytest.raises(MutamorphError, match=r"data\.test: .*gone' does not exist"):
        read("folder", tmp_path / "gone")


def test_mixed_sizes_are_each_decoded_once_at_their_own_size(tmp_path):
    images = [save_pictures(tmp_path, [f"{n:02}.png"], size=(9 + n % 20, 30))[0] for n in range(45)]
    found = list(each_input(read_batches(read("folder", tmp_path))))
    assert sorted(row for row, _ in found) == list(range(45))
    assert all(np.array_equal(pixels, images[row]) for row, pixels in found)


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na.png,cat\nb.png,\nsub/c.png,dog\n",
        "\ufeffMy labels\r\n\r\nFileName;Class\r\na.png;cat\r\n;\r\nb.png;\r\nsub\\c.png; dog\r\n",
    ],
)
def test_a_table_of_files_and_labels(tmp_path, text):
    save_pictures(tmp_path, ["a.png", "b.png", "sub/c.png"])
    (tmp_path / "t.csv").write_bytes(text.encode())
    data = read("table", tmp_path / "t.csv")
    assert list(data.names) == ["a.png", "b.png", "sub/c.png"]
    assert label_names(data) == ["cat", None, "dog"]


def test_letter_case_and_the_form_of_an_accent_do_not_matter_in_a_table(tmp_path):
    save_pictures(tmp_path, ["\u00e9.png", "a.png", "b.png"])
    rows = "file,label\ne\u0301.png,cat\na.png,CAT\nb.png,cat\n"
    (tmp_path / "t.csv").write_text(rows, "utf-8")
    assert label_names(read("table", tmp_path / "t.csv")) == ["cat"] * 3


def test_tables_for_the_other_tasks(tmp_path):
    save_pictures(tmp_path, ["a.png", "b.png"])
    columns = {"file": ["a.png", "b.png"], "labels": [["x", "y"], []], "x": [1, 0], "y": [1.0, 0.0]}
    pd.DataFrame(columns).to_parquet(path := tmp_path / "t.parquet")
    assert label_names(read("table", path, "multilabel")) == [{"x", "y"}, set()]
    assert label_names(read("table", path, "multilabel", label_column=["x", "y"])) == [
        {"x", "y"},
        set(),
    ]
    assert read("table", path, "regression", label_column="y").labels.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("gone.png,1", "line 3: 'gone.png' is no file"),
        ("a.png,2", "line 3: 'a.png' is listed twice"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, message):
    save_pictures(tmp_path, ["a.png"])
    (tmp_path / "t.csv").write_text(f"file,label\na.png,1\n{rows}\n")
    with pytest.raises(MutamorphError, match=message):
        read("table", tmp_path / "t.csv")


@pytest.mark.parametrize(
    "store", [lambda x: x, lambda x: x.transpose(0, 2, 3, 1) / 255, lambda x: x.astype(int)]
)
def test_numpy_layouts_and_scales(tmp_path, store):
    images = pictures(3)
    np.savez(tmp_path / "d.npz", X=store(images), y=np.eye(8)[[7, 2, 7]])
    data = read("numpy", tmp_path / "d.npz")
    np.testing.assert_array_equal(data.items, images)
    assert label_names(data) == ["7", "2", "7"]


def test_normalised_or_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "d.npy", pictures(2) / 128 - 1)
    with pytest.raises(MutamorphError, match="leave normalisation"):
        read("numpy", tmp_path / "d.npy")
    np.save(tmp_path / "d.npy", np.array([{}, {}]))
    with pytest.raises(MutamorphError, match="not Python objects"):
        read("numpy", tmp_path / "d.npy")


def test_a_cifar_file_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "test_batch").write_bytes(pickle.dumps({"data": Touch()}))
    with pytest.raises(MutamorphError, match="only arrays"):
        read("cifar", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_utkface_ages_survive_the_malformed_names(tmp_path):
    names = [
        "39_1_2017.jpg.chip.jpg",
        "53__0_2017.jpg",
        "55_0_0_2017jpg.chip.jpg",
        "7_0_1_2017.jpg",
    ]
    save_pictures(tmp_path, names)
    assert read("utkface", tmp_path, "regression").labels.ravel().tolist() == [39, 53, 55, 7]


@pytest.mark.parametrize("size", [(8, 8), (100, 100)])
def test_a_torchvision_download_is_kept_for_later_jobs(tmp_path, monkeypatch, size):
    images = pictures(3, size)

    class Toy(list):
        classes = ("b", "a")

        def __init__(self, root, train, download):
            super().__init__((to_image(pixels), n % 2) for n, pixels in enumerate(images[train:]))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets, "CIFAR10", Toy)
    downloads.download("CIFAR10", "test")
    data = read("torchvision", "test", name="CIFAR10")
    assert label_names(data) == ["b", "a", "b"]
    assert all((pixels == images[row]).all() for row, pixels in each_input(read_batches(data)))


def test_splits_of_the_same_data_are_disjoint_and_stratified():
    parts = [
        read("mlxtend", "m", split=s, validation="m", train="m")
        for s in ("test", "validation", "train")
    ]
    assert len({name for part in parts for name in part.names}) == 5000
    assert [set(np.bincount(part.labels)) for part in parts] == [{100}, {100}, {300}]
    limited = read("mlxtend", "m", validation="m", train="m", limit=50)
    assert set(limited.names) < set(parts[0].names)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=200), st.integers(0, 9), st.floats(0, 1))
def test_any_start_of_the_order_holds_the_classes_in_proportion(labels, seed, share):
    labels = np.array(labels)
    order = stratified_order(Dataset(positions(len(labels)), labels, labels), seed)
    assert sorted(order) == list(range(len(labels)))
    start = labels[order[: int(share * len(labels))]]
    expected = np.bincount(labels, minlength=4) * len(start) / len(labels)
    assert np.abs(np.bincount(start, minlength=4) - expected).max() <= 2


def test_text_tables_and_folders(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"text": "NA", "label": 1}\n{"text": "", "label": 0}\n')
    assert list(read("text", tmp_path / "t.jsonl").items) == ["NA", ""]
    for name in ["pos/1.txt", "neg/2.txt", "unsup/3.txt", "urls_pos.txt"]:
        (tmp_path / "imdb" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "imdb" / name).write_bytes("café".encode("latin-1"))
    data = read("text_folder", tmp_path / "imdb", encoding="latin-1")
    assert (list(data.items), label_names(data)) == (["café"] * 2, ["neg", "pos"])
    with pytest.raises(MutamorphError, match=r"2\.txt is not UTF-8"):
        read("text_folder", tmp_path / "imdb")


def test_table_rows_are_read_as_the_training_rows_say(tmp_path):
    (tmp_path / "train.csv").write_text("size,kind,label\n1,b,0\n3,7,1\n,a,1\n")
    (tmp_path / "test.csv").write_text("Kind;SIZE\n7;2,5\nnew;NA\n")
    data = read("tabular", tmp_path / "test.csv", train=tmp_path / "train.csv")
    np.testing.assert_array_equal(data.items, [[2.5, 0], [np.nan, -1]])
    assert (data.columns[0].mean, data.columns[1].categories) == (2, ("7", "a", "b"))
    (tmp_path / "test.csv").write_text("kind,size\na,big\n")
    with pytest.raises(MutamorphError, match="line 2: 'big' in column 'size'"):
        read("tabular", tmp_path / "test.csv", train=tmp_path / "train.csv")


@pytest.mark.parametrize(
    ("format", "path", "task", "count", "classes"),
    [
        ("idx", "mnist", "classification", 10_000, 10),
        ("idx", "fashion-mnist/train-images-idx3-ubyte.gz", "classification", 10_000, 10),
        ("usps", "usps/zip.test.gz", "classification", 2007, 10),
        ("cifar", "cifar10", "classification", 1000, 10),
        ("caltech", "caltech101", "classification", 250, 10),
        ("folder", "imagenet-sample/images", "classification", 500, 500),
        ("voc", "voc", "multilabel", 75, 20),
        ("coco", "coco/annotations/instances_val2017.json", "multilabel", 79, 80),
        ("udacity", "udacity-sim", "regression", 250, 0),
        ("trec", "trec/train_5500.label", "classification", 4952, 6),
        ("glue", "sst2/SST-2/dev.tsv", "classification", 872, 2),
        ("kdd", "nsl-kdd/KDDTest+.txt", "classification", 2000, 2),
    ],
)
def test_real_data_sets(real_data, format, path, task, count, classes):
    data = read(format, real_data / path, task)
    assert (len(data), len(data.labels), len(data.classes or [])) == (count, count, classes)
    assert all(file.is_file() for file in data.all_files)
    assert len(list(each_input(read_batches(data, np.arange(3))))) == 3


def test_real_labels_match_other_records_of_them(real_data):
    assert read("idx", real_data / "mnist").labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert read("glue", real_data / "sst2/SST-2/dev.tsv").labels.sum() == 444
    assert (read("udacity", real_data / "udacity-sim", "regression").labels == 0).sum() == 90
    assert (
        len(read("cifar", real_data / "cifar10", split="train", train=real_data / "cifar10"))
        == 1500
    )
    voc = read("voc", real_data / "voc", "multilabel")
    for index, name in enumerate(voc.classes):
        listing = real_data / f"voc/VOCdevkit/VOC2012/ImageSets/Main/{name}_val.txt"
        present = {f"{line.split()[0]}.jpg" for line in listing.open() if line.split()[1] == "1"}
        assert set(voc.names[voc.labels[:, index]]) == present
